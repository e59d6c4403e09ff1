//! Keeps credentials and private paths in a server's error text away from the model. The host has
//! already removed our own token; these are other people's.

use std::ops::Range;

use bulkhead_sdk::Redactor;
use bulkhead_sdk::text::start;
use serde_json::Value;

const MAX_CHARACTERS: usize = 1024;

pub fn text(text: &str) -> String {
    Redactor::default().pattern(private_parts).text(start(text, MAX_CHARACTERS))
}

/// The host's errors name the origin, which is the admin's to know and not the model's.
pub fn origin(message: &str) -> String {
    let words = message.split(' ').map(|word| match (word.contains("://"), word.ends_with(':')) {
        (true, true) => "the server:",
        (true, false) => "the server",
        (false, _) => word,
    });
    words.collect::<Vec<_>>().join(" ")
}

/// Scalars keep their type. Anything nested becomes text, which bounds its size.
pub fn value(value: &Value) -> Value {
    match value {
        Value::String(string) => text(string).into(),
        Value::Array(_) | Value::Object(_) => text(&value.to_string()).into(),
        scalar => scalar.clone(),
    }
}

fn private_parts(text: &str) -> Vec<Range<usize>> {
    let lower = text.to_ascii_lowercase();
    let part_at = |start: usize| Some(start..text.len() - after_private_part(&lower[start..])?.len());
    text.char_indices().filter_map(|(start, _)| part_at(start)).collect()
}

/// If `text` starts with a credential or a path, what follows that.
fn after_private_part(text: &str) -> Option<&str> {
    let assigned = || text.strip_prefix("token")?.trim_start().strip_prefix('=');
    let credential = text.strip_prefix("bearer").or_else(assigned).map(str::trim_start);
    let is_windows_path = matches!(text.as_bytes(), [b'a'..=b'z', b':', b'\\', ..]);
    let is_path = is_windows_path || ["/home/", "/root/", "/tmp/"].iter().any(|root| text.starts_with(root));
    let private = credential.filter(|rest| !rest.is_empty()).or(is_path.then_some(text))?;
    Some(private.trim_start_matches(|character: char| !character.is_whitespace()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn removes_credentials_and_paths() {
        let scrubbed = super::text(r"Größe: Bearer abc, url?TOKEN = xyz in /home/ann/x.py or C:\Users\ann ok");
        assert_eq!(scrubbed, "Größe: [REDACTED] url?[REDACTED] in [REDACTED] or [REDACTED] ok");
        assert_eq!(super::text("the token has expired"), "the token has expired");
    }

    #[test]
    fn cuts_long_text_and_keeps_types() {
        assert_eq!(super::text(&"ü".repeat(5000)).chars().count(), 1024);
        assert_eq!([json!(null), json!(0)].map(|value| super::value(&value)), [json!(null), json!(0)]);
    }
}
