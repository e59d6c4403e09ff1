use bulkhead_manifest::Access;
use bulkhead_tests::page::Ui;
use bulkhead_tests::{PUBLISHER, Sandbox, TestPlugin};

use super::{assert_says, get, words};

#[test]
fn it_says_what_a_plugin_has_lacks_and_has_on_hold_and_what_doctor_finds() {
    let sandbox = TestPlugin::probe().sandbox("dirs.work = \"~/gone\"\ndirs.library = \"~/books\"");
    sandbox.folder("books");
    let upgrade = TestPlugin::probe().with(|manifest| manifest.dirs.get_mut("library").unwrap().access = Access::Write);
    sandbox.write("next.wasm", upgrade.signed_by(&PUBLISHER));
    sandbox.run(["plugin", "install", "next.wasm"]).ok();

    let ui = Ui::open(&sandbox);
    let shown = words(&get(&format!("{}plugins", ui.url)));
    for sentence in [
        "Has Read and write a folder: Anything",
        "Lacks Reach one origin: A test's server",
        "bulkhead grant probe endpoints.api=",
        "On hold Read and write a folder: Reference files",
        "bulkhead grant probe --held",
        "gone is not a folder",
    ] {
        assert_says(&shown, sentence);
    }
    assert!(!shown.contains("~/books"), "{shown}");
}

#[test]
fn each_empty_view_says_what_to_do_next() {
    let sandbox = Sandbox::new();
    sandbox.configure("version = 1");
    let ui = Ui::open(&sandbox);
    for (view, next) in
        [("", "bulkhead approver passkey"), ("activity", "bulkhead setup"), ("plugins", "bulkhead setup")]
    {
        assert_says(&get(&format!("{}{view}", ui.url)), next);
    }
}
