//! The revisions that a document came with, the clean copy, and closing.

use bulkhead_tests::docx::*;
use serde_json::{Value, json};

use super::oracle::{Branch, Package, Verdict};
use super::session::*;

const THEM: &str = "Supplier counsel";

fn texts(document: &[u8]) -> Vec<String> {
    Package::read(document).texts(Branch::Choice)
}

/// Their round has one change of each kind. Returns our round.
fn second_round() -> Session {
    let body = [
        plain("Pay in thirty days."),
        plain("Old"),
        plain("Moved"),
        plain("Stays"),
        table(&[&["one"], &["two"]]),
        item(1, 0, "Last"),
    ];
    let mut first = Session::unopened(
        &Docx::new(body.concat()).clauses().footer(&paragraph(&[&text_box(&plain("Box text"))])).bytes(),
    );
    first.open_with(json!({"author": THEM}));
    first.replace(FIRST, "thirty", "ten").ok();
    first.remove(SECOND).ok();
    first.relocate(&first.find("Moved"), "after", FIRST).ok();
    first.edit("format_text", &first.find("Stays"), json!({"bold": true})).ok();
    first.restyle(&first.find("Stays"), "Normal", "Title").ok();
    first.edit("insert_row", &first.find("one"), json!({"cells": ["new"]})).ok();
    first.edit("delete_row", &first.find("two"), json!({})).ok();
    first.add("after", &first.find("Last"), "Added");
    first.delete(&first.find("Box"), "text").ok();
    first.hand_over(AUTHOR)
}

#[test]
fn revisions_are_listed_as_a_person_would_count_them() {
    let session = second_round();
    let summary = |it: &Value| json!([it["kind"], it["deleted"], it["inserted"], it["formatted"]]);
    let expected = json!([
        ["replacement", "thirty", "ten", null],
        ["move", "Moved\n", "Moved\n", null],
        ["deletion", "Old\n", null, null],
        ["formatting", null, null, "Stays"],
        ["formatting", null, null, null],
        ["row_insertion", null, "new\n", null],
        ["row_deletion", "two\n", null, null],
        ["insertion", null, "\nAdded", null],
        ["deletion", "text", null, null],
    ]);
    let revisions = session.revisions();
    assert_eq!(revisions.iter().map(summary).collect::<Value>(), expected);
    assert_eq!(
        json!([revisions[0]["author"], revisions[0]["node_id"], revisions[7]["number"]]),
        json!([THEM, FIRST, "2."])
    );
    assert_shape(&revisions[0]["date"], "9999-99-99T99:99:99Z");
    let filtered = session.call("get_revisions", json!({"author": "Nobody"})).ok();
    assert_eq!(json!([filtered["total"], filtered["authors"]]), json!([0, {THEM: 9}]));
}

#[test]
fn an_insertion_that_someone_else_edited_is_still_one_revision() {
    let first = Session::of(&["End"]);
    first.add("before", FIRST, "Credit ten percent for each day.");
    let second = first.hand_over(THEM);
    second.replace(FIRST, "ten", "five").ok();
    second.replace(FIRST, "day", "week").ok();
    let revisions = second.hand_over(AUTHOR).revisions();
    let expected = json!([[AUTHOR, "Credit ten percent for each day.\n"], [THEM, "five"], [THEM, "week"]]);
    assert_eq!(revisions.iter().map(|it| json!([it["author"], it["inserted"]])).collect::<Value>(), expected);
}

#[test]
fn resolving_one_by_one_ends_where_resolving_all_does_and_can_be_taken_back() {
    for (action, verdict) in [("accept", Verdict::Accept), ("reject", Verdict::Reject)] {
        let session = second_round();
        let expected = Package::read(&session.original).resolved(THEM, verdict);
        let mut events = Vec::new();
        for (revision, remaining) in session.revisions().iter().zip((0..9).rev()) {
            events.push(session.resolve(action, revision).ok());
            assert_eq!(session.hand_over(AUTHOR).revisions().len(), remaining);
        }
        assert!(session.save_based_on(&expected).authors().is_empty());
        let not_blank = |texts: Vec<String>| {
            texts.iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()).collect::<Vec<_>>()
        };
        let previews = session.nodes().iter().map(|node| string(&node["preview"])).collect();
        assert_eq!(not_blank(previews), not_blank(expected.texts(Branch::Choice)));
        assert_eq!(
            session.call("read_node", json!({"node_id": session.find("Stays")})).ok()["style"] == "Title",
            action == "accept"
        );

        events.iter().for_each(|event| _ = session.reject(event).ok());
        assert!(unzip(&session.save()) == unzip(&session.original));
        assert_eq!(session.call("resolve_revisions", json!({"action": action, "all": true})).ok()["resolved"], 9);
        session.save_based_on(&expected);
    }
}

#[test]
fn restored_text_can_be_edited_and_other_authors_stay_pending() {
    let content = [
        run("Pay within "),
        deleted(1, THEM, "thirty whole"),
        inserted(2, THEM, "ten"),
        run(" days"),
        inserted(3, "Clerk", " net"),
    ];
    let session = Session::open(&Docx::new(paragraph(&[&content.concat()])).bytes());
    session.insert(FIRST, Some("te"), "!").ok();
    let verdict = session.call("resolve_revisions", json!({"action": "reject", "author": THEM})).ok();
    assert_eq!(json!([verdict["resolved"], verdict["remaining"]]), json!([1, 1]));
    session.replace(FIRST, "whole", "full").ok();
    assert_eq!(session.text(FIRST), "Pay within thirty full! days net");
    let saved = session.save_based_on(&Package::read(&session.original).resolved(THEM, Verdict::Reject));
    assert_eq!(saved.redlines(AUTHOR), ["Pay within thirty [-whole-]{+full!+} days(+ net+)"]);
    session.reject(&verdict).refusal("dependent_change");
}

#[test]
fn our_formatting_and_deletions_build_on_what_the_verdict_left() {
    for (action, verdict) in [("accept", Verdict::Accept), ("reject", Verdict::Reject)] {
        let session = second_round();
        let stays = session.find("Stays");
        session.edit("format_text", &stays, json!({"italic": true})).ok();
        session.restyle(&stays, "Title", "Heading 1").ok();
        session.remove("p:00000003").ok();
        session.call("resolve_revisions", json!({"action": action, "all": true})).ok();
        session.add("after", &session.find("Last"), "Ours");
        let accepted = Package::read(&session.save()).resolved(AUTHOR, Verdict::Accept);
        assert_eq!(accepted.all("w:b").len(), usize::from(action == "accept"));
        assert!(accepted.texts(Branch::Choice).iter().all(|text| text != "Old"));
        session.save_based_on(&Package::read(&session.original).resolved(THEM, verdict));
    }
}

#[test]
fn verdicts_that_cannot_work_are_refused() {
    let session = second_round();
    let revisions = session.revisions();
    session.replace(&session.find("new"), "new", "ours").ok();
    assert!(session.resolve("reject", &revisions[5]).refusal("dependent_change").contains("r:6"));
    session.add("after", &session.find("Last"), "Between");
    session.resolve("reject", &revisions[7]).refusal("dependent_change");
    session.resolve("accept", &revisions[0]).ok();
    for (code, mut arguments) in [
        ("missing_field", json!({"all": false})),
        ("invalid_argument", json!({"all": true, "author": THEM})),
        ("unknown_revision", json!({"revision_ids": ["r:2", "r:1"]})),
        ("unknown_revision", json!({"revision_ids": ["r:0"]})),
        ("unknown_revision", json!({"author": "Nobody"})),
    ] {
        arguments["action"] = json!("accept");
        assert_eq!(session.call("resolve_revisions", arguments.clone()).error()["error"], code, "{arguments}");
    }
    assert_eq!(session.revisions().len(), 8);
}

#[test]
fn a_clean_copy_has_everything_accepted_and_keeps_no_hidden_words() {
    let session = second_round();
    session.resolve("reject", &session.revisions()[0]).ok();
    session.edit("replace_text", FIRST, json!({"before": "days", "after": "weeks", "comment": "Secret"})).ok();
    let third = session.hand_over(THEM);
    for clean in [session.save_clean(), third.save_clean()] {
        assert_eq!(
            texts(&clean),
            ["Pay in thirty weeks.", "Moved", "Stays", "one", "new", "Last", "Added", "", "Box "]
        );
        for (name, bytes) in unzip(&clean) {
            let xml = String::from_utf8(bytes).unwrap();
            assert!(
                !["w:author", "Secret", "commentRange", "commentReference", "RangeEnd"]
                    .iter()
                    .any(|it| xml.contains(it)),
                "{name}"
            );
        }
    }
}

#[test]
fn in_a_clean_copy_bookmarks_follow_a_move_and_deleted_notes_are_gone() {
    let body = [
        paragraph(&[&bookmark(7, &run("Target"))]),
        paragraph(&[&run("Gone"), FOOTNOTE_REFERENCE]),
        plain("b"),
        plain("c"),
    ];
    let session = Session::open(&Docx::new(body.concat()).footnote(&plain("Note")).bytes());
    session.relocate(FIRST, "after", "p:00000003").ok();
    session.remove(SECOND).ok();
    let clean = session.save_clean();
    assert_eq!(texts(&clean), ["b", "Target", "c"]);
    assert!(Package::read(&clean).all("w:p")[1].child("w:bookmarkStart").is_some());
}

#[test]
fn closing_ends_the_handle_and_loses_nothing() {
    let mut session = Session::of(&[FOX]);
    session.delete(FIRST, "lazy ").ok();
    assert_eq!(session.call("close_document", json!({})).ok()["changex_path"], json!(session.journal_path()));
    session.call("close_document", json!({})).refusal("unknown_handle");
    session.try_open(&session.source).ok();
    session.crash();
    session.delete(FIRST, "quick ").refusal("unknown_handle");
    session.reopen();
    assert_eq!(session.text(FIRST), FOX.replace("lazy ", ""));
}
