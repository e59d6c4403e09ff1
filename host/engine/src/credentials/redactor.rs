//! Removes secrets from what a backend or a program says, before a plugin sees it.

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const MARK: &[u8] = b"[REDACTED]";
/// Anything shorter turns up by chance, inside words and in encoded data.
const DISTINCTIVE_BYTES: usize = 8;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Redactor {
    search: AhoCorasick,
    spellings: Vec<String>,
}

/// Redacts a stream. It holds back only an end that could be the start of a secret.
#[derive(Default)]
pub struct Sieve {
    held: Vec<u8>,
    /// The last byte that was passed on.
    before: Option<u8>,
    /// How many secrets it has replaced.
    pub redactions: usize,
}

impl Sieve {
    pub fn pass(&mut self, redactor: &Redactor, chunk: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(chunk);
        let (clean, taken) = redactor.settled(self.before, &self.held, false, &mut self.redactions);
        self.before = self.held.drain(..taken).next_back().or(self.before);
        clean
    }

    /// The stream has ended, and was whole.
    pub fn finish(&mut self, redactor: &Redactor) -> Vec<u8> {
        redactor.settled(self.before, &std::mem::take(&mut self.held), true, &mut self.redactions).0
    }
}

impl Redactor {
    pub fn new<S: AsRef<str>>(secrets: impl IntoIterator<Item = S>) -> Self {
        let spellings = secrets.into_iter().flat_map(|secret| spellings(secret.as_ref()));
        let spellings: Vec<_> = spellings.filter(|spelling| !spelling.is_empty()).collect();
        let mut search = AhoCorasick::builder();
        // Escapes and hex digits come in either case.
        search.ascii_case_insensitive(true).match_kind(MatchKind::LeftmostLongest);
        search.kind(Some(AhoCorasickKind::ContiguousNFA));
        Self { search: search.build(&spellings).expect("secrets are bounded in size"), spellings }
    }

    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        self.settled(None, bytes, true, &mut 0).0
    }

    pub fn count(&self, bytes: impl AsRef<[u8]>) -> usize {
        let mut redactions = 0;
        self.settled(None, bytes.as_ref(), true, &mut redactions);
        redactions
    }

    /// As much of `bytes` as no later byte can change, redacted, and how many bytes that took.
    fn settled(&self, before: Option<u8>, bytes: &[u8], is_all: bool, redactions: &mut usize) -> (Vec<u8>, usize) {
        let is_in_word = |byte: Option<u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let open_from = |start| if is_all { bytes.len() } else { self.open_end(bytes, start) };
        let (mut clean, mut taken, mut open) = (Vec::with_capacity(bytes.len()), 0, open_from(0));
        for found in self.search.find_iter(bytes) {
            if found.start() >= open {
                break;
            }
            let before = found.start().checked_sub(1).map(|index| bytes[index]).or(before);
            let is_chance =
                found.len() < DISTINCTIVE_BYTES && (is_in_word(before) || is_in_word(bytes.get(found.end()).copied()));
            clean.extend_from_slice(&bytes[taken..found.start()]);
            clean.extend_from_slice(if is_chance { &bytes[found.range()] } else { MARK });
            *redactions += usize::from(!is_chance);
            taken = found.end();
            if taken > open {
                open = open_from(taken);
            }
        }
        clean.extend_from_slice(&bytes[taken..open]);
        (clean, open)
    }

    /// Where the longest end after `start` begins that a spelling starts with.
    fn open_end(&self, bytes: &[u8], start: usize) -> usize {
        let beginnings = self.spellings.iter().filter_map(|spelling| {
            let mut candidates = bytes.len().saturating_sub(spelling.len()).max(start)..bytes.len();
            candidates.find(|index| bytes[*index..].eq_ignore_ascii_case(&spelling.as_bytes()[..bytes.len() - index]))
        });
        beginnings.min().unwrap_or(bytes.len())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_is_redacted_like_the_whole_however_it_is_cut() {
        let redactor = Redactor::new(["sk-abab/secret", "abab", "ab"]);
        let text = b"ab sk-abab/secret sk-abab%2Fsecret xab abab ababab sk-ab sk-sk-abab/secretab ab";
        for (first, length) in (0..text.len()).flat_map(|first| (1..8).map(move |length| (first, length))) {
            let mut sieve = Sieve::default();
            let chunks = [&text[..first]].into_iter().chain(text[first..].chunks(length));
            let passed: Vec<u8> = chunks.flat_map(|chunk| sieve.pass(&redactor, chunk)).collect();
            assert_eq!([passed, sieve.finish(&redactor)].concat(), redactor.bytes(text), "{first} {length}");
            assert_eq!(sieve.redactions, redactor.count(text));
        }
    }

    #[test]
    fn only_what_could_start_a_secret_waits() {
        let (redactor, mut sieve) = (Redactor::new(["sk-0123456789"]), Sieve::default());
        assert_eq!(sieve.pass(&redactor, b"data: {}\n\n"), b"data: {}\n\n");
        assert_eq!(sieve.pass(&redactor, b"key sk-01"), b"key ");
        assert_eq!(sieve.pass(&redactor, b"!\n"), b"sk-01!\n");
    }
}
