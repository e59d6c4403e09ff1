//! Changes one entry in a client's JSON. All that does not change stays as it was written, comments too.

use anyhow::{Context, Result, bail, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;

use super::entry::Entry;

/// JavaScript writes half an emoji as a lone surrogate, which the parser refuses. So the start of every surrogate's
/// escape is disguised while the file is parsed.
const DISGUISES: [(&str, &str); 2] = [("\\ud", "\\u0000\u{fdd0}d"), ("\\uD", "\\u0000\u{fdd0}D")];

pub fn edit(
    text: &str,
    servers_key: &str,
    name: &str,
    change: impl FnOnce(Option<Entry>) -> Result<Entry>,
) -> Result<String> {
    let disguised = DISGUISES.iter().fold(text.to_owned(), |text, (real, disguise)| text.replace(real, disguise));
    ensure!(revealed(disguised.clone()) == text, "it holds the noncharacter U+FDD0; add the entry by hand");
    let root = parse(&disguised)?;
    let inner = |object: &CstObject, key: &str| {
        // A client reads the last of two, and the parser finds the first.
        let count = object.properties().iter().filter(|one| one.decoded_name().as_deref() == Some(key)).count();
        ensure!(count <= 1, "it has `{key}` twice; remove one");
        object.object_value_or_create(key).with_context(|| format!("`{key}` is not an object"))
    };
    let servers = inner(&root.object_value_or_create().context("it is not a JSON object")?, servers_key)?;
    let exists = servers.get(name).is_some();
    let server = inner(&servers, name)?;
    let Some(Value::Object(old)) = parse(&revealed(server.to_string()))?.to_serde_value() else {
        bail!("`{name}` is not an object");
    };
    apply(&server, &old, &change(exists.then(|| old.clone()))?);
    Ok(revealed(root.to_string()))
}

fn parse(text: &str) -> Result<CstRootNode> {
    CstRootNode::parse(text, &ParseOptions::default()).context("it is not valid JSON")
}

fn revealed(text: String) -> String {
    DISGUISES.iter().fold(text, |text, (real, disguise)| text.replace(disguise, real))
}

fn apply(object: &CstObject, old: &Entry, new: &Entry) {
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
        match (object.object_value(key), old.get(key), value) {
            (Some(inner), Some(Value::Object(old)), Value::Object(new)) => apply(&inner, old, new),
            _ => match object.get(key) {
                Some(property) => property.set_value(input(value)),
                None => _ = object.append(key, input(value)),
            },
        }
    }
    for property in old.keys().filter(|key| !new.contains_key(*key)).filter_map(|key| object.get(key)) {
        property.remove();
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(map) => {
            CstInputValue::Object(map.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
