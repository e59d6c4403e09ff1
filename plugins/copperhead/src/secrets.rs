//! Keeps secrets out of results. The host removes the keys that it holds; these are the ones that
//! copperhead's model can come across in the repository and repeat.

use bulkhead_sdk::Redactor;
use regex_lite::Regex;

use crate::dotenv;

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

pub fn redactor() -> Redactor {
    let shapes = Regex::new(KEY_SHAPES).expect("the pattern is valid");
    Redactor::default()
        .values(dotenv::secrets())
        .pattern(move |text| shapes.find_iter(text).map(|key| key.range()).collect())
}

/// At most `limit` bytes of `text`. It is redacted first, because half of a secret would not be recognised.
pub fn shortened(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    let text = redactor().text(text);
    format!("{}… (cut short)", &text[..text.floor_char_boundary(limit)])
}
