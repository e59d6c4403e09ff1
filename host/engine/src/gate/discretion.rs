//! Keeps the values of a call's secret fields out of what an approver is shown.

use bulkhead_policy::text::shortened;
use bulkhead_signing::Digest;
use serde_json::Value;

use crate::credentials::Redactor;

pub const MASK: &str = "[REDACTED]";
const MAX_SHOWN_PAYLOAD_BYTES: usize = 64 << 10;
/// Searching for more would take too much memory.
const MAX_SECRET_BYTES: usize = 256 << 10;

#[derive(Default)]
pub enum Discretion {
    #[default]
    ShowAll,
    Hide(Redactor),
    HideAll,
}

impl Discretion {
    pub(super) fn hiding<'a>(secrets: impl Iterator<Item = &'a Value>) -> Self {
        let (mut left, mut texts): (Vec<_>, Vec<String>) = (secrets.collect(), Vec::new());
        if left.is_empty() {
            return Self::ShowAll;
        }
        while let Some(value) = left.pop() {
            match value {
                Value::Array(items) => left.extend(items),
                Value::Object(fields) => left.extend(fields.values()),
                // A plugin may indent or split a secret of several lines.
                Value::String(text) => texts.extend(text.lines().map(|line| line.trim().to_owned())),
                Value::Number(number) => texts.push(number.to_string()),
                Value::Bool(_) | Value::Null => {}
            }
        }
        match texts.iter().map(String::len).sum::<usize>() > MAX_SECRET_BYTES {
            true => Self::HideAll,
            false => Self::Hide(Redactor::new(texts)),
        }
    }

    pub fn text(&self, text: &str) -> String {
        match self {
            Self::ShowAll => text.into(),
            Self::Hide(redactor) => redactor.text(text),
            Self::HideAll => MASK.into(),
        }
    }

    /// A caller may repeat a secret in another argument.
    pub(super) fn hide_in(&self, value: &mut Value) {
        match value {
            _ if matches!(self, Self::ShowAll) => {}
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.hide_in(field)),
            Value::String(text) if text != MASK => *text = self.text(text),
            _ => {}
        }
    }

    /// A body or a program's input. Its digest binds whatever is too long, or not text. Beside a secret even that
    /// is withheld, as a payload can hold one in any encoding, and a digest lets guesses be tested.
    pub fn payload(&self, what: &str, bytes: &[u8]) -> String {
        match self {
            Self::ShowAll => {
                let start = shortened(&String::from_utf8_lossy(bytes), MAX_SHOWN_PAYLOAD_BYTES);
                format!("({what} of {} bytes, SHA-256 {})\n{start}", bytes.len(), Digest::of(bytes))
            }
            _ => format!("({what}, which is not shown as the call has secret fields)"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn hides_every_line_and_number_inside_a_secret() {
        let discretion = Discretion::hiding([json!({"key": "first-line\n  second-line", "pin": [4711]})].iter());
        assert_eq!(discretion.text("key: |\n    second-line\npin=4711"), "key: |\n    [REDACTED]\npin=[REDACTED]");
        assert!(!discretion.payload("a body", b"4711").contains("4711"));
    }

    #[test]
    fn shows_nothing_beside_more_than_it_can_search_for() {
        assert_eq!(Discretion::hiding([json!("x".repeat(MAX_SECRET_BYTES + 1))].iter()).text("harmless"), MASK);
    }
}
