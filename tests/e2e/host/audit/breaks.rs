//! No mistake deletes history, and no later call hides that some is missing.

use std::fs;
use std::io::Write;

use bulkhead_tests::TestPlugin;
use serde_json::json;

use super::super::{Desk, assert_says};
use super::segments;

fn echo(desk: &Desk) {
    desk.sandbox.run(["call", "echo", r#"{"text": "again"}"#]).ok();
}

#[test]
fn a_cut_log_stays_broken_with_or_without_its_head() {
    for removes_head in [true, false] {
        let desk = Desk::new("");
        (0..3).for_each(|_| echo(&desk));
        let segment = segments(&desk.sandbox).remove(0);
        let text = fs::read_to_string(&segment).unwrap();
        fs::write(&segment, &text[..=text.trim_end().rfind('\n').unwrap()]).unwrap();
        if removes_head {
            fs::remove_file(segment.with_file_name("head")).unwrap();
        }
        echo(&desk);
        desk.client.call("echo", json!({"text": "from a server that ran all along"})).ok();
        desk.sandbox.run(["audit", "verify"]).fails_with("removed");
    }
}

#[test]
#[cfg(unix)]
fn a_log_that_follows_a_deleted_one_says_so() {
    let desk = Desk::new("");
    fs::remove_dir_all(desk.sandbox.home().join("audit")).unwrap();
    echo(&desk);
    assert_says(&desk.sandbox.run(["audit", "verify"]).stderr, "had an earlier log");
    assert_eq!(desk.sandbox.last_record("break")["outcome"], "log_gone");
}

#[test]
fn a_typo_in_the_config_deletes_no_history() {
    let sandbox = TestPlugin::probe().sandbox("[audit]\nmax_mb = 1000");
    sandbox.run(["call", "count"]).ok();
    let (config, oldest) = (sandbox.config(), segments(&sandbox).remove(0));
    // Each edit is recorded, in a new segment. The last is a hole of more than the default allows.
    let edit = |line: &str| {
        let mut newest = fs::File::options().append(true).open(segments(&sandbox).pop().unwrap()).unwrap();
        newest.set_len(70 << 20).and_then(|()| newest.write_all(b"\n")).unwrap();
        sandbox.configure(&config.replace("max_mb = 1000", line));
        assert_eq!(sandbox.records(&["--last", "1"])[0]["event"], "config");
    };
    for typo in ["max_mb = 1000x", "max_bm = 1000", "max_mb = \"1000\""] {
        edit(typo);
    }
    assert_eq!((segments(&sandbox).len(), oldest.exists()), (4, true));
    edit("");
    assert!(!oldest.exists());
}
