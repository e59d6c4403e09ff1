//! Having a test here also makes `cargo test` build the binary that the end-to-end tests drive.

use std::process::Command;

#[test]
fn prints_its_version() {
    let output = Command::new(env!("CARGO_BIN_EXE_bulkhead")).arg("--version").output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("bulkhead {}\n", env!("CARGO_PKG_VERSION")));
}
