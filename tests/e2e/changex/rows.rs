use bulkhead_tests::docx::*;
use serde_json::json;

use super::oracle::Branch;
use super::session::*;

fn open(table: String) -> Session {
    Session::open(&Docx::new(table + &plain("End")).bytes())
}

#[test]
fn rows_come_and_go_as_row_revisions() {
    let session = open(table(&[&["Item", "Fee"], &["Hosting", "10"], &["Support", "20"]]));
    let row = session.edit("insert_row", &session.find("10"), json!({"cells": ["Backup", "5"]})).ok();
    let fee = string(&row["cell_ids"][1]);
    session.replace(&fee, "5", "6").ok();
    session.add("after", &fee, "a month");
    session.edit("insert_row", &fee, json!({"cells": ["Setup"], "position": "before"})).ok();
    let deletion = session.edit("delete_row", &session.find("Support"), json!({})).ok();
    let expected = ["Item", "Fee", "Hosting", "10", "Setup", "", "Backup", "6", "a month", "End"];
    assert_eq!(session.lines(), expected);
    let columns: Vec<_> = session.nodes().iter().map(|node| node["column"].as_u64().unwrap_or(0)).collect();
    assert_eq!(columns, [1, 2, 1, 2, 1, 2, 1, 2, 2, 0]);
    let accepted = session.accepted();
    assert_eq!((accepted.texts(Branch::Choice), accepted.all("w:tr").len()), (expected.map(String::from).into(), 4));

    session.reject(&deletion).ok();
    session.edit("delete_row", &fee, json!({})).ok();
    assert_eq!(session.accepted().texts(Branch::Choice)[4..], ["Setup", "", "Support", "20", "End"]);
}

#[test]
fn a_new_row_copies_widths_and_continues_a_merge_only_inside_it() {
    let properties =
        |text: &str, merge: &str| format!(r#"<w:tcPr><w:tcW w:w="900" w:type="dxa"/>{merge}</w:tcPr>{}"#, plain(text));
    let merged = table(&[&["Fees", "one"], &["_", "two"]])
        .replace(&plain("Fees"), &properties("Fees", r#"<w:vMerge w:val="restart"/>"#))
        .replace(&plain("_"), &properties("", "<w:vMerge/>"));
    let session = open(merged);
    let (one, two) = (session.find("one"), session.find("two"));
    assert!(
        session.edit("insert_row", &one, json!({"cells": ["x", "y"]})).refusal("invalid_argument").contains("merged")
    );
    session.edit("insert_row", &one, json!({"cells": ["", "inside"]})).ok();
    session.edit("insert_row", &two, json!({"cells": ["Tax", "below"]})).ok();
    let accepted = session.accepted();
    let firsts = accepted.all("w:tr").into_iter().map(|row| row.child("w:tc").unwrap().child("w:tcPr").unwrap());
    assert_eq!(firsts.map(|properties| properties.children.len()).collect::<Vec<_>>(), [2, 2, 2, 1]);
}

#[test]
fn both_copies_of_a_text_box_get_rows_and_paragraphs() {
    let session = open(paragraph(&[&text_box(&(table(&[&["one"], &["two"]]) + &plain("last")))]));
    session.edit("insert_row", &session.find("one"), json!({"cells": ["new"]})).ok();
    session.edit("delete_row", &session.find("two"), json!({})).ok();
    session.add("after", &session.find("last"), "more");
    for branch in [Branch::Choice, Branch::Fallback] {
        assert_eq!(session.accepted().texts(branch), ["", "one", "new", "last", "more", "End"]);
    }
}

#[test]
fn row_ops_that_cannot_work_are_refused() {
    let session = open(table(&[&["one"], &["two"]]));
    let (one, two) = (session.find("one"), session.find("two"));
    session.edit("insert_row", FIRST, json!({"cells": []})).refusal("invalid_argument");
    session.edit("delete_row", FIRST, json!({})).refusal("invalid_argument");
    session.edit("insert_row", &one, json!({})).refusal("missing_field");
    session.edit("insert_row", &one, json!({"cells": ["a", "b"]})).refusal("invalid_argument");
    session.edit("insert_row", &one, json!({"cells": ["\0"]})).refusal("invalid_argument");
    let relocation = session.relocate(&one, "after", &two).ok();
    session.edit("delete_row", &one, json!({})).ok();
    session.edit("insert_paragraph", &two, json!({"text": "x"})).refusal("node_not_found");
    // Without the move, the deletion would take the other row.
    session.reject(&relocation).refusal("dependent_change");
}
