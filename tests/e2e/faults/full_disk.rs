//! A full disk gives a clear error and loses nothing, and work goes on once there is room.

use std::fs;

use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Client, Outcome, Sandbox, TestPlugin, assert_says};
use serde_json::json;

use super::disk::Disk;
use super::{CLAUSE, Contract, changex_user, is_upgraded, saved_text, write_wider_probe};

const NO_SPACE: &str = "No space left on device";
const PAGE_BYTES: u64 = 4096;

#[track_caller]
fn assert_full(outcome: Outcome) {
    assert_says(&outcome.error().to_string(), "the disk is full");
}

/// Repeats a call until what was left of a page is used up, and returns how often it passed and its refusal.
fn until_refused(call: impl Fn() -> Outcome) -> (usize, Outcome) {
    (0..100).map(|passed| (passed, call())).find(|(_, outcome)| outcome.is_error).expect("the disk never filled")
}

fn echo(client: &Client) -> Outcome {
    client.call("echo", json!({"text": "alive"}))
}

#[test]
#[ignore = "slow group disk: needs to mount a tmpfs"]
fn opening_editing_and_saving() {
    let sandbox = changex_user();
    sandbox.write("documents/contract.docx", Contract::bytes());
    let disk = Disk::at(&sandbox, "documents");
    let (client, saved) = (disk.serve(), disk.folder.join("redline.docx"));
    disk.fill(0);
    assert_full(client.call("open_tracked", json!({"path": "contract.docx"})));
    disk.make_room();
    let contract = Contract::open(&client, "contract.docx");
    client.call("save_tracked", contract.saving()).ok();

    disk.fill(0);
    let (passed, refusal) = until_refused(|| client.call("edit", contract.adding(" More.")));
    assert_full(refusal);
    let text = format!("{CLAUSE}{}", " More.".repeat(passed));
    assert_eq!([contract.text(&client), contract.text(&disk.serve())], [text.clone(), text.clone()]);
    assert_full(client.call("save_tracked", contract.saving()));
    assert_eq!(saved_text(&saved), CLAUSE);

    disk.make_room();
    client.call("edit", contract.adding(" Last.")).ok();
    disk.serve().call("save_tracked", contract.saving()).ok();
    assert_eq!(saved_text(&saved), text + " Last.");
    assert_eq!(fs::read_dir(&disk.folder).unwrap().count(), 3);
}

#[test]
#[ignore = "slow group disk: needs to mount a tmpfs"]
fn the_store() {
    let sandbox = TestPlugin::probe().sandbox("");
    let disk = Disk::at(&sandbox, ".bulkhead/store");
    let client = disk.serve();
    let store = |client: &Client, op: &str| client.call("store", json!({"op": op, "key": "count"}));
    for pages in [0, 1, 2, 4] {
        disk.fill(pages * PAGE_BYTES);
        assert_full(store(&client, "increment"));
        disk.make_room();
    }
    store(&client, "increment").ok();

    disk.fill(3 * PAGE_BYTES);
    let (passed, refusal) = until_refused(|| store(&client, "increment"));
    assert_full(refusal);
    assert_eq!(store(&client, "get").ok(), passed + 1);
    disk.make_room();
    store(&client, "increment").ok();
    client.kill();
    assert_eq!(store(&disk.serve(), "get").ok(), passed + 2);
}

#[test]
#[ignore = "slow group disk: needs to mount a tmpfs"]
fn the_audit_log() {
    let sandbox = TestPlugin::probe().sandbox("");
    let disk = Disk::at(&sandbox, ".bulkhead/audit");
    let client = disk.serve();
    disk.fill(PAGE_BYTES);
    let (mut passed, refusal) = until_refused(|| echo(&client));
    assert_says(&refusal.refused("audit_unavailable"), NO_SPACE);
    disk.make_room();
    echo(&client).ok();

    disk.fill(0);
    let (more, refusal) = until_refused(|| echo(&client));
    refusal.refused("audit_unavailable");
    disk.run(&["audit", "verify"]).ok();
    disk.run(&["call", "echo", r#"{"text": "from a new process"}"#]).fails_with("audit_unavailable");
    disk.make_room();
    echo(&client).ok();
    passed += more + 2;
    assert_eq!(
        disk.run(&["audit", "--json", "--event", "call", "--outcome", "ok"]).json().as_array().unwrap().len(),
        passed
    );
    assert_eq!(disk.run(&["audit", "verify", "--json"]).json()["records"], passed + 4);
}

#[test]
#[ignore = "slow group disk: needs to mount a tmpfs"]
fn the_code_cache() {
    let sandbox = Sandbox::with_cold_cache();
    sandbox.install(&TestPlugin::probe());
    sandbox.configure_trusting("[plugins.probe]");
    let disk = Disk::at(&sandbox, ".bulkhead/cache");
    let cached = || {
        let files = fs::read_dir(&disk.folder).unwrap().map(|entry| entry.unwrap().path());
        files.filter(|file| !file.ends_with("filler") && file.metadata().unwrap().len() > 0).count()
    };
    disk.fill(16 * PAGE_BYTES);
    let client = disk.serve();
    echo(&client).ok();
    assert_says(&client.stderr(), NO_SPACE);
    assert_eq!(cached(), 0);
    disk.make_room();
    echo(&disk.serve()).ok();
    assert_eq!(cached(), 1);
}

#[test]
#[ignore = "slow group disk: needs to mount a tmpfs"]
fn granting_and_installing() {
    let sandbox = TestPlugin::probe().sandbox("");
    let grant = ["grant", "probe", &format!("dirs.notes={}", sandbox.folder("notes").display())];
    let install = ["plugin", "install", &write_wider_probe(&sandbox, "2.0.0")];
    let disk = Disk::at(&sandbox, ".bulkhead");
    let config = || fs::read_to_string(disk.folder.join("config.toml")).unwrap();
    let before = config();
    disk.fill(0);
    assert_says(&disk.run(&grant).fails_with(NO_SPACE), "nothing was done");
    assert_says(&disk.run(&["revoke", "probe"]).fails_with(NO_SPACE), "config.toml");
    assert_eq!(config(), before);
    disk.make_room();
    disk.run(&grant).ok();

    let package_bytes = fs::metadata(install[2]).unwrap().len();
    for spared in [0, PAGE_BYTES, package_bytes / 2] {
        disk.fill(spared);
        assert_says(&disk.run(&install).fails_with(NO_SPACE), if spared == 0 { "audit log" } else { "plugins" });
        disk.make_room();
        assert!(!is_upgraded(&disk.serve()));
    }
    disk.run(&install).ok();
    let client = disk.serve();
    assert!(is_upgraded(&client));

    disk.fill(0);
    disk.run(&grant).fails_with(NO_SPACE);
    disk.make_room();
    assert!(is_upgraded(&client));
    disk.run(&grant).ok();
    client.call("file", json!({"op": "write", "slot": "notes", "path": "script.sh"})).ok();
}

#[test]
#[ignore = "slow group disk: needs to mount a tmpfs"]
fn the_copies() {
    let sandbox = TestPlugin::probe().sandbox("dirs.work = \"~/work\"");
    let original = "the user's ".repeat(5000);
    let (file, disk) = (sandbox.write("work/a.txt", &original), Disk::at(&sandbox, ".bulkhead/undo"));
    let client = disk.serve();
    let change = |op: &str| client.call("file", json!({"op": op, "path": "a.txt", "text": "damage"}));
    for pages in [0, 1, 4, 8, 13] {
        disk.fill(pages * PAGE_BYTES);
        for op in ["write", "truncate", "remove"] {
            assert_full(change(op));
        }
        disk.make_room();
    }
    assert!(fs::read_to_string(&file).unwrap() == original);
    change("write").ok();
    let copies = disk.run(&["undo", "--json"]).json();
    assert_eq!(copies.as_array().unwrap().len(), 1);
    let id = copies[0]["id"].as_str().unwrap();

    disk.fill(0);
    disk.run(&["undo", id, "--to", "~/rescued.txt"]).ok();
    assert!(fs::read_to_string(sandbox.path("rescued.txt")).unwrap() == original);
    disk.run(&["undo", id]).fails_with("the disk is full");
    disk.run(&["undo", "forget", id]).ok();
    assert!(!disk.folder.join("probe").join(id).exists());
}

#[test]
#[ignore = "slow group disk: needs to mount a tmpfs"]
fn no_change_is_made_that_cannot_be_recorded() {
    let backend = Server::start(|_| Response::new(200));
    let sandbox =
        TestPlugin::probe().sandbox(&format!("dirs.work = \"~/work\"\nendpoints.api.origin = {:?}", backend.origin()));
    let (work, disk) = (sandbox.folder("work"), Disk::at(&sandbox, ".bulkhead/audit"));
    let client = disk.serve();
    let announced = || disk.run(&["audit", "--json", "--event", "change"]).json().as_array().unwrap().len();
    disk.fill(0);
    let flood = client.call("file", json!({"op": "flood_files", "path": ".txt", "number": 50}));
    assert_says(&flood.refused("failed"), "this change was not made");
    assert_eq!(fs::read_dir(work).unwrap().count(), announced());
    for _ in 0..5 {
        disk.make_room();
        echo(&client).ok();
        let (before, sent) = (announced(), backend.requests().len());
        disk.fill(0);
        until_refused(|| client.call("request", json!({"method": "POST", "target": "/items/1"})));
        assert_eq!(backend.requests().len() - sent, announced() - before);
    }
    disk.run(&["audit", "verify"]).ok();
}
