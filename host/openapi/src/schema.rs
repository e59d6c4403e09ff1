//! Makes a small JSON Schema without references out of a document's. It accepts at least what that one does, since the
//! API has the last word.

use std::collections::BTreeSet;

use bulkhead_manifest::JsonObject;
use bulkhead_manifest::schema::is_property_key;
use serde_json::{Value, json};

use crate::document::Document;

/// Deeper levels are left open until it fits.
const MAX_BYTES: usize = 6 << 10;
const MAX_DEPTH: usize = 6;
/// References and alternatives are no level, and can go round in a circle or branch without end.
const MAX_STEPS: usize = 5000;
const MAX_NESTING: usize = 20;
const MAX_DESCRIPTION_BYTES: usize = 240;
const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
const LENGTHS: [&str; 4] = ["minLength", "maxLength", "minItems", "maxItems"];

struct Simplifier<'a> {
    document: &'a Document,
    steps: usize,
}

pub fn simplified(document: &Document, schema: &Value) -> JsonObject {
    let at = |depth| {
        let mut simplifier = Simplifier { document, steps: 0 };
        let simple = simplifier.simplify(schema, depth, 0);
        let is_small = simplifier.steps <= MAX_STEPS && json!(simple).to_string().len() <= MAX_BYTES;
        (is_small || depth == 1).then_some(simple)
    };
    (1..=MAX_DEPTH).map_while(at).last().unwrap_or_default()
}

/// On one line, and cut after a sentence if it is long.
pub fn brief(text: &str, limit: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let start = &line[..line.floor_char_boundary(limit)];
    match start.rfind(". ") {
        _ if start.len() == line.len() => line,
        Some(end) if end > limit / 4 => start[..=end].into(),
        _ => format!("{start}…"),
    }
}

pub fn is_file(schema: &JsonObject) -> bool {
    schema.get("format").is_some_and(|format| format == "binary")
        || schema.get("items").and_then(Value::as_object).is_some_and(is_file)
}

impl Simplifier<'_> {
    fn simplify(&mut self, schema: &Value, depth: usize, nesting: usize) -> JsonObject {
        self.steps += 1;
        let mut simple = JsonObject::new();
        let Some(keywords) = schema.as_object().filter(|_| self.steps <= MAX_STEPS && nesting <= MAX_NESTING) else {
            return simple;
        };
        let mut inherited = Vec::new();
        for (keyword, value) in keywords {
            let mut inner = |schema, depth| self.simplify(schema, depth, nesting + 1);
            let kept = match (keyword.as_str(), value) {
                ("$ref", Value::String(reference)) => {
                    let target = self.document.resolve(reference);
                    inherited.extend(target.map(|target| self.simplify(target, depth, nesting + 1)));
                    continue;
                }
                ("allOf", Value::Array(parts)) => {
                    inherited.extend(parts.iter().map(|part| inner(part, depth)));
                    continue;
                }
                // Branches that have been cut short may overlap, so one of them no longer means only one.
                ("anyOf" | "oneOf", Value::Array(branches)) if !branches.is_empty() => {
                    simple.insert("anyOf".into(), branches.iter().map(|branch| inner(branch, depth)).collect());
                    continue;
                }
                ("properties", Value::Object(properties)) if depth > 0 => {
                    let named = properties.iter().filter(|(name, _)| is_property_key(name));
                    named.map(|(name, property)| (name.clone(), inner(property, depth - 1))).collect()
                }
                ("items", Value::Object(_)) => inner(value, depth).into(),
                ("additionalProperties", Value::Object(_)) if depth > 0 && keywords.get("properties").is_none() => {
                    inner(value, depth - 1).into()
                }
                ("required", Value::Array(names)) if depth > 0 => {
                    names.iter().filter(|name| name.is_string()).cloned().collect()
                }
                ("description", Value::String(text)) => brief(text, MAX_DESCRIPTION_BYTES).into(),
                ("type", _) if is_type(value) => value.clone(),
                ("enum", Value::Array(values)) if !values.is_empty() => value.clone(),
                ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum", Value::Number(_))
                | ("format", Value::String(_))
                | ("readOnly", Value::Bool(true))
                | ("const" | "default", _) => value.clone(),
                (length, _) if LENGTHS.contains(&length) && value.is_u64() => value.clone(),
                _ => continue,
            };
            simple.insert(keyword.clone(), kept);
        }
        inherited.into_iter().for_each(|part| merge(&mut simple, part));
        respell(&mut simple, schema);
        simple
    }
}

fn is_type(value: &Value) -> bool {
    let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    !names.is_empty() && names.iter().all(|name| TYPES.iter().any(|known| name == known))
}

fn merge(target: &mut JsonObject, part: JsonObject) {
    for (keyword, value) in part {
        match (keyword.as_str(), target.get_mut(&keyword), value) {
            ("properties", Some(Value::Object(known)), Value::Object(more)) => {
                more.into_iter().for_each(|(name, property)| _ = known.entry(name).or_insert(property));
            }
            ("required", Some(Value::Array(known)), Value::Array(more)) => known.extend(more),
            (_, Some(_), _) => {}
            (_, None, value) => _ = target.insert(keyword, value),
        }
    }
}

/// Puts what is particular to OpenAPI in JSON Schema's own terms.
fn respell(simple: &mut JsonObject, original: &Value) {
    let is_text = original["contentEncoding"].is_string()
        || original["contentMediaType"].as_str().is_none_or(|kind| kind.contains("json"));
    if original["type"] == "file" || !is_text {
        simple.extend([("type".into(), json!("string")), ("format".into(), json!("binary"))]);
    }
    // Kubernetes calls such a value a string.
    if original["format"] == "int-or-string" {
        simple.insert("type".into(), json!(["integer", "string"]));
    }
    // Documents often list a number's values as strings, or the other way round.
    let (kind, first) = (simple.get("type").and_then(Value::as_str), simple.get("enum").map(|values| &values[0]));
    if kind.zip(first).is_some_and(|(kind, first)| !first.is_null() && (kind == "string") != first.is_string()) {
        simple.shift_remove("enum");
    }
    if original["nullable"] == true || original["x-nullable"] == true {
        if let Some(kind) = simple.get_mut("type").filter(|kind| kind.is_string() && *kind != "null") {
            *kind = json!([kind, "null"]);
        }
        for (list, null) in [("enum", Value::Null), ("anyOf", json!({"type": "null"}))] {
            if let Some(Value::Array(items)) = simple.get_mut(list) {
                items.extend((!items.contains(&null)).then_some(null));
            }
        }
    }
}

/// Takes out what only the server sets, and `names` at the top.
pub fn for_request(schema: &mut JsonObject, names: &[&String]) {
    let mut gone: Vec<String> = names.iter().map(ToString::to_string).collect();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        gone.extend(
            properties.iter().filter(|(_, property)| property["readOnly"] == true).map(|(name, _)| name.clone()),
        );
        properties.retain(|name, _| !gone.contains(name));
        properties.values_mut().filter_map(Value::as_object_mut).for_each(|property| for_request(property, &[]));
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        // A name may come from several parts, and must be there only once.
        let mut seen: BTreeSet<_> = gone.into_iter().collect();
        required.retain(|name| name.as_str().is_some_and(|name| seen.insert(name.into())));
    }
    for (keyword, inner) in schema.iter_mut() {
        match (keyword.as_str(), inner) {
            ("items" | "additionalProperties", Value::Object(inner)) => for_request(inner, &[]),
            ("anyOf", Value::Array(branches)) => {
                branches.iter_mut().filter_map(Value::as_object_mut).for_each(|branch| for_request(branch, names));
            }
            _ => {}
        }
    }
}
