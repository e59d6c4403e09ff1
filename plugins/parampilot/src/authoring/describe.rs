//! One type of the OpenAPI document, with as many of the types that it uses as fit.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

use super::document::{Document, REFERENCE_PREFIX};
use crate::fault::{Fault, Result};
use crate::size::size;
use crate::{Object, canonical};

/// What `byte_count` and `fragment_digest` add to a fragment.
const RECEIPT_BYTES: usize = 112;

pub struct Selection<'a> {
    pub component: &'a str,
    pub path: Option<&'a str>,
    pub max_depth: usize,
    pub byte_budget: usize,
}

#[derive(Serialize)]
pub struct Description {
    #[serde(flatten)]
    fragment: Fragment,
    byte_count: usize,
    fragment_digest: String,
}

#[derive(Serialize)]
struct Fragment {
    root: String,
    path: Option<String>,
    schema: Value,
    definitions: Object,
    /// Types that the fragment refers to and does not define. Each can be described in turn.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    unexpanded: BTreeSet<String>,
    source_digest: String,
}

pub fn describe(document: &Document, selection: &Selection) -> Result<Description> {
    let schema = select(document, selection)?;
    let mut included = nearest_first(document, schema, selection.max_depth);
    let mut budget = selection.byte_budget;
    loop {
        let fragment = fragment(document, selection, schema, &included);
        let text = canonical::json(&json!(fragment));
        if text.len() <= budget || (included.is_empty() && text.len() <= selection.byte_budget) {
            return Ok(Description { fragment, byte_count: text.len(), fragment_digest: canonical::sha256(text) });
        }
        if included.is_empty() {
            return Err(Fault::over_budget(format!(
                "this type alone needs {} bytes; raise byte_budget, or choose a part of it with path",
                text.len()
            )));
        }
        budget = selection.byte_budget.saturating_sub(RECEIPT_BYTES);
        let mut excess = text.len() - budget;
        while excess > 0
            && let Some((name, definition)) = included.pop()
        {
            excess = excess.saturating_sub(name.len() + size(definition));
        }
    }
}

fn select<'a>(document: &'a Document, selection: &Selection) -> Result<&'a Value> {
    let Selection { component, path, .. } = selection;
    let root = document.components.get(*component).ok_or_else(|| {
        Fault::input("not_found", format!("there is no type {component}; find its name with authoring_search"))
    })?;
    root.pointer(path.unwrap_or_default()).filter(|schema| schema.is_object()).ok_or_else(|| {
        Fault::input("not_found", format!("path must point to an object inside {component}, as /properties/NAME does"))
    })
}

/// The types that `schema` uses, directly or not, in order of their distance from it.
fn nearest_first<'a>(document: &'a Document, schema: &'a Value, max_depth: usize) -> Vec<(&'a str, &'a Value)> {
    let mut found = Vec::new();
    let mut seen = BTreeSet::new();
    let mut level = vec![schema];
    for _ in 0..max_depth {
        let names = references(level).into_iter().filter(|name| seen.insert(*name));
        let next: Vec<_> = names.filter_map(|name| Some((name, document.components.get(name)?))).collect();
        level = next.iter().map(|(_, definition)| *definition).collect();
        found.extend(next);
    }
    found
}

fn fragment(document: &Document, selection: &Selection, schema: &Value, included: &[(&str, &Value)]) -> Fragment {
    let definitions: Object = included.iter().map(|&(name, definition)| (name.into(), definition.clone())).collect();
    let is_defined = |name: &str| {
        definitions.contains_key(name) || (name == selection.component && selection.path.is_none_or(str::is_empty))
    };
    let used = references(definitions.values().chain([schema]));
    Fragment {
        root: selection.component.into(),
        path: selection.path.map(Into::into),
        schema: schema.clone(),
        unexpanded: used.into_iter().filter(|name| !is_defined(name)).map(Into::into).collect(),
        definitions,
        source_digest: document.digest.clone(),
    }
}

/// The names in every `$ref` and discriminator mapping.
fn references<'a>(schemas: impl IntoIterator<Item = &'a Value>) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::new();
    let mut pending: Vec<&Value> = schemas.into_iter().collect();
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => {
                let mapping = value["discriminator"]["mapping"].as_object().into_iter().flat_map(Object::values);
                let targets = mapping.chain(fields.get("$ref")).filter_map(Value::as_str);
                names.extend(targets.map(|target| target.strip_prefix(REFERENCE_PREFIX).unwrap_or(target)));
                pending.extend(fields.values());
            }
            _ => {}
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(max_depth: usize, byte_budget: usize) -> Result<Value> {
        let link = |name: &str| json!({"$ref": format!("{REFERENCE_PREFIX}{name}")});
        let document = Document::of(json!({
            "A": {"properties": {"b": link("B")}},
            "B": {"items": link("C")},
            "C": {"description": "c".repeat(1000), "items": link("B")},
        }));
        describe(&document, &Selection { component: "A", path: None, max_depth, byte_budget }).map(|found| json!(found))
    }

    #[test]
    fn a_cycle_is_described_whole() {
        let whole = described(64, 32768).unwrap();
        assert_eq!(whole["definitions"].as_object().unwrap().keys().collect::<Vec<_>>(), ["B", "C"]);
        assert!(whole.get("unexpanded").is_none());
    }

    #[test]
    fn what_is_too_deep_or_too_large_is_named() {
        assert_eq!(described(0, 32768).unwrap()["unexpanded"], json!(["B"]));
        let trimmed = described(64, 600).unwrap();
        assert_eq!(trimmed["unexpanded"], json!(["C"]));
        assert!(trimmed.to_string().len() <= 600);
    }

    #[test]
    fn a_budget_below_the_type_itself_is_refused() {
        assert_eq!(described(64, 10).unwrap_err().code, "result_budget_exceeded");
    }
}
