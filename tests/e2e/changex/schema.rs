//! Seeded random work on the corpus, judged by Microsoft's Open XML SDK.

use std::collections::BTreeSet;
use std::fs;

use bulkhead_tests::docx::{Docx, formatted, paragraph, unzip, zip};
use bulkhead_tests::{Outcome, Run, program};
use fastrand::Rng;
use serde_json::{Value, json};

use super::corpus::for_each_file;
use super::session::*;

const SEEDS: u64 = 2;
const STEPS: usize = 40;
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

/// Without their places, which edits shift.
fn errors(session: &Session, file: &[u8]) -> BTreeSet<String> {
    let path = session.sandbox.write("judged.docx", file);
    let run = Run::of(session.sandbox.program(program("ooxml-validator")).arg(path));
    let report: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("no report: {}", run.stderr));
    let said = report["errors"].as_array().unwrap().iter().map(|error| string(&error["description"]));
    // It looks for a comment's anchor in the body only.
    said.filter(|error| !error.contains("w:commentRange") || !error.contains("does not exist")).collect()
}

fn step(session: &Session, rng: &mut Rng) -> Option<Outcome> {
    let ids = session.ids();
    let (node, other) = (rng.choice(&ids)?, rng.choice(&ids)?);
    let (read, position) = (session.read(node), rng.choice(["before", "after"])?);
    let text = string(&read["text"]);
    let words: Vec<_> = text.split_inclusive(' ').collect();
    let first = rng.usize(..words.len().max(1));
    let quote = words[first..words.len().min(first + rng.usize(1..5))].concat();
    let edit = |op, mut fields: Value| {
        fields["occurrence"] = json!(1);
        session.edit(op, node, fields)
    };
    Some(match rng.u8(..14) {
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
        _ => session.reject(&rng.choice(session.events())?),
    })
}

fn work(session: &Session, rng: &mut Rng) -> usize {
    let outcomes: Vec<_> = (0..STEPS).filter_map(|_| step(session, rng)).collect();
    for refused in outcomes.iter().filter(|outcome| outcome.is_error) {
        assert!(EXPECTED.iter().any(|code| refused.text.contains(code)), "{}", refused.text);
    }
    outcomes.iter().filter(|outcome| !outcome.is_error).count()
}

fn reading(session: &Session) -> String {
    let (ids, mut text) = (session.ids(), String::new());
    for range in ids.chunks(100) {
        let read = session.call("read_node", json!({"node_id": range[0], "through": range.last()})).ok();
        text.extend(read["nodes"].as_array().unwrap().iter().map(|node| string(&node["text"])));
    }
    text
}

#[test]
#[ignore = "slow group schema: needs BULKHEAD_TEST_DATA and ooxml-validator"]
fn random_edits_add_no_error_to_any_file() {
    let mut made = 0;
    for_each_file(|name, source| {
        let known = errors(&source, &source.original);
        for seed in 0..SEEDS {
            let (mut rng, mut session) = (Rng::with_seed(seed), Session::open(&source.original));
            // The second round is the same author's, or another's.
            for _ in 0..2 {
                made += work(&session, &mut rng);
                let (text, redline) = (reading(&session), session.save());
                for file in [&redline, &session.save_clean()] {
                    let new: Vec<_> = errors(&session, file).difference(&known).cloned().collect();
                    assert!(new.is_empty(), "{name}, seed {seed}: {new:#?}");
                }
                session.crash();
                assert!(reading(&session) == text, "{name}, seed {seed}, after a restart");

                // The same content in other bytes must take every edit.
                let mut entries = unzip(&session.original);
                entries.rotate_left(1);
                fs::write(&session.source, zip(&entries)).unwrap();
                let news = session.call("get_outline", json!({})).ok()["source_changed"].clone();
                assert_eq!(news["left_behind"], json!([]), "{name}, seed {seed}");
                assert!(reading(&session) == text, "{name}, seed {seed}, after carrying over");

                session = Session::unopened(&redline);
                session.open_with(json!({"author": if seed == 0 { AUTHOR } else { "The other side" }}));
            }
        }
    });
    println!("{made} random steps were made");
    assert!(made > 2 * 26 * STEPS, "most steps were refused");
}

#[test]
#[ignore = "slow group schema: needs BULKHEAD_TEST_DATA and ooxml-validator"]
fn the_validator_finds_properties_out_of_order() {
    let file = |properties| Docx::new(paragraph(&[&formatted(properties, "Text")])).bytes();
    let session = Session::of(&[FOX]);
    assert!(errors(&session, &file("<w:b/><w:rFonts/>")).len() > errors(&session, &file("<w:rFonts/><w:b/>")).len());
}
