use std::fs;

use bulkhead_tests::{Run, Sandbox};

use super::oracle::Package;

#[test]
fn redlines_the_sample_again_and_again_and_leaves_the_home_alone() {
    let (user, results) = (Sandbox::new(), Sandbox::new());
    let folder = results.path("demo");
    for _ in 0..2 {
        let printed = Run::of(user.program(env!("CARGO_BIN_EXE_demo")).arg(&folder)).ok();
        assert!(printed.contains("not_granted") && printed.contains(folder.to_str().unwrap()), "{printed}");
        let [source, redline] = ["agreement.docx", "agreement.redline.docx"]
            .map(|name| Package::read(&fs::read(folder.join(name)).unwrap()));
        assert_eq!(redline.damage(&source, "Customer counsel"), None);
        assert!(redline.redlines("Customer counsel").contains(&"2. [-Fees-]{+Charges+}".into()));
    }
    assert_eq!(fs::read_dir(user.home()).unwrap().count(), 1, "only the cache belongs there");
}
