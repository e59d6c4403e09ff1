//! Seeded random requests of every kind.

use bulkhead_tests::Outcome;
use fastrand::Rng;
use serde_json::{Value, json};

use super::session::*;

/// The refusals that a request made at random can earn.
const EXPECTED: [&str; 8] = [
    "split_required",
    "unsupported_edit",
    "protected",
    "invalid_argument",
    "dependent_change",
    "node_not_found",
    "before_mismatch",
    "unknown_style",
];

fn step(session: &Session, rng: &mut Rng) -> Option<Outcome> {
    let ids = session.ids();
    let (node, other) = (rng.choice(&ids)?, rng.choice(&ids)?);
    let (read, position) = (session.read(node), rng.choice(["before", "after"])?);
    let text = string(&read["text"]);
    let words: Vec<_> = text.split_inclusive(' ').collect();
    let first = rng.usize(..words.len().max(1));
    let quote = words[first..words.len().min(first + rng.usize(1..5))].concat();
    let number = rng.u16(..);
    let edit = |op, mut fields: Value| {
        fields["occurrence"] = json!(1);
        session.edit(op, node, fields)
    };
    // Two rounds never add the same words.
    let unique = |text: &str| format!("{text}{number} ");
    Some(match rng.u8(..28) {
        0..=4 if quote.is_empty() => session.insert(node, None, "Filled"),
        0 => edit("replace_text", json!({"before": quote, "after": "other words "})),
        1 => edit(
            "replace_text",
            json!({"before": quote, "after": format!("so {} too ", quote.replacen(' ', " new ", 1))}),
        ),
        2 => edit("delete_text", json!({"before": quote})),
        3 => edit("insert_text_after", json!({"anchor": quote, "text": "more\t"})),
        4 => edit("format_text", json!({"before": quote, "bold": rng.bool(), "underline": true})),
        5 => {
            edit("insert_paragraph", json!({"text": format!("A new paragraph, {}", rng.u32(..)), "position": position}))
        }
        6 => edit("delete_paragraph", json!({})),
        7 => edit("move_paragraph", json!({"target_id": other, "position": position})),
        8 => edit("insert_row", json!({"cells": [], "position": position})),
        9 => edit("delete_row", json!({})),
        10 => edit("set_paragraph_style", json!({"before": read["style"], "style": session.read(other)["style"]})),
        11 => match rng.choice(session.threads()) {
            Some(thread) if rng.bool() => {
                session.call("comment", json!({"comment_id": thread["comment_id"], "text": "A reply"}))
            }
            _ => session.call("comment", json!({"node_id": node, "text": "A comment"})),
        },
        12 => session.resolve(rng.choice(["accept", "reject"])?, &rng.choice(session.revisions())?),
        13 | 14 => {
            let mut reworded: Vec<_> = words.iter().copied().filter(|_| rng.u8(..5) > 0).collect();
            let word = unique("newly");
            reworded.insert(rng.usize(..=reworded.len()), &word);
            edit("rewrite_paragraph", json!({"before": text, "after": reworded.concat()}))
        }
        15 => edit("insert_text_before", json!({"anchor": rng.bool().then_some(quote), "text": unique("First, ")})),
        16 | 17 if !quote.is_empty() => edit("split_paragraph", json!({"anchor": quote, "position": position})),
        16..=18 => edit("join_paragraphs", json!({})),
        19 => edit("set_list_level", json!({"level": rng.u8(..3)})),
        20 => edit("remove_number", json!({})),
        21 => edit("move_clause", json!({"target_id": other, "position": position})),
        22 => {
            edit("insert_footnote", json!({"anchor": quote, "text": unique("See <the> order "), "position": position}))
        }
        23 => edit("insert_cross_reference", json!({"anchor": quote, "target_id": other})),
        24 => edit(
            "insert_link",
            json!({"anchor": quote, "text": unique("our terms "), "url": "https://example.com/?a&b"}),
        ),
        25 => edit(
            "insert_table",
            json!({"rows": [[unique("Item "), unique("Price ")], [unique("Desk ")]], "position": position}),
        ),
        26 => {
            session.call("comment", json!({"comment_id": rng.choice(session.threads())?["comment_id"], "delete": true}))
        }
        _ => session.reject(&rng.choice(session.events())?),
    })
}

/// Returns how many of the steps were made.
pub fn work(session: &Session, rng: &mut Rng, steps: usize) -> usize {
    let outcomes: Vec<_> = (0..steps).filter_map(|_| step(session, rng)).collect();
    for refused in outcomes.iter().filter(|outcome| outcome.is_error) {
        assert!(EXPECTED.iter().any(|code| refused.text.contains(code)), "{}", refused.text);
    }
    outcomes.iter().filter(|outcome| !outcome.is_error).count()
}

pub fn reading(session: &Session) -> String {
    let (ids, mut text) = (session.ids(), String::new());
    for range in ids.chunks(100) {
        let read = session.call("read_node", json!({"node_id": range[0], "through": range.last()})).ok();
        text.extend(read["nodes"].as_array().unwrap().iter().map(|node| string(&node["text"])));
    }
    text
}
