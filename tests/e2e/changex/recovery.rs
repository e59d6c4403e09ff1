//! Work continues from the journal, whatever happened to the server or the file.

use std::fs;

use bulkhead_tests::Client;
use bulkhead_tests::docx::Docx;
use serde_json::{Value, json};

use super::journal::assert_chain;
use super::session::*;

const SWIFT: &str = "The [-quick-]{+swift+} brown fox jumps over the lazy dog.";
const SWIFT_AND_NOT_LAZY: &str = "The [-quick-]{+swift+} brown fox jumps over the [-lazy -]dog.";

/// A restarted server, and a journal of two edits that `change` has altered.
fn with_journal(change: impl Fn(String) -> Vec<u8>) -> Session {
    let mut session = Session::of(&[FOX]);
    session.replace(FIRST, "quick", "swift").ok();
    session.insert(FIRST, Some("dog"), "é").ok();
    session.crash();
    fs::write(session.journal_path(), change(session.journal())).unwrap();
    session
}

#[test]
fn the_same_handle_works_after_a_crash() {
    let mut session = Session::unopened(&Docx::of(&[FOX]).bytes());
    session.open_with(json!({"author": AUTHOR, "agent_context": {"model": "model-1"}}));
    session.replace(FIRST, "quick", "swift").ok();
    let rejected = session.delete(FIRST, "brown ").ok();
    session.reject(&rejected).ok();
    session.crash();
    assert_eq!(session.delete(FIRST, "lazy ").ok()["seq"], 3);
    assert_eq!(session.events()[1]["provenance"]["agent"], "model-1");
    assert_eq!(session.redlines(), [SWIFT_AND_NOT_LAZY]);
    assert_eq!(session.accept(&rejected).ok()["active_ops"], 3);
    assert_chain(&session.records());
}

#[test]
fn the_same_handle_works_after_the_plugin_ran_out_of_memory() {
    let mut session = Session::of(&[FOX]);
    session.sandbox.configure("[plugins.changex]\nlimits.memory_mb = 8\n");
    session.crash();
    session.replace(FIRST, "quick", "swift").ok();
    let large = session.sandbox.write("documents/large.docx", vec![0; 16 << 20]);
    assert!(session.try_open(large).refusal("limit_exceeded").contains("memory"));
    session.delete(FIRST, "lazy ").ok();
    assert_eq!(session.redlines(), [SWIFT_AND_NOT_LAZY]);
}

#[test]
fn reopening_shows_the_edited_text_and_keeps_each_edits_author() {
    let mut session = Session::of(&[FOX]);
    let id = session.opened["session_id"].clone();
    session.replace(FIRST, "quick", "swift").ok();
    session.crash();
    session.open_with(json!({"author": "Supplier counsel"}));
    assert_eq!(session.opened["session_id"], id);
    session.replace(FIRST, "quick", "swift").refusal("before_mismatch");
    assert_eq!(session.delete(FIRST, "lazy ").ok()["seq"], 2);
    let saved = super::oracle::Package::read(&session.save());
    assert_eq!(saved.redlines(AUTHOR), [SWIFT.replace("lazy ", "(-lazy -)")]);
}

#[test]
fn the_document_and_its_journal_can_move_to_another_machine() {
    let session = Session::of(&["One fee, another fee and a third fee."]);
    let edit = json!({"op": "replace_text", "node_id": FIRST, "before": "fee", "after": "sum", "occurrence": 2});
    session.call("edit", edit).ok();
    let mut elsewhere = Session::unopened(&session.original);
    fs::write(elsewhere.journal_path(), session.journal()).unwrap();
    elsewhere.open_with(json!({}));
    assert_eq!(elsewhere.redlines(), ["One fee, another [-fee-]{+sum+} and a third fee."]);
}

#[test]
fn a_torn_last_line_is_dropped() {
    let inside_a_letter = |journal: &str| journal.rfind('é').unwrap() + 1;
    let near_the_end = |journal: &str| journal.len() - 2;
    let near_the_start = |journal: &str| journal.trim_end().rfind('\n').unwrap() + 2;
    for cut in [inside_a_letter as fn(&str) -> usize, near_the_end, near_the_start] {
        let mut session = with_journal(|journal| journal.as_bytes()[..cut(&journal)].into());
        session.reopen();
        assert_eq!(session.redlines(), [SWIFT]);
        assert_eq!(session.delete(FIRST, "lazy ").ok()["seq"], 2);
        assert_chain(&session.records());
        session.crash();
        assert_eq!(session.redlines(), [SWIFT_AND_NOT_LAZY]);
    }
}

#[test]
fn a_journal_torn_in_its_header_starts_again() {
    for length in [0, 30] {
        let mut session = with_journal(|journal| journal.as_bytes()[..length].into());
        session.reopen();
        assert_eq!(session.replace(FIRST, "quick", "swift").ok()["seq"], 1);
        assert_eq!(session.records().len(), 2);
    }
}

#[test]
fn a_journal_saved_by_an_editor_loses_nothing() {
    let changes: [fn(String) -> String; 4] = [
        |journal| journal.replace('\n', "\r\n"),
        |journal| format!("\u{feff}{journal}"),
        |journal| journal.replace('\n', "\n\n"),
        |journal| journal.trim_end().into(),
    ];
    for change in changes {
        let mut session = with_journal(|journal| change(journal).into());
        session.reopen();
        assert_eq!(session.delete(FIRST, "lazy ").ok()["seq"], 3);
        session.crash();
        assert_eq!(session.redlines(), [SWIFT_AND_NOT_LAZY.replace("dog", "dog{+é+}")]);
    }
}

#[test]
fn an_altered_journal_is_refused_and_left_as_it_is() {
    fn without_line(journal: &str, index: usize) -> String {
        journal.replacen(journal.split_inclusive('\n').nth(index).unwrap(), "", 1)
    }
    let changes: [fn(String) -> String; 5] = [
        |journal| journal.replace("swift", "rapid"),
        |journal| journal.replace('é', "e"),
        |journal| without_line(&journal, 0),
        |journal| without_line(&journal, 1),
        |journal| journal.replacen('\n', "\nnot a record\n", 1),
    ];
    for change in changes {
        let session = with_journal(|journal| change(journal).into());
        let altered = session.journal();
        assert!(session.try_open(&session.source).refusal("journal_corrupt").contains("contract.changex"));
        session.delete(FIRST, "lazy ").refusal("journal_corrupt");
        assert_eq!(session.journal(), altered);
    }
}

#[test]
fn two_servers_share_one_journal() {
    let session = Session::of(&[FOX, FOX]);
    let other = serve(&session.sandbox);
    let opened = other.call("open_tracked", json!({"path": session.source, "author": AUTHOR})).ok();
    let append = |client: &Client, opened: &Value, node: &str| {
        let edit = json!({"handle": opened["handle"], "op": "insert_text_after", "node_id": node, "text": "!"});
        client.begin("edit", edit)
    };
    let both = |_| [append(&session.client, &session.opened, FIRST), append(&other, &opened, SECOND)];
    let pending: Vec<_> = (0..15).flat_map(both).collect();
    let edits: Vec<_> = pending.into_iter().map(|call| call.wait().ok()).collect();
    assert_eq!(session.records().len(), 31);
    assert_chain(&session.records());

    other.call("reject", json!({"handle": opened["handle"], "op_id": edits[0]["op_id"]})).ok();
    assert_eq!(session.redlines(), [14, 15].map(|count| format!("{FOX}{{+{}+}}", "!".repeat(count))));
}
