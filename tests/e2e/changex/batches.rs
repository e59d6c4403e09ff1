use std::fs;

use serde_json::{Value, json};

use super::journal::assert_chain;
use super::session::*;

fn replace(before: &str, after: &str) -> Value {
    json!({"op": "replace_text", "node_id": FIRST, "before": before, "after": after})
}

#[test]
fn each_edit_sees_those_before_it_and_is_a_change_of_its_own() {
    let session = Session::of(&[FOX, "End"]);
    let edits = json!([
        replace("quick", "swift"),
        {"op": "insert_paragraph", "node_id": FIRST, "text": "One", "rationale": "why"},
        {"op": "insert_paragraph", "node_id": "#2", "text": "Two"},
        replace("swift", "rapid"),
    ]);
    let results = session.call("edit_batch", json!({"edits": edits, "turn_id": "t"})).ok()["results"].take();
    assert_eq!(session.lines(), [&FOX.replace("quick", "rapid"), "One", "Two", "End"]);
    let provenance = &session.events()[1]["provenance"];
    assert_eq!([&provenance["rationale"], &provenance["turn_id"]], ["why", "t"]);
    assert_chain(&session.records());
    session.reject(&results[3]).ok();
    assert_eq!(session.text(FIRST), FOX.replace("quick", "swift"));
}

#[test]
fn a_failing_edit_is_named_and_none_is_made() {
    let session = Session::of(&[FOX]);
    session.delete(FIRST, "lazy ").ok();
    let (journal, saved) = (session.journal(), session.save());
    let insert = json!({"op": "insert_paragraph", "node_id": FIRST, "text": "One"});
    for (code, bad) in [
        ("before_mismatch", replace("quick", "again")),
        ("node_not_found", json!({"op": "delete_paragraph", "node_id": "#3"})),
        ("unknown_op", json!({"op": "rewrite", "node_id": FIRST})),
    ] {
        let edits = json!([replace("quick", "swift"), insert, bad, replace("fox", "cat")]);
        let refusal = session.call("edit_batch", json!({"edits": edits})).error();
        assert_eq!(json!([refusal["error"], refusal["failed_edit"]]), json!([code, 3]));
        assert!(string(&refusal["detail"]).starts_with("edit 3 of 4 failed"));
    }
    for count in [0, 1001] {
        session.call("edit_batch", json!({"edits": vec![&insert; count]})).refusal("invalid_argument");
    }
    assert!(session.journal() == journal && session.save() == saved);
    assert_eq!(session.delete(FIRST, "brown ").ok()["seq"], 2);
}

#[test]
fn a_batch_that_a_crash_cut_off_is_dropped_whole() {
    for extra_bytes in [0, 40] {
        let mut session = Session::of(&[FOX]);
        let edits = [replace("quick", "swift"), replace("fox", "cat"), replace("dog", "hen")];
        session.call("edit_batch", json!({"edits": edits})).ok();
        session.crash();
        let journal = session.journal();
        fs::write(session.journal_path(), &journal[..journal.trim_end().rfind('\n').unwrap() + 1 + extra_bytes])
            .unwrap();
        assert_eq!(session.text(FIRST), FOX);
        assert_eq!(session.delete(FIRST, "lazy ").ok()["seq"], 1);
        assert_eq!(session.records().len(), 2);
    }
}
