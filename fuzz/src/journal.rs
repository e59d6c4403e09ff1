//! An input is a journal, or a JSON array of ops and reviews, which is then hashed and sealed into one.

use std::sync::LazyLock;

use bulkhead_signing::Digest;
use changex::fuzzing::{Opened, journal};
use serde_json::{Value, json};

use crate::{Target, docx, mutate};

pub const TARGET: Target = Target { seeds, mutate: mutate::json, check };

pub static EMPTY: LazyLock<Vec<u8>> = LazyLock::new(|| journal(&[]));
pub static SAMPLE: LazyLock<Vec<u8>> = LazyLock::new(|| journal(&steps()));

fn steps() -> Vec<Value> {
    let [first, second, third, last] = [1, 2, 3, 6].map(|number| format!("p:{number:08}"));
    let after = |node_id: &str| json!({"node_id": node_id, "side": "after"});
    vec![
        json!({"kind": "text.replace", "node_id": first, "before": "two", "after": "a <b>\n", "occurrence": 2}),
        json!({"kind": "text.insert", "node_id": second, "before_anchor": "one", "text": "two"}),
        json!({"kind": "text.delete", "node_id": "p:x4", "before": "one"}),
        json!({"kind": "format.run", "node_id": first, "props": {"bold": false, "italic": true}, "text": "one"}),
        json!({"kind": "style.change", "node_id": third, "before": "Normal", "style": "heading 1"}),
        json!({"kind": "node.insert", "beside": after(&first), "value": {"text": "one", "style": "Normal"}}),
        json!({"kind": "node.insert", "position": 1, "value": {"text": "two"}}),
        json!({"kind": "node.move", "node_id": last, "beside": {"node_id": first, "side": "before"}}),
        json!({"kind": "node.delete", "node_id": third}),
        json!({"kind": "table.row.insert", "beside": after("p:x2"), "cells": ["one"]}),
        json!({"kind": "table.row.delete", "node_id": "p:x2"}),
        json!({"kind": "comment.add", "node_id": first, "text": "Why?", "anchor": "one"}),
        json!({"kind": "comment.reply", "comment_id": "c:1", "text": "Because."}),
        json!({"kind": "comment.resolve", "comment_id": "c:1", "resolved": true}),
        json!({"kind": "revision.resolve", "verdict": "reject", "revision_ids": ["r:1", "r:3"]}),
    ]
}

fn seeds() -> Vec<Vec<u8>> {
    let mut reviewed = steps();
    reviewed.extend([
        json!({"type": "revert", "op_id": "1"}),
        json!({"kind": "node.move", "node_id": "p:00000002", "to_index": 0}),
        json!({"kind": "comment.add", "node_id": "p:00000002", "text": "See.", "change": 2}),
        json!({"type": "unrevert", "op_id": "1"}),
    ]);
    vec![json!(reviewed).to_string().into(), journal(&steps()[..2])]
}

fn check(input: &[u8]) {
    let Ok(steps) = serde_json::from_slice::<Vec<Value>>(input) else {
        return Opened::new(&docx::SAMPLE, input).iter().for_each(docx::assert_saves);
    };
    let mut journal = journal(&steps);
    let Ok(opened) = Opened::new(&docx::SAMPLE, &journal) else { return };
    docx::assert_saves(&opened);

    // Any line but the last is covered by the seal of the next.
    let sealed = journal.trim_ascii_end().iter().rposition(|byte| *byte == b'\n').unwrap_or_default();
    let [high, low, ..] = Digest::of(input).0;
    let from = usize::from(u16::from_be_bytes([high, low])) % sealed.max(1);
    if let Some(digit) = journal[from..sealed].iter_mut().find(|byte| matches!(byte, b'1'..=b'8')) {
        *digit += 1;
        assert!(Opened::new(&docx::SAMPLE, &journal).is_err(), "it opens with a digit after byte {from} altered");
    }
}
