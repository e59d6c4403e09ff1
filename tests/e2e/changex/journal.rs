//! The `.changex` file and the provenance in it.

use bulkhead_tests::Client;
use bulkhead_tests::docx::Docx;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::session::*;

/// Asserts that the events are numbered from 1 and that each hash covers its event and the hash before it.
#[track_caller]
pub fn assert_chain(records: &[Value]) {
    let mut previous = Value::Null;
    for (record, seq) in records.iter().filter(|record| record["type"] == "op").zip(1..) {
        let hashed = ["type", "op_id", "seq", "ts", "op_schema_version", "provenance", "target", "op"];
        let mut event: Value = hashed.into_iter().map(|key| (key, record[key].clone())).collect();
        event.sort_all_objects();
        let hash = hex::encode(Sha256::digest(format!("{}{event}", previous.as_str().unwrap_or_default())));
        assert_eq!(json!([record["seq"], record["prev_hash"], record["hash"]]), json!([seq, previous, hash]));
        previous = json!(hash);
    }
}

#[test]
fn the_header_names_the_source_and_the_session() {
    let session = Session::of(&[FOX]);
    let header = &session.records()[0];
    for (pointer, value) in [
        ("/type", json!("header")),
        ("/changex_version", json!("0.1")),
        ("/op_schema_version", json!("0.3")),
        ("/doc/filename", json!("contract.docx")),
        ("/doc/format", json!("docx")),
        ("/doc/baseline_sha256", session.opened["baseline_sha256"].clone()),
        ("/session/session_id", session.opened["session_id"].clone()),
        ("/session/capture_mode", json!("active")),
        ("/prev_hash", Value::Null),
    ] {
        assert_eq!(header.pointer(pointer), Some(&value), "{pointer}");
    }
    assert_shape(&header["session"]["started_at"], TIMESTAMP);
    assert!(header["node_id_map"].is_object());
}

#[test]
fn each_edit_is_an_event_in_upstreams_form() {
    let session = Session::of(&["Title", FOX]);
    let after = "é\t\"😀\"\u{85}\u{2028}\u{2029}\u{7f}/";
    session.replace(SECOND, "quick", after).ok();
    session.delete(SECOND, "lazy ").ok();
    session.insert(SECOND, Some("fox"), "es").ok();
    session.insert(SECOND, None, "!").ok();
    session.restyle(SECOND, "Normal", "Heading 1").ok();

    let records = session.records();
    let ops = json!([
        {"kind": "text.replace", "node_id": SECOND, "before": "quick", "after": after},
        {"kind": "text.delete", "node_id": SECOND, "before": "lazy "},
        {"kind": "text.insert", "node_id": SECOND, "before_anchor": "fox", "text": "es"},
        {"kind": "text.insert", "node_id": SECOND, "before_anchor": null, "text": "!"},
        {"kind": "style.change", "node_id": SECOND, "style": "Heading 1", "before": "Normal"},
    ]);
    assert_eq!(records[1..].iter().map(|event| event["op"].clone()).collect::<Value>(), ops);
    assert_eq!(records[1]["target"], json!({"node_id": SECOND, "node_kind": "paragraph", "path": "/body/p[2]"}));
    assert_shape(&records[1]["ts"], TIMESTAMP);
    assert_chain(&records);
    assert!(session.journal().ends_with("}\n") && !session.journal().contains(['\u{85}', '\u{2028}', '\u{2029}']));

    let changes = json!({"session_id": session.opened["session_id"], "events": records[1..], "count": 5, "verified": true, "next_cursor": null, "total": 5});
    assert_eq!(session.call("get_changes", json!({})).ok(), changes);
}

#[test]
fn provenance_is_observed_unless_the_caller_declares_some() {
    let session = Session::of(&[FOX]);
    let edit = |mut declared: Value| {
        (declared["op"], declared["node_id"], declared["text"]) =
            (json!("insert_text_after"), json!(FIRST), json!("!"));
        let source = session.call("edit", declared).ok()["provenance_source"].clone();
        let provenance = session.events().pop().unwrap()["provenance"].clone();
        assert_eq!(provenance["provenance_source"], source);
        provenance
    };
    let observed = edit(json!({"rationale": "", "prompt": null, "turn_id": ""}));
    let expected = json!({
        "ts": session.events()[0]["ts"], "session_id": session.opened["session_id"],
        "tool_call_id": string(&observed["tool_call_id"]), "client_name": Client::NAME, "client_version": Client::VERSION,
        "agent": null, "vendor": null, "turn_id": null, "prompt_sha256": null, "rationale": null,
        "provenance_source": "observed",
    });
    assert_eq!(observed, expected);

    let prompt = "Make it sound confidential é";
    for (argument, value, key, recorded) in [
        ("rationale", "clearer", "rationale", "clearer".to_owned()),
        ("turn_id", "7", "turn_id", "7".to_owned()),
        ("prompt", prompt, "prompt_sha256", hex::encode(Sha256::digest(prompt))),
    ] {
        let declared = edit(json!({argument: value}));
        assert_eq!(json!([declared[key], declared["provenance_source"]]), json!([recorded, "declared"]));
        assert_ne!(declared["tool_call_id"], observed["tool_call_id"]);
    }
    assert!(!session.journal().contains("confidential"));
}

#[test]
fn the_model_declared_at_opening_is_on_every_event() {
    let mut session = Session::unopened(&Docx::of(&[FOX]).bytes());
    session.open_with(json!({"agent_context": {"model": "model-1", "vendor": "vendor-1"}}));
    assert_eq!(session.delete(FIRST, "lazy ").ok()["provenance_source"], "declared");
    let provenance = &session.events()[0]["provenance"];
    assert_eq!([&provenance["agent"], &provenance["vendor"]], ["model-1", "vendor-1"]);
}

#[test]
fn reviews_are_appended_outside_upstreams_chain() {
    let session = Session::of(&[FOX]);
    let edit = session.delete(FIRST, "lazy ").ok();
    let before = session.journal();
    for tool in ["accept", "reject", "reject", "accept", "accept"] {
        session.call(tool, json!({"op_id": edit["op_id"]})).ok();
    }
    session.delete(FIRST, "quick ").ok();
    let records = session.records();
    let types: Vec<_> = records.iter().map(|record| &record["type"]).collect();
    assert_eq!(types, ["header", "op", "revert", "revert", "unrevert", "op"]);
    assert_eq!(records[2]["op_id"], edit["op_id"]);
    assert_shape(&records[2]["ts"], TIMESTAMP);
    assert!(session.journal().starts_with(&before));
    assert_chain(&records);
}
