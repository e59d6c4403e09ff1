//! Holds a setting's value to its schema.

use std::time::Duration;

use bulkhead_manifest::{JsonObject, Manifest, Setting};
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use crate::schema::Schema;
use crate::source::KeyFault;
use crate::text::unknown;

const PATIENCE: Duration = Duration::from_secs(1);

pub fn takes_only_text(manifest: &Manifest, key: &[&str]) -> bool {
    schema_of(manifest, key).is_some_and(|schema| has_type(schema, "string"))
}

pub fn takes_list(manifest: &Manifest, key: &[&str]) -> bool {
    schema_of(manifest, key).is_some_and(|schema| has_type(schema, "array"))
}

fn schema_of<'a>(manifest: &'a Manifest, key: &[&str]) -> Option<&'a JsonObject> {
    let (name, inner) = key.split_first()?;
    inner.iter().try_fold(&manifest.settings.get(*name)?.schema, |schema, key| property(schema, key))
}

fn property<'a>(schema: &'a JsonObject, key: &str) -> Option<&'a JsonObject> {
    let declared = schema.get("properties").and_then(|properties| properties.get(key));
    declared.or_else(|| schema.get("additionalProperties")).or_else(|| schema.get("items"))?.as_object()
}

fn has_type(schema: &JsonObject, kind: &str) -> bool {
    schema.get("type").is_some_and(|declared| {
        declared == kind || declared.as_array().is_some_and(|kinds| kinds.contains(&kind.into()))
    })
}

pub fn check(name: &str, setting: &Setting, value: &Value) -> Result<(), KeyFault> {
    // The first validator costs a millisecond of a server's start, and most settings are switches.
    let is_switch = has_type(&setting.schema, "boolean")
        && setting.schema.keys().all(|keyword| ["type", "description", "default"].contains(&keyword.as_str()));
    if is_switch && value.is_boolean() {
        return Ok(());
    }
    let unchecked = |fault: String| KeyFault::new(["settings", name], fault);
    let schema = Schema::new(setting.schema.clone()).map_err(unchecked)?;
    let faults = schema.faults(value, PATIENCE).map_err(|fault| unchecked(fault.to_string()))?;
    let Some(error) = faults.first() else { return Ok(()) };
    let mut inner: Vec<String> = error.instance_path().into_iter().map(|segment| segment.to_string()).collect();
    let message = match error.kind() {
        ValidationErrorKind::AdditionalProperties { unexpected } if !unexpected.is_empty() => {
            let table = inner.iter().try_fold(&setting.schema, |schema, key| property(schema, key));
            let known =
                table.and_then(|table| table.get("properties")?.as_object()).into_iter().flat_map(JsonObject::keys);
            inner.push(unexpected[0].clone());
            unknown("key", &unexpected[0], known)
        }
        _ => match choices(&setting.schema) {
            choices if choices.is_empty() => error.to_string(),
            choices => format!("it must be one of {}", choices.join(", ")),
        },
    };
    Err(KeyFault::new(["settings".into(), name.into()].into_iter().chain(inner), message))
}

/// On failure, says what was wanted. It does not repeat the value, which might be a secret.
pub fn from_variable(name: &str, setting: &Setting, text: &str) -> Result<Value, String> {
    let choices = choices(&setting.schema);
    if !choices.is_empty() {
        let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(text));
        return choice.map(|choice| Value::from(*choice)).ok_or_else(|| format!("one of {}", choices.join(", ")));
    }
    let value = match text {
        "0" | "1" if has_type(&setting.schema, "boolean") => return Ok((text == "1").into()),
        _ if has_type(&setting.schema, "boolean") => return Err("0 or 1".into()),
        _ if has_type(&setting.schema, "string") => Some(text.into()),
        _ => serde_json::from_str(text).ok(),
    };
    value
        .filter(|value| check(name, setting, value).is_ok())
        .ok_or_else(|| format!("a valid value for settings.{name}"))
}

/// The strings that a schema allows, if it lists them.
fn choices(schema: &JsonObject) -> Vec<&str> {
    let list = |keyword: &str| schema.get(keyword).and_then(Value::as_array).into_iter().flatten();
    let own = list("enum").chain(schema.get("const")).filter_map(Value::as_str);
    own.chain(list("oneOf").chain(list("anyOf")).filter_map(Value::as_object).flat_map(choices)).collect()
}
