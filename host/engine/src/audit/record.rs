//! One line of the log.

use std::fmt;

use bulkhead_signing::Digest;
use bulkhead_sys::terminal::harmless_json;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub const FORMAT_VERSION: u32 = 1;
const HASH_KEY: &str = ",\"hash\":\"";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    /// A tool's call
    Call,
    /// A resource was read
    Resource,
    /// A prompt was fetched
    Prompt,
    /// A plugin tested its setup
    Check,
    /// A capability was refused to a plugin during a call
    Refusal,
    /// An approval was signed, declined or redeemed
    Approval,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub time: Timestamp,
    pub event: Event,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<String>,
    /// The tool, prompt or resource as declared. An unknown one is left out, as the caller chose its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// `ok`, `error` for the plugin's own error result, a refusal's code, or what became of an approval.
    pub outcome: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capability: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub microseconds: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approver: Option<String>,
    pub pid: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record<E = Entry> {
    pub format: u32,
    pub sequence: u64,
    #[serde(flatten)]
    pub entry: E,
    /// The hash of the record before it.
    pub previous: String,
    /// The SHA-256 of the line up to this key.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hash: String,
}

impl Event {
    pub const NAMES: [&str; 6] = ["call", "resource", "prompt", "check", "refusal", "approval"];
}

impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Entry {
    pub fn new(event: Event, outcome: &str) -> Self {
        Self {
            time: Timestamp::now(),
            event,
            plugin: None,
            name: None,
            outcome: outcome.into(),
            capability: None,
            microseconds: None,
            client: None,
            request_id: None,
            reference: None,
            approver: None,
            pid: std::process::id(),
        }
    }

    /// Its line, and that line's hash.
    pub(super) fn seal(&self, sequence: u64, previous: &str) -> (String, String) {
        let record =
            Record { format: FORMAT_VERSION, sequence, entry: self, previous: previous.into(), hash: String::new() };
        let json = harmless_json(&serde_json::to_string(&record).expect("a record is plain data"));
        let open = &json[..json.len() - 1];
        let hash = Digest::of(open).to_string();
        (format!("{open}{HASH_KEY}{hash}\"}}\n"), hash)
    }
}

impl Record {
    /// The record on a line, if the line matches its own hash.
    pub(super) fn unseal(line: &[u8]) -> Option<Self> {
        let line = str::from_utf8(line).ok()?.trim_end();
        let (open, hash) = line.strip_suffix("\"}")?.rsplit_once(HASH_KEY)?;
        serde_json::from_str(line).ok().filter(|_| Digest::of(open).to_string() == hash)
    }
}
