//! Removes secrets from what a backend or a program says, before a plugin sees it.

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const MARK: &[u8] = b"[REDACTED]";
/// Anything shorter turns up by chance, inside words and in encoded data.
const DISTINCTIVE_BYTES: usize = 8;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Redactor(AhoCorasick);

impl Redactor {
    pub fn new<S: AsRef<str>>(secrets: impl IntoIterator<Item = S>) -> Self {
        let spellings = secrets.into_iter().flat_map(|secret| spellings(secret.as_ref()));
        let mut search = AhoCorasick::builder();
        // Escapes and hex digits come in either case.
        search.ascii_case_insensitive(true).match_kind(MatchKind::LeftmostLongest);
        search.kind(Some(AhoCorasickKind::ContiguousNFA));
        Self(search.build(spellings.filter(|spelling| !spelling.is_empty())).expect("secrets are bounded in size"))
    }

    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let is_in_word = |index: Option<usize>| {
            index.and_then(|index| bytes.get(index)).is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        };
        let mut clean = Vec::with_capacity(bytes.len());
        self.0.replace_all_with_bytes(bytes, &mut clean, |found, spelling, clean| {
            let is_chance = found.len() < DISTINCTIVE_BYTES
                && (is_in_word(found.start().checked_sub(1)) || is_in_word(Some(found.end())));
            clean.extend_from_slice(if is_chance { spelling } else { MARK });
            true
        });
        clean
    }

    pub fn text(&self, text: impl AsRef<[u8]>) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_ref())).into()
    }
}

/// A secret as it comes back in JSON, a URL, a web page or a dump of the request.
fn spellings(secret: &str) -> Vec<String> {
    let json = serde_json::Value::from(secret).to_string();
    let json = &json[1..json.len() - 1];
    let escaped = |characters: &str, escape: fn(u32) -> String| -> String {
        secret.chars().map(|one| if characters.contains(one) { escape(one.into()) } else { one.into() }).collect()
    };
    let in_url = utf8_percent_encode(secret, RESERVED).to_string();
    let mut spellings = vec![
        secret.into(),
        json.into(),
        json.replace('/', "\\/"),
        escaped("<>&", |code| format!("\\u{code:04x}")),
        escaped("<>&='", |code| format!("\\u{code:04x}")),
        escaped("<>&+'\"", |code| format!("\\u{code:04x}")),
        secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;"),
        in_url.replace("%2F", "/"),
        in_url.replace("%20", "+"),
        in_url,
    ];
    if secret.len() >= DISTINCTIVE_BYTES {
        spellings.push(hex::encode(secret));
        // Inside longer data a secret has one of three alignments, and its edges mix with their neighbours.
        for shift in 0..3 {
            let whole_groups = secret.as_bytes()[shift..].as_chunks::<3>().0.as_flattened();
            let forms = [STANDARD_NO_PAD.encode(whole_groups), URL_SAFE_NO_PAD.encode(whole_groups)];
            spellings.extend(forms);
        }
    }
    spellings
}
