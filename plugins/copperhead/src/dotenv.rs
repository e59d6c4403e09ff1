//! The secrets in the repository's `.env`. copperhead never gets that file, but another may repeat one of them.

use crate::repo::REPO;

const SECRET_SUFFIXES: [&str; 4] = ["_KEY", "_SECRET", "_TOKEN", "_PASSWORD"];
const MIN_SECRET_LENGTH: usize = 8;

pub fn secrets() -> Vec<String> {
    let bytes = REPO.read(".env").unwrap_or_default();
    let entries: Vec<_> = String::from_utf8_lossy(&bytes).split('\n').filter_map(assignment).collect();
    let is_secret = |name: &str| SECRET_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
    let secrets = entries.into_iter().filter(|(name, value)| is_secret(name) && value.len() >= MIN_SECRET_LENGTH);
    secrets.map(|(_, value)| value).collect()
}

/// White space as JavaScript has it, which includes the byte order mark.
fn is_space(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

/// Reads a line as copperhead does: no escapes, no interpolation, and a comment only outside quotes.
fn assignment(line: &str) -> Option<(String, String)> {
    let (left, value) = line.split_once('=')?;
    let mut words = left.split(is_space).filter(|word| !word.is_empty());
    let name = match (words.next()?, words.next(), words.next()) {
        (name, None, _) | ("export", Some(name), None) => name,
        _ => return None,
    };
    let value = value.trim_matches(is_space);
    let quoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    let value = quoted.unwrap_or_else(|| value.split_once(" #").map_or(value, |(value, _)| value.trim_end()));
    let is_name = name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    is_name.then(|| (name.into(), value.into()))
}
