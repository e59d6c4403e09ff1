//! Notes, errors and events can quote values and Secrets. Nothing says which values are secret, so
//! all are hidden but the short ones and those that only name things.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bulkhead_sdk::Redactor;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::package::Release;

const HIDDEN: &str = "[hidden]";
/// Hiding shorter texts would mostly hit parts of ordinary words and numbers.
const MIN_BYTES: usize = 6;
const MIN_SECRET_BYTES: usize = 3;

/// In a key, or in the `name` beside a `value`.
const SECRET_WORDS: [&str; 9] = ["pass", "pwd", "secret", "token", "key", "credential", "auth", "private", "pin"];
const NAMING_KEYS: [&str; 15] = [
    "apiVersion",
    "cpu",
    "dashboard_name",
    "docker_image",
    "image",
    "kind",
    "memory",
    "mountPath",
    "name",
    "pathPrefix",
    "port_name",
    "repository",
    "schedule",
    "tag",
    "type",
];

#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Mask(BTreeSet<String>);

impl Mask {
    pub fn of_values(values: &Value) -> Self {
        let mut mask = Self::default();
        mask.add_values(values, false);
        mask
    }

    pub fn add_manifest(&mut self, objects: &[Value]) {
        for object in objects {
            self.add_manifest(object["items"].as_array().map_or(&[], Vec::as_slice));
            if object["kind"] == "Secret" {
                self.add_values(&object["stringData"], true);
                let data = object["data"].as_object().into_iter().flat_map(|data| data.values());
                for decoded in data.filter_map(|encoded| BASE64.decode(encoded.as_str()?.trim()).ok()) {
                    self.add(&String::from_utf8_lossy(&decoded), MIN_SECRET_BYTES);
                }
                self.add_values(&object["data"], true);
            }
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn hide(&self, release: &Release, text: &str) -> String {
        // The caller has these two already, and nearly every message holds them.
        let secrets = self.0.iter().filter(|secret| **secret != release.name && **secret != release.namespace);
        Redactor::with_marker(HIDDEN).values(secrets).text(text)
    }

    fn add_values(&mut self, value: &Value, is_secret: bool) {
        match value {
            Value::String(text) => self.add(text, if is_secret { MIN_SECRET_BYTES } else { MIN_BYTES }),
            Value::Number(number) if is_secret => self.add(&number.to_string(), MIN_SECRET_BYTES),
            Value::Array(items) => items.iter().for_each(|item| self.add_values(item, is_secret)),
            Value::Object(fields) => {
                let is_secret_variable = value["name"].as_str().is_some_and(sounds_secret);
                for (key, field) in fields {
                    let is_secret = is_secret || sounds_secret(key) || (is_secret_variable && key == "value");
                    if is_secret || !field.is_string() || !NAMING_KEYS.contains(&key.as_str()) {
                        self.add_values(field, is_secret);
                    }
                }
            }
            _ => {}
        }
    }

    /// With the spellings that templates and error messages give it.
    fn add(&mut self, secret: &str, min_bytes: usize) {
        if secret.trim().len() < min_bytes {
            return;
        }
        let json = Value::from(secret).to_string();
        let escaped = &json[1..json.len() - 1];
        let go_escaped = escaped.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= MIN_BYTES);
        self.0.extend(lines.chain([secret.trim(), escaped, &go_escaped, &BASE64.encode(secret)]).map(Into::into));
    }
}

fn sounds_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}
