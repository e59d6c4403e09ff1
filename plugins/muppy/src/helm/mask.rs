//! Notes, errors and events can quote values and Secrets, and the seven tools show no values. So all are hidden
//! there but the short ones and those that only name things.

use std::collections::BTreeSet;

use bulkhead_sdk::text::shortened;
use serde_json::{Value, json};

use crate::model::MAX_TEXT_CHARACTERS;
use crate::secrets::{self, MIN_BYTES, MIN_SECRET_BYTES};
use crate::values::{Path, Step};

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

pub struct Mask {
    texts: BTreeSet<String>,
    /// The caller has these already, and nearly every message holds them.
    known: [String; 2],
    /// Why no text can be shown.
    withheld: Option<String>,
}

impl Mask {
    pub fn new(release: &str, namespace: &str) -> Self {
        Self { texts: BTreeSet::new(), known: [release.into(), namespace.into()], withheld: None }
    }

    pub fn add_values(&mut self, values: &Value) {
        self.add_below(values, false);
    }

    pub fn add_value_at(&mut self, path: &Path, value: &Value) {
        let key = path.steps().last().and_then(|step| if let Step::Key(key) = step { Some(&**key) } else { None });
        self.add_below(&json!({ key.unwrap_or_default(): value }), sounds_secret(&path.to_string()));
    }

    pub fn add_object(&mut self, object: &Value) {
        secrets::secret_data(object).iter().for_each(|(_, text)| self.add(text, MIN_SECRET_BYTES));
    }

    pub fn withhold(&mut self, because: &str) {
        self.withheld.get_or_insert_with(|| format!("[hidden, because {because}]"));
    }

    pub fn hider(self) -> impl Fn(&str) -> String {
        let redactor = secrets::redactor(self.texts.into_iter().filter(|text| !self.known.contains(text)));
        move |text| {
            let shown = self.withheld.as_deref().map(|excuse| {
                // The host's own remarks quote no values.
                let remarks = text.lines().filter(|line| line.starts_with("bulkhead: "));
                [excuse].into_iter().chain(remarks).collect::<Vec<_>>().join("\n")
            });
            shortened(&redactor.text(shown.as_deref().unwrap_or(text)), MAX_TEXT_CHARACTERS)
        }
    }

    fn add_below(&mut self, value: &Value, is_secret: bool) {
        match value {
            Value::String(text) => self.add(text, if is_secret { MIN_SECRET_BYTES } else { MIN_BYTES }),
            Value::Number(number) if is_secret => self.add(&number.to_string(), MIN_SECRET_BYTES),
            Value::Array(items) => items.iter().for_each(|item| self.add_below(item, is_secret)),
            Value::Object(fields) => {
                let is_secret_variable = value["name"].as_str().is_some_and(sounds_secret);
                for (key, field) in fields {
                    let is_secret = is_secret || sounds_secret(key) || (is_secret_variable && key == "value");
                    if is_secret || !field.is_string() || !NAMING_KEYS.contains(&key.as_str()) {
                        self.add_below(field, is_secret);
                    }
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, secret: &str, min_bytes: usize) {
        self.texts.extend(secrets::pieces(secret, min_bytes));
    }
}

fn sounds_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}
