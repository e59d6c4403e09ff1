//! Keeps secrets out of results. The host removes the keys that it holds; these are the ones that
//! copperhead's model can come across in the repository and repeat.

use std::cmp::Reverse;

use regex_lite::Regex;
use serde_json::Value;

use crate::dotenv::Dotenv;

const REDACTED: &str = "[REDACTED]";

/// The word boundary keeps `mask-layer` and `disk-full` whole.
const KEY_SHAPES: &str = concat!(
    r"\bsk-[\w-]{8,}",
    r"|(?i:bearer)\s+[\w.+/=-]{16,}",
    r"|npm_[A-Za-z0-9-]{36,}",
    r"|gh[oprsu]_[A-Za-z0-9]{36,}",
    r"|github_pat_\w{22,}",
    r"|AIza[\w-]{20,}",
    r"|gsk_[A-Za-z0-9]{20,}",
);

pub struct Redactor {
    shapes: Regex,
    /// Longest first, in case one contains another.
    values: Vec<String>,
}

impl Redactor {
    pub fn new() -> Self {
        let mut values: Vec<String> = Dotenv::read().secrets().map(|(_, value)| value.into()).collect();
        values.sort_by_key(|value| Reverse(value.len()));
        Self { shapes: Regex::new(KEY_SHAPES).expect("the pattern is valid"), values }
    }

    pub fn text(&self, text: &str) -> String {
        let text = self.values.iter().fold(text.to_owned(), |text, value| text.replace(value, REDACTED));
        self.shapes.replace_all(&text, REDACTED).into()
    }

    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.json(field)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}

/// At most `limit` bytes of `text`. It is redacted first, because half of a secret would not be recognised.
pub fn shortened(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    let text = Redactor::new().text(text);
    format!("{}… (cut short)", &text[..text.floor_char_boundary(limit)])
}
