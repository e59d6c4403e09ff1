//! How a secret can be spelled. Encodings are applied to the secret. Escapes differ from library to library, so they
//! are taken out of the text instead.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};

/// The encoded middle of anything shorter turns up by chance.
const DISTINCTIVE_BYTES: usize = 8;
const ENTITIES: [(&str, char); 5] = [("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\'')];

/// What the escape at the start of the bytes stands for, and its length.
type Unescape = fn(&[u8]) -> Option<(Vec<u8>, usize)>;

/// A text with one kind of escape undone.
pub struct Reading {
    pub bytes: Vec<u8>,
    /// Where each byte starts in the text, and then the text's end.
    starts: Vec<usize>,
}

pub fn encoded(secret: &str) -> Vec<Vec<u8>> {
    let mut forms = vec![secret.into(), secret.replace('\'', "''"), STANDARD.encode(secret)];
    if secret.len() >= DISTINCTIVE_BYTES {
        forms.push(hex::encode(secret));
        // Inside longer data a secret has one of three alignments, and its edges mix with their neighbours.
        for shift in 0..3 {
            let whole_groups = secret.as_bytes()[shift..].as_chunks::<3>().0.as_flattened();
            forms.extend([STANDARD_NO_PAD.encode(whole_groups), URL_SAFE_NO_PAD.encode(whole_groups)]);
        }
    }
    forms.into_iter().filter(|form| !form.is_empty()).map(String::into_bytes).collect()
}

pub fn readings(text: &str) -> Vec<Reading> {
    let plain = Reading { bytes: text.into(), starts: (0..=text.len()).collect() };
    let mut readings = Vec::from_iter([in_path, in_query, in_html].into_iter().filter_map(|kind| plain.without(kind)));
    // An error may quote a text that is JSON already.
    let unquoted = plain.without(in_quotes);
    readings.extend(unquoted.as_ref().and_then(|once| once.without(in_quotes)));
    readings.extend(unquoted.into_iter().chain([plain]));
    readings
}

impl Reading {
    pub fn source_of(&self, found: Range<usize>) -> Range<usize> {
        self.starts[found.start]..self.starts[found.end]
    }

    /// `None` if there is no such escape.
    fn without(&self, unescape: Unescape) -> Option<Self> {
        let (mut bytes, mut starts, mut at) = (Vec::new(), Vec::new(), 0);
        while let Some(byte) = self.bytes.get(at) {
            let escape = unescape(&self.bytes[at..]);
            let (meant, length) =
                escape.as_ref().map_or((std::slice::from_ref(byte), 1), |(meant, length)| (meant, *length));
            bytes.extend(meant);
            starts.resize(bytes.len(), self.starts[at]);
            at += length;
        }
        starts.push(self.starts[at]);
        (bytes != self.bytes).then_some(Self { bytes, starts })
    }
}

fn in_path(bytes: &[u8]) -> Option<(Vec<u8>, usize)> {
    Some((hex::decode(bytes.strip_prefix(b"%")?.get(..2)?).ok()?, 3))
}

fn in_query(bytes: &[u8]) -> Option<(Vec<u8>, usize)> {
    if bytes[0] == b'+' { Some((vec![b' '], 1)) } else { in_path(bytes) }
}

fn in_html(bytes: &[u8]) -> Option<(Vec<u8>, usize)> {
    let length = bytes.strip_prefix(b"&")?.iter().take(9).position(|byte| *byte == b';')?;
    let meant = match &bytes[1..=length] {
        [b'#', b'x' | b'X', digits @ ..] => char::from_u32(number(digits, 16)?)?,
        [b'#', digits @ ..] => char::from_u32(number(digits, 10)?)?,
        name => ENTITIES.iter().find(|(known, _)| known.as_bytes() == name)?.1,
    };
    Some((meant.to_string().into(), length + 2))
}

/// Those of JSON, YAML and Go.
fn in_quotes(bytes: &[u8]) -> Option<(Vec<u8>, usize)> {
    let code = |digits: Range<usize>| number(bytes.get(digits)?, 16);
    let (meant, length) = match bytes.strip_prefix(b"\\")?.first()? {
        b'n' => ('\n', 2),
        b'r' => ('\r', 2),
        b't' => ('\t', 2),
        b'x' => (char::from_u32(code(2..4)?)?, 4),
        b'U' => (char::from_u32(code(2..10)?)?, 10),
        b'u' => match char::from_u32(code(2..6)?) {
            Some(whole) => (whole, 6),
            None => (char::decode_utf16([code(2..6)? as u16, code(8..12)? as u16]).next()?.ok()?, 12),
        },
        other => (other.is_ascii_punctuation().then_some(char::from(*other))?, 2),
    };
    Some((meant.to_string().into(), length))
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}
