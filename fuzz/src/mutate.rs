//! Mutations that keep an input's syntax, as few of libFuzzer's own do.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

/// Replaces, adds or removes one value.
pub fn json(input: &[u8], seed: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let mut root: Value = serde_json::from_slice(input).ok()?;
    let donor = if rng.bool() { serde_json::from_slice(seed).ok()? } else { root.clone() };
    let mut members = Vec::new();
    list_members(&donor, "", &mut members);
    let (key, value) = pick(&mut root, rng);
    // A value that stood under the same key is likely to have the right type.
    if rng.bool() {
        members.retain(|(other, _)| *other == key);
    }
    let (new_key, new) = rng.choice(members)?;
    match (rng.u8(..8), value) {
        (0, value) => *value = edge_case(rng),
        (1, Value::Object(fields)) => _ = fields.remove(&rng.choice(fields.keys())?.clone()),
        (1, Value::Array(items)) if !items.is_empty() => _ = items.remove(rng.usize(..items.len())),
        (2..6, Value::Object(fields)) => _ = fields.insert(new_key.into(), new.clone()),
        (2..6, Value::Array(items)) => {
            let item = new.as_array().and_then(|items| rng.choice(items)).unwrap_or(new);
            items.insert(rng.usize(..=items.len()), item.clone());
        }
        (1..3, Value::String(text)) => {
            let mut bytes = text.clone().into_bytes();
            let (size, room) = (bytes.len(), bytes.len() + 16);
            bytes.resize(room, 0);
            let size = libfuzzer_sys::fuzzer_mutate(&mut bytes, size, room);
            *text = String::from_utf8_lossy(&bytes[..size]).into();
        }
        (_, value) => *value = new.clone(),
    }
    serde_json::to_vec(&root).ok()
}

fn edge_case(rng: &mut Rng) -> Value {
    let cases = json!([null, true, false, 0, 1, 2, -1, 0.5, i64::MIN, i64::MAX, u64::MAX, "", "é\t😀\n", "\0", [], {}]);
    cases.as_array().and_then(|cases| rng.choice(cases)).cloned().unwrap_or_default()
}

/// Every value, with the nearest key above it.
fn list_members<'a>(value: &'a Value, key: &'a str, members: &mut Vec<(&'a str, &'a Value)>) {
    members.push((key, value));
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, field)| list_members(field, key, members)),
        Value::Array(items) => items.iter().for_each(|item| list_members(item, key, members)),
        _ => {}
    }
}

fn pick<'a>(mut value: &'a mut Value, rng: &mut Rng) -> (String, &'a mut Value) {
    let mut key = String::new();
    loop {
        let mut members = Vec::new();
        list_members(value, "", &mut members);
        // Small values would otherwise crowd out the objects and arrays around them.
        if members.len() == 1 || rng.u8(..6) == 0 {
            return (key, value);
        }
        let mut chosen = rng.usize(..members.len() - 1);
        let mut holds_chosen = |child: &Value| {
            let mut members = Vec::new();
            list_members(child, "", &mut members);
            chosen.checked_sub(members.len()).map(|rest| chosen = rest).is_none()
        };
        value = match value {
            Value::Object(fields) => {
                let (name, field) = fields.iter_mut().find(|(_, field)| holds_chosen(field)).expect("it was counted");
                key.clone_from(name);
                field
            }
            Value::Array(items) => items.iter_mut().find(|item| holds_chosen(item)).expect("it was counted"),
            _ => unreachable!("it has members"),
        };
    }
}

/// Replaces, adds, removes, unwraps or wraps one element, or changes a quoted value.
pub fn xml(input: &[u8], seed: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let (input, seed) = (str::from_utf8(input).ok()?, str::from_utf8(seed).ok()?);
    let donor = if rng.bool() { seed } else { input };
    let ((old, old_content), (new, new_content)) = (rng.choice(elements(input))?, rng.choice(elements(donor))?);
    let (span, text) = match rng.u8(..8) {
        0 => (old, String::new()),
        1 => (old, input[old_content].into()),
        2 => (old, donor[new].into()),
        3 => (old_content.start..old_content.start, donor[new].into()),
        4 => (
            old.clone(),
            [&donor[new.start..new_content.start], &input[old], &donor[new_content.end..new.end]].concat(),
        ),
        5 => {
            let start = old.start + input[old.start..].find("=\"")? + 2;
            let values = ["", "0", "1", "2", "9", "-1", "2147483647", "4294967295", "9223372036854775807", "%1%9", "é"];
            let value =
                if rng.bool() { rng.choice(values)? } else { rng.choice(donor.split('"').collect::<Vec<_>>())? };
            (start..start + input[start..].find('"')?, value.into())
        }
        _ => (old.end..old.end, donor[new].into()),
    };
    Some([&input[..span.start], &text, &input[span.end..]].concat().into())
}

/// The span of each element, and of its content.
fn elements(text: &str) -> Vec<(Range<usize>, Range<usize>)> {
    let (mut found, mut open) = (Vec::new(), Vec::<Range<usize>>::new());
    for (start, _) in text.match_indices('<') {
        let Some(end) = text[start..].find('>').map(|length| start + length + 1) else { break };
        if text[start..].starts_with("</") {
            let head = open.pop().filter(|head| head.end <= start);
            found.extend(head.map(|head| (head.start..end, head.end..start)));
        } else if text[..end].ends_with("/>") {
            found.push((start..end, end..end));
        } else {
            open.push(start..end);
        }
    }
    found
}

/// Replaces, adds or removes one word or line.
pub fn words(input: &[u8], seed: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let split = |text| <[u8]>::split_inclusive(text, |byte| b" \n:<>".contains(byte)).collect::<Vec<_>>();
    let (mut words, new) = (split(input), rng.choice(split(seed))?);
    let at = rng.usize(..=words.len());
    let end = words.len().min(at + rng.usize(..2));
    words.splice(at..end, (rng.u8(..4) > 0).then_some(new));
    Some(words.concat())
}
