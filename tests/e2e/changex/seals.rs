//! What the seals notice that changex-core's chain does not.

use std::fs;

use serde_json::{Value, json};

use super::session::*;
use super::upstream::verify;

/// A restarted server, and a journal of a header, an edit, a reject, an edit and a reject that `change` has altered.
fn with_records(change: impl Fn(&mut Vec<Value>)) -> Session {
    let mut session = Session::of(&[FOX]);
    session.reject(&session.delete(FIRST, "lazy ").ok()).ok();
    session.reject(&session.delete(FIRST, "quick ").ok()).ok();
    session.crash();
    let mut records = session.records();
    change(&mut records);
    fs::write(session.journal_path(), records.iter().map(|record| format!("{record}\n")).collect::<String>()).unwrap();
    session
}

fn unseal(record: &mut Value) {
    record.as_object_mut().unwrap().remove("seal").unwrap();
}

/// Gives `check` each altered journal, with the line at which it must be refused.
fn for_each_alteration(check: impl Fn(&Session, usize)) {
    let refused_at = |line: usize, change: fn(&mut Vec<Value>)| check(&with_records(change), line);
    refused_at(1, |records| records[0]["session"]["started_at"] = json!("2020-01-01T00:00:00.000000Z"));
    refused_at(2, |records| {
        records[0]["doc"]["filename"] = json!("other.docx");
        unseal(&mut records[0]);
    });
    refused_at(2, |records| records[1]["author"] = json!("Someone else"));
    refused_at(2, |records| records.iter_mut().for_each(unseal));
    refused_at(3, |records| _ = records.remove(2));
    refused_at(5, |records| records[4]["type"] = json!("unrevert"));
    refused_at(5, |records| records.insert(3, json!({"type": "unrevert", "op_id": records[1]["op_id"]})));
}

#[test]
fn an_altered_header_review_or_author_is_refused() {
    for_each_alteration(|session, line| {
        let detail = session.try_open(&session.source).refusal("journal_corrupt");
        assert!(detail.contains(&format!("line {line} ")), "{detail}");
    });
}

#[test]
#[ignore = "slow group programs: needs changex"]
fn changex_verify_passes_an_altered_header_review_or_author() {
    for_each_alteration(|session, _| _ = verify(session).ok());
}

#[test]
fn a_review_without_a_seal_is_reported_until_it_is_confirmed() {
    let mut session = with_records(|records| records.push(json!({"type": "unrevert", "op_id": records[1]["op_id"]})));
    session.reopen();
    let edit = session.records()[1].clone();
    assert!(string(&session.opened["note"]).contains(&string(&edit["op_id"])));
    session.insert(FIRST, None, "!").ok();
    assert_eq!(session.call("get_changes", json!({})).ok()["verified"], false);
    assert!(string(&session.call("render_review", json!({})).ok()["report"]).contains("not verified"));
    assert_eq!(session.accept(&edit).ok()["verified"], true);
}

#[test]
fn a_header_altered_under_a_running_server_stops_the_next_save() {
    let session = Session::of(&[FOX]);
    session.delete(FIRST, "lazy ").ok();
    fs::write(session.journal_path(), session.journal().replace("\"active\"", "\"passive\"")).unwrap();
    session.call("save_tracked", json!({"out": session.out()})).refusal("journal_corrupt");
}
