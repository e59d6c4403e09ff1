use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{JsonObject, is_default};

/// How the host words its own refusals for a plugin, so that a caller sees one error shape even
/// when the plugin never ran or has crashed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RefusalShape {
    /// A JSON object in which the strings `$code`, `$message`, `$category`, `$tool` and
    /// `$reference` stand for those values. A key whose value is absent is left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: Option<JsonObject>,
    /// The plugin's own names for the host's codes. `*` stands for all the others.
    #[serde(default, skip_serializing_if = "is_default")]
    pub codes: BTreeMap<String, String>,
}

impl RefusalShape {
    pub fn code<'a>(&'a self, host_code: &'a str) -> &'a str {
        self.codes.get(host_code).or_else(|| self.codes.get("*")).map_or(host_code, String::as_str)
    }

    /// Fills the body from `values`, which pairs each placeholder with its value.
    pub fn render(&self, values: &[(&str, Option<&str>)]) -> Value {
        let template = match &self.body {
            Some(body) => Value::Object(body.clone()),
            None => json!({"error": {"code": "$code", "message": "$message", "reference": "$reference"}}),
        };
        fill(template, values).unwrap_or_default()
    }
}

fn fill(template: Value, values: &[(&str, Option<&str>)]) -> Option<Value> {
    match template {
        Value::String(text) => match values.iter().find(|(placeholder, _)| *placeholder == text) {
            Some((_, value)) => value.map(Value::from),
            None => Some(text.into()),
        },
        Value::Object(fields) => {
            Some(fields.into_iter().filter_map(|(key, field)| Some((key, fill(field, values)?))).collect())
        }
        other => Some(other),
    }
}
