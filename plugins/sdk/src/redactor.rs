mod spellings;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde_json::Value;

type Pattern = Box<dyn Fn(&str) -> Vec<Range<usize>>>;

/// Hides the secrets that a plugin comes across in a file, an answer or a program's output. The host has already
/// removed the credentials that it holds.
pub struct Redactor {
    marker: &'static str,
    values: BTreeSet<Vec<u8>>,
    search: OnceCell<AhoCorasick>,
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
        Self { marker, values: BTreeSet::new(), search: OnceCell::new(), patterns: Vec::new() }
    }

    /// Hides these texts, also where they overlap. They are found when escaped for a URL, JSON, YAML or HTML, and in
    /// base64 or hex.
    pub fn values(mut self, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.values.extend(values.into_iter().flat_map(|value| spellings::encoded(&value.into())));
        self.search.take();
        self
    }

    /// Hides the byte ranges that `find` returns. It is given the text with the values already hidden.
    pub fn pattern(mut self, find: impl Fn(&str) -> Vec<Range<usize>> + 'static) -> Self {
        self.patterns.push(Box::new(find));
        self
    }

    pub fn text(&self, text: &str) -> String {
        let text = self.hide(text, self.occurrences(text));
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

    fn occurrences(&self, text: &str) -> Vec<Range<usize>> {
        let search = self.search.get_or_init(|| {
            let search = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(&self.values);
            search.expect("the values fit into a plugin's memory")
        });
        let mut found = Vec::new();
        for reading in spellings::readings(text) {
            found.extend(search.find_overlapping_iter(&reading.bytes).map(|hit| reading.source_of(hit.range())));
        }
        found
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
    fn a_value_is_found_however_a_template_spells_it() {
        let redactor = Redactor::with_marker("*").values(["p@ss w+rd/\"<é>'&\\%41😀"]);
        for spelling in [
            "p%40ss+w%2Brd%2F%22%3C%C3%A9%3E%27%26%5C%2541%F0%9F%98%80",
            "p@ss%20w+rd%2f%22%3c%c3%a9%3e%27&%5c%2541%f0%9f%98%80",
            r#"p@ss w+rd\/\"\u003cé\u003e'\u0026\\%41😀"#,
            r#"p@ss w+rd/\"<\u00e9>'&\\%41\ud83d\ude00"#,
            r#"p@ss w+rd/\"<é>'&\\%41\U0001F600"#,
            r#"p@ss w+rd/\\\"<é>'&\\\\%41😀"#,
            r#"p@ss w+rd/"<é>''&\%41😀"#,
            r"p@ss w&#43;rd/&#34;&lt;é&gt;&#x27;&amp;\%41😀",
            "cEBzcyB3K3JkLyI8w6k+JyZcJTQx8J+YgA==",
            "cEBzcyB3K3JkLyI8w6k%2BJyZcJTQx8J%2BYgA%3D%3D",
            "7040737320772b72642f223cc3a93e27265c253431f09f9880",
        ] {
            assert_eq!(redactor.text(&format!("100% ({spelling}) \\")), "100% (*) \\", "{spelling}");
        }
        // As in a Basic header, after `admin:`, `admins:` and `a.admin:`.
        let redactor = Redactor::with_marker("*").values(["hunter2hunter"]);
        let joined =
            redactor.text("YWRtaW46aHVudGVyMmh1bnRlcg== YWRtaW5zOmh1bnRlcjJodW50ZXI= YS5hZG1pbjpodW50ZXIyaHVudGVy");
        assert_eq!(joined, "YWRtaW46* YWRtaW5zOmh1*ZXI= YS5hZG1pbjpo*");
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
