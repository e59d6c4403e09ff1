use std::process::Command;

#[test]
fn a_missing_binary_is_named_and_nothing_is_made() {
    let folder = concat!(env!("CARGO_TARGET_TMPDIR"), "/no-packages");
    let output = Command::new(env!("CARGO_BIN_EXE_dist")).args(["absent", folder]).output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("cannot read absent"));
    assert!(!std::fs::exists(folder).unwrap());
}
