use std::fs;

use bulkhead_tests::{Run, Sandbox, assert_says};

use super::oracle::Package;

#[test]
fn plays_three_rounds_again_and_again_and_leaves_the_home_alone() {
    let (user, results) = (Sandbox::new(), Sandbox::new());
    let folder = results.path("demo");
    for _ in 0..2 {
        let printed = Run::of(user.program(env!("CARGO_BIN_EXE_demo")).arg(&folder)).ok();
        assert_says(&printed, "not_granted");
        assert_says(&printed, folder.to_str().unwrap());
        assert!(printed.contains("5,000,000 -> 500,000 (untracked)"), "{printed}");
        let [theirs, ours] = ["round-2.docx", "round-3.docx"]
            .map(|name| Package::read(&fs::read(folder.join(name)).unwrap()).redlines("Customer counsel"));
        assert!(theirs.concat().contains("EUR 500,000") && ours.concat().contains("EUR 5,000,000"));
        assert!(ours.contains(&"2. [-Fees-]{+Charges+}".into()));
    }
    assert_eq!(fs::read_dir(user.home()).unwrap().count(), 1, "only the cache belongs there");
}
