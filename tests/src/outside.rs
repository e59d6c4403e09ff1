//! Data and programs from outside the project. A test that needs one is in a slow group, and fails without it.

use std::env;
use std::path::PathBuf;

/// The path in an environment variable.
#[track_caller]
pub fn path_from(variable: &str) -> PathBuf {
    let Some(path) = env::var_os(variable) else { panic!("{variable} is not set; see docs/testing.md") };
    path.into()
}

/// A path under `BULKHEAD_TEST_DATA`.
#[track_caller]
pub fn test_data(relative: &str) -> PathBuf {
    let path = path_from("BULKHEAD_TEST_DATA").join(relative);
    assert!(path.exists(), "BULKHEAD_TEST_DATA does not hold {relative}; see docs/testing.md");
    path
}

/// A program on `PATH`.
#[track_caller]
pub fn program(name: &str) -> PathBuf {
    let Some(program) = find_on_path(name) else { panic!("{name} is not on PATH; see docs/testing.md") };
    program
}

/// A server on `PATH` for a benchmark to compare with. Bulkhead's own figures do not need it.
pub fn benchmark_peer(name: &str) -> Option<PathBuf> {
    let peer = find_on_path(name);
    if peer.is_none() {
        eprintln!("Not compared with {name}, which is not on PATH; see docs/performance.md");
    }
    peer
}

fn find_on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|program| program.is_file())
}
