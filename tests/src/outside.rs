//! Data and programs from outside the project. A test that lacks one says that it was skipped.

use std::env;
use std::io::Write;
use std::path::PathBuf;

/// A path under `BULKHEAD_TEST_DATA`.
pub fn test_data(relative: &str) -> Option<PathBuf> {
    let path = env::var_os("BULKHEAD_TEST_DATA").map(|root| PathBuf::from(root).join(relative));
    path.filter(|path| path.exists()).or_else(|| skip(&format!("BULKHEAD_TEST_DATA does not hold {relative}")))
}

/// A program on `PATH`. `.ci/run` installs all of these, so there a missing one fails the test.
pub fn program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).map(|folder| folder.join(name)).find(|program| program.is_file());
    assert!(found.is_some() || env::var_os("BULKHEAD_REQUIRE_PROGRAMS").is_none(), "{name} is not on PATH");
    found.or_else(|| skip(&format!("{name} is not on PATH")))
}

/// Reports that the current test was skipped, and returns `None`.
pub fn skip<T>(reason: &str) -> Option<T> {
    let thread = std::thread::current();
    // `eprintln!` would be captured and hidden, because the test passes.
    _ = writeln!(std::io::stderr(), "SKIPPED {}: {reason}", thread.name().unwrap_or("test"));
    None
}
