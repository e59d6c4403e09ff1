use std::ops::Range;

use serde_json::Value;

type Pattern = Box<dyn Fn(&str) -> Vec<Range<usize>>>;

/// Hides the secrets that a plugin comes across in a file, an answer or a program's output. The host has already
/// removed the credentials that it holds.
pub struct Redactor {
    marker: &'static str,
    values: Vec<String>,
    patterns: Vec<Pattern>,
}

impl Default for Redactor {
    fn default() -> Self {
        Self::with_marker("[REDACTED]")
    }
}

impl Redactor {
    /// `marker` stands in for each stretch of hidden text.
    pub fn with_marker(marker: &'static str) -> Self {
        Self { marker, values: Vec::new(), patterns: Vec::new() }
    }

    /// Hides these exact texts, also where they overlap.
    pub fn values(mut self, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.values.extend(values.into_iter().map(Into::into).filter(|value| !value.is_empty()));
        self
    }

    /// Hides the byte ranges that `find` returns. It is given the text with the values already hidden.
    pub fn pattern(mut self, find: impl Fn(&str) -> Vec<Range<usize>> + 'static) -> Self {
        self.patterns.push(Box::new(find));
        self
    }

    pub fn text(&self, text: &str) -> String {
        let text = self.hide(text, self.values.iter().flat_map(|value| occurrences(text, value)));
        self.patterns.iter().fold(text, |text, find| self.hide(&text, find(&text)))
    }

    /// Redacts every string in `value`. Keys stay as they are.
    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.json(field)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn hide(&self, text: &str, secrets: impl IntoIterator<Item = Range<usize>>) -> String {
        let mut is_secret = vec![false; text.len()];
        secrets.into_iter().for_each(|secret| is_secret[secret].fill(true));
        let mut shown = String::new();
        for (index, character) in text.char_indices() {
            match is_secret[index] {
                false => shown.push(character),
                true if index == 0 || !is_secret[index - 1] => shown.push_str(self.marker),
                true => {}
            }
        }
        shown
    }
}

/// `match_indices` skips an occurrence that starts inside the one before, so each range runs on to the end of those.
fn occurrences(text: &str, value: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(value).map(move |(start, _)| {
        let within_reach = &text[start..text.floor_char_boundary(start + 2 * value.len() - 1)];
        start..start + within_reach.rfind(value).unwrap_or(0) + value.len()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Redactor;

    #[test]
    fn no_part_of_overlapping_values_shows() {
        let redactor = Redactor::with_marker("*").values(["grün", "ünd", "immergrüne", "abab", ""]);
        assert_eq!(redactor.text("gründ, immergrüne, ababab ü, grau"), "*, *, * ü, grau");
    }

    #[test]
    fn a_pattern_sees_the_text_without_the_values() {
        let digits = |text: &str| text.match_indices(char::is_numeric).map(|(start, _)| start..start + 1).collect();
        let redactor = Redactor::with_marker("*").pattern(digits).values(["key-1"]);
        assert_eq!(redactor.text("key-1 and key-234"), "* and key-*");
    }

    #[test]
    fn json_keeps_its_shape() {
        let mut value = json!({"list": [{"note": "a secret"}, 7, null]});
        Redactor::default().values(["secret"]).json(&mut value);
        assert_eq!(value, json!({"list": [{"note": "a [REDACTED]"}, 7, null]}));
    }
}
