//! Measures a frame and finds its ids in one pass and bounded memory. Unlike a parser, it reads past any fault,
//! since many clients put the id last.

use std::borrow::Cow;

use rmcp::ErrorData;
use rmcp::model::ErrorCode;
use serde_json::value::RawValue;

use super::refusal::Refused;

/// serde_json would replace an object that has such a key with the JSON in its string, unmeasured.
pub const RESERVED_PREFIX: &str = "$serde_json::private::";
const MAX_TOKEN_BYTES: usize = 1024;
const MAX_IDS: usize = 1024;

#[derive(Default)]
pub struct Outline {
    pub values: usize,
    pub levels: usize,
    pub is_batch: bool,
    pub has_reserved_key: bool,
    depth: usize,
    place: Place,
    /// The start of the latest string or bare word, as it was written.
    token: Vec<u8>,
    may_be_key: bool,
    is_id_next: bool,
    envelope: Envelope,
    /// Of a batch's finished requests.
    ids: Vec<Box<RawValue>>,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Place {
    #[default]
    BetweenTokens,
    InWord,
    InString,
    AfterBackslash,
}

/// What one message's own keys say.
#[derive(Default)]
struct Envelope {
    id: Option<Box<RawValue>>,
    has_id: bool,
    has_method: bool,
    has_outcome: bool,
}

impl Outline {
    pub fn extend(&mut self, mut bytes: &[u8]) {
        while let Some(&byte) = bytes.first() {
            let mut taken = 1;
            match (self.place, byte) {
                (Place::AfterBackslash, _) => self.keep(&[byte], Place::InString),
                (Place::InString, b'\\') => self.keep(&[byte], Place::AfterBackslash),
                (Place::InString, b'"') => {
                    self.keep(&[byte], Place::InString);
                    self.end_token();
                }
                (Place::InString, _) => {
                    taken = memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len());
                    self.keep(&bytes[..taken], Place::InString);
                }
                (_, b'{' | b'[' | b'}' | b']' | b':' | b',' | b'"' | b' ' | b'\t' | b'\r' | b'\n') => self.mark(byte),
                (Place::InWord, _) => self.keep(&[byte], Place::InWord),
                (Place::BetweenTokens, _) => self.begin_token(byte, Place::InWord),
            }
            bytes = &bytes[taken..];
        }
    }

    pub fn refuse(&self, code: ErrorCode, cause: String) -> Refused {
        let Envelope { has_id, has_method, .. } = self.envelope;
        // One that is cut short or garbled may have had an id.
        let is_notification = has_method && !has_id && self.depth == 0 && self.place == Place::BetweenTokens;
        Refused {
            ids: self.ids.iter().cloned().chain(self.envelope.request_id()).collect(),
            error: ErrorData::new(code, cause, None).into(),
            is_batch: self.is_batch,
            is_oversized: false,
            wants_answer: self.is_batch || !(is_notification || self.envelope.is_response()),
        }
    }

    fn mark(&mut self, byte: u8) {
        if self.place == Place::InWord {
            self.end_token();
        }
        match byte {
            b'"' => return self.begin_token(byte, Place::InString),
            b':' if self.may_be_key => self.end_key(),
            b'{' | b'[' => {
                self.is_batch |= byte == b'[' && self.levels == 0;
                self.values += 1;
                self.depth += 1;
                self.levels = self.levels.max(self.depth);
                self.is_id_next = false;
            }
            b'}' | b']' => {
                if self.is_batch && self.is_in_envelope() {
                    let envelope = std::mem::take(&mut self.envelope);
                    self.ids.extend(envelope.request_id().filter(|_| self.ids.len() < MAX_IDS));
                }
                self.depth = self.depth.saturating_sub(1);
            }
            b',' | b':' => self.is_id_next = false,
            _ => return,
        }
        self.may_be_key = false;
    }

    fn begin_token(&mut self, byte: u8, place: Place) {
        self.values += 1;
        self.token.clear();
        self.keep(&[byte], place);
    }

    fn keep(&mut self, bytes: &[u8], place: Place) {
        self.token.extend_from_slice(&bytes[..bytes.len().min(MAX_TOKEN_BYTES - self.token.len())]);
        self.place = place;
    }

    fn end_token(&mut self) {
        self.may_be_key = self.place == Place::InString;
        self.place = Place::BetweenTokens;
        let is_whole = self.token.len() < MAX_TOKEN_BYTES;
        if std::mem::take(&mut self.is_id_next) && is_whole && matches!(self.token[0], b'"' | b'-' | b'0'..=b'9') {
            self.envelope.id = serde_json::from_slice(&self.token).ok();
        }
    }

    fn end_key(&mut self) {
        self.values -= 1;
        let key = match self.token.contains(&b'\\') {
            true => Cow::Owned(serde_json::from_slice::<String>(&self.token).unwrap_or_default().into_bytes()),
            false => Cow::Borrowed(&self.token[1..self.token.len() - 1]),
        };
        self.has_reserved_key |= key.starts_with(RESERVED_PREFIX.as_bytes());
        if self.is_in_envelope() {
            self.is_id_next = *key == *b"id";
            self.envelope.has_id |= self.is_id_next;
            self.envelope.has_method |= *key == *b"method";
            self.envelope.has_outcome |= matches!(&*key, b"result" | b"error");
        }
    }

    fn is_in_envelope(&self) -> bool {
        self.depth == 1 + usize::from(self.is_batch)
    }
}

impl Envelope {
    fn is_response(&self) -> bool {
        self.has_outcome && !self.has_method
    }

    fn request_id(&self) -> Option<Box<RawValue>> {
        self.id.clone().filter(|_| !self.is_response())
    }
}
