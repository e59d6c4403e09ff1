//! Paragraph and row ops, comments, verdicts and clean copies on the real documents.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::corpus::{as_stored, for_each_file, is_subsequence};
use super::oracle::{Branch, Package, Verdict};
use super::pandoc;
use super::session::*;

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

/// The text of all parts, which the oracle and the outline list in different orders.
fn sorted(texts: Vec<String>) -> Vec<String> {
    let mut texts: Vec<_> = texts.into_iter().filter(|text| !text.trim().is_empty()).collect();
    texts.sort();
    texts
}

fn full_texts(session: &Session) -> Vec<(Value, String)> {
    let (ids, mut nodes) = (session.ids(), Vec::new());
    let mut next = json!(ids[0]);
    while !next.is_null() {
        let mut range = session.call("read_node", json!({"node_id": next, "through": ids.last()})).ok();
        nodes.extend(range["nodes"].as_array().unwrap().iter().map(|node| (node.clone(), string(&node["text"]))));
        next = range["next_node_id"].take();
    }
    nodes
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA and pandoc"]
fn the_new_ops_pass_the_text_test_and_the_intact_test() {
    let mut made = BTreeSet::new();
    for_each_file(|_, session| {
        let stored = as_stored(&session);
        let stored_texts =
            || full_texts(&session).into_iter().map(|(node, text)| (node, stored(text))).collect::<Vec<_>>();
        let mut expected: Vec<_> = stored_texts().into_iter().map(|(_, text)| text).collect();
        let mut nodes = stored_texts();
        nodes.retain(|(node, text)| node["text"] == *text);
        nodes.retain(|(_, text)| !text.trim().is_empty());
        // The first, the middle and the last paragraph of each kind of place.
        for location in nodes.iter().map(|(node, _)| string(&node["location"])).collect::<BTreeSet<_>>() {
            let here: Vec<_> = nodes.iter().filter(|(node, _)| node["location"] == *location).collect();
            let [first, middle, last] =
                [0, here.len() / 2, here.len() - 1].map(|index| string(&here[index].0["node_id"]));
            let mut attempt = |op: &str, node: &str, fields: Value| {
                let results = session.edit(op, node, fields);
                match !results.is_error {
                    true => _ = made.insert(format!("{op} {location}")),
                    false => {
                        assert!(op == "move_paragraph" && results.error()["error"] == "unsupported_edit", "{op} {node}")
                    }
                }
            };
            let comment = (!["header", "footer", "text_box"].contains(&&*location) && location != "content_control")
                .then_some("Why?");
            attempt("insert_paragraph", &last, json!({"text": format!("Ǆ{location}"), "comment": comment}));
            expected.push(format!("Ǆ{location}"));
            if session.revisions().iter().all(|revision| revision["kind"] != "formatting") {
                attempt("format_text", &middle, json!({"bold": true, "underline": true}));
            }
            if first != middle {
                attempt("move_paragraph", &first, json!({"target_id": middle}));
            }
            if location == "table" {
                attempt("insert_row", &middle, json!({"cells": []}));
            }
            if here.len() > 2 {
                let before = full_texts(&session).into_iter().map(|(node, text)| {
                    let is_new = string(&node["node_id"]).starts_with("p:n");
                    (node, if is_new { text } else { stored(text) })
                });
                let before: Vec<_> = before.collect();
                attempt(if location == "table" { "delete_row" } else { "delete_paragraph" }, &last, json!({}));
                let left = session.ids();
                for (_, text) in before.iter().filter(|(node, _)| !left.contains(&string(&node["node_id"]))) {
                    expected
                        .iter()
                        .position(|known| known == text)
                        .into_iter()
                        .for_each(|index| _ = expected.remove(index));
                }
                assert!(!left.contains(&last));
                if nodes
                    .iter()
                    .any(|(node, _)| node["location"] != *location && !left.contains(&string(&node["node_id"])))
                {
                    break;
                }
            }
        }
        let (saved, original) = (session.save(), &session.original);
        assert_eq!(sorted(session.accepted().texts(Branch::Choice)), sorted(expected));
        assert!(session.call("render_review", json!({})).ok()["report"].as_str().unwrap().contains("Ǆ"));

        assert_eq!(pandoc::text(&saved, Verdict::Reject), pandoc::text(original, Verdict::Reject));
        assert_eq!(
            without_spaces(&pandoc::text(&Package::read(&saved).without_hidden_text(), Verdict::Accept)),
            without_spaces(&pandoc::text(&session.save_clean(), Verdict::Reject))
        );
    });
    println!("{made:#?}");
    let wanted = [
        "insert_row table",
        "delete_row table",
        "move_paragraph body",
        "move_paragraph table",
        "insert_paragraph text_box",
        "delete_paragraph body",
    ];
    assert!(wanted.iter().all(|op| made.contains(*op)));
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA"]
fn real_revisions_resolve_as_the_oracle_resolves_them_and_real_threads_take_replies() {
    let (mut revisions, mut threads) = (0, 0);
    for_each_file(|_, session| {
        let original = Package::read(&session.original);
        for author in original.authors() {
            for (action, verdict) in [("accept", Verdict::Accept), ("reject", Verdict::Reject)] {
                let event = session.call("resolve_revisions", json!({"action": action, "author": author})).ok();
                let (saved, expected) = (Package::read(&session.save()), original.resolved(author, verdict));
                // The oracle keeps an insertion that has lost all its text.
                let redlines = expected.redlines(AUTHOR).into_iter().map(|line| line.replace("(++)", ""));
                assert_eq!(saved.redlines(AUTHOR), redlines.collect::<Vec<_>>(), "{action} {author}");
                assert_eq!(saved.authors(), expected.authors());
                let shown: String = full_texts(&session).into_iter().map(|(_, text)| text).collect();
                let stored = expected.texts(Branch::Choice).concat();
                let sorted = |text: &str| sorted(text.chars().map(String::from).collect()).concat();
                assert!(is_subsequence(&sorted(&stored), &sorted(&shown)));
                assert!(shown.len() == stored.len() || !expected.texts_beside_drawings().is_empty());
                revisions += event["resolved"].as_u64().unwrap();
                session.reject(&event).ok();
            }
        }
        let listed = session.threads();
        let count = |thread: &Value| 1 + thread["replies"].as_array().unwrap().len();
        assert_eq!(listed.iter().map(count).sum::<usize>(), original.comments().len());
        for thread in &listed {
            session.call("comment", json!({"comment_id": thread["comment_id"], "text": "Noted"})).ok();
        }
        let replies = Package::read(&session.save())
            .comments()
            .into_iter()
            .filter(|it| it.starts_with(&format!("> {AUTHOR}: Noted")));
        assert_eq!(replies.count(), listed.len());
        threads += listed.len();
    });
    println!("{revisions} verdicts, {threads} threads");
    assert!(revisions > 100 && threads > 10);
}
