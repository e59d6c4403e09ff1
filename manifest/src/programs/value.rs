//! The types of the values that a plugin fills into a shape.

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ProgramSlot;
use crate::{JsonObject, is_default};

pub(super) const BUILT_IN: [&str; 4] = ["text", "integer", "number", "boolean"];

/// Linux takes 128 KiB for one argument, and the flag in front of a value needs room too.
const MAX_VALUE_BYTES: usize = 120 << 10;

/// A value must meet every key that is given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ValueType {
    #[serde(skip_serializing_if = "is_default")]
    pub one_of: Vec<String>,
    /// A regular expression that the whole value matches.
    #[serde(skip_serializing_if = "is_default")]
    pub pattern: Option<String>,
    /// A regular expression that the whole value does not match.
    #[serde(skip_serializing_if = "is_default")]
    pub except: Option<String>,
    /// In characters.
    #[serde(skip_serializing_if = "is_default")]
    pub max_length: Option<usize>,
    /// The admin lists the values in this setting. As a whole argument, an entry with spaces
    /// stands for several arguments.
    #[serde(skip_serializing_if = "is_default")]
    pub setting: Option<String>,
    /// A path in this slot of `dirs`. The child gets its real spelling, and may read it.
    #[serde(skip_serializing_if = "is_default")]
    pub dir: Option<String>,
    /// The child may also write the path.
    #[serde(skip_serializing_if = "is_default")]
    pub write: bool,
    /// The child gets the path relative to the granted folder.
    #[serde(skip_serializing_if = "is_default")]
    pub relative: bool,
}

impl ValueType {
    /// The entries of its setting, if it has one.
    pub(super) fn listed<'a>(&self, settings: &'a JsonObject) -> Option<Vec<&'a str>> {
        Some(match settings.get(self.setting.as_ref()?) {
            Some(Value::Array(entries)) => entries.iter().filter_map(Value::as_str).collect(),
            other => other.and_then(Value::as_str).into_iter().collect(),
        })
    }

    fn check(&self, text: &str, settings: &JsonObject) -> Result<(), String> {
        let matches = |pattern: &str| whole(pattern).map(|regex| regex.is_match(text));
        if let Some(limit) = self.max_length.filter(|limit| text.chars().count() > *limit) {
            return Err(format!("has more than {limit} characters"));
        }
        if !self.one_of.is_empty() && !self.one_of.iter().any(|allowed| allowed == text) {
            return Err(format!("is not one of {}", self.one_of.join(", ")));
        }
        if let Some(pattern) = &self.pattern
            && !matches(pattern)?
        {
            return Err(format!("does not match {pattern}"));
        }
        if let Some(pattern) = &self.except
            && matches(pattern)?
        {
            return Err("is ruled out".into());
        }
        let is_entry = |entry: &&str| entry.split_whitespace().eq(text.split(' '));
        match (&self.setting, self.listed(settings)) {
            (Some(setting), Some(entries)) if !entries.iter().any(is_entry) => {
                Err(format!("is not in settings.{setting}"))
            }
            _ => Ok(()),
        }
    }
}

impl ProgramSlot {
    /// Whether `text` is a value of the type. The error continues a sentence about the value.
    pub fn check_value(&self, type_name: &str, text: &str, settings: &JsonObject) -> Result<(), String> {
        if text.len() > MAX_VALUE_BYTES {
            return Err(format!("is longer than {} KiB", MAX_VALUE_BYTES >> 10));
        }
        if text.contains('\0') {
            return Err("holds a NUL".into());
        }
        let is_digits = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (fits, expected) = match type_name {
            "text" => return Ok(()),
            "integer" => (is_digits(unsigned), "a whole number"),
            "number" => (unsigned.splitn(2, '.').all(is_digits), "a decimal number"),
            "boolean" => (matches!(text, "true" | "false"), "true or false"),
            declared => return self.values.get(declared).ok_or("has an undeclared type")?.check(text, settings),
        };
        if fits { Ok(()) } else { Err(format!("is not {expected}")) }
    }
}

/// The pattern is compiled alone first, as `a)|(b` would otherwise slip out of the anchors.
pub(super) fn whole(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern)
        .and_then(|_| Regex::new(&format!(r"\A(?s:{pattern})\z")))
        .map_err(|error| format!("`{pattern}` is not a regular expression: {error}"))
}
