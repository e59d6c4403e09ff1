//! One line of the log.

use std::fmt;
use std::sync::LazyLock;

use bulkhead_policy::text::shortened;
use bulkhead_signing::Digest;
use bulkhead_sys::process;
use bulkhead_sys::terminal::harmless_json;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::target::{Omitted, Touch};

pub const FORMAT_VERSION: u32 = 2;
const MAX_DETAILS: usize = 100;
const MAX_DETAIL_BYTES: usize = 1024;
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
    /// A credential was taken out of a reply
    Redaction,
    /// An approval was signed, declined, redeemed, returned or waived
    Approval,
    /// A call is about to change something
    Change,
    /// A job has ended
    Job,
    /// A program that made requests, logged in or was refused something has ended, and was no job
    Run,
    /// A server has started, or a call with `--grant`
    Start,
    /// The config was edited by hand
    Config,
    Grant,
    Revoke,
    Login,
    Logout,
    Install,
    Remove,
    Trust,
    Approver,
    Undo,
    /// The log does not go on from where it was
    Break,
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
    /// The caller, on a server that lets people in by OAuth.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approver: Option<String>,
    /// Joins the records of one call that changes something or runs a program. `bulkhead undo` takes it too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Touch>,
    #[serde(default, skip_serializing_if = "Omitted::is_none")]
    pub omitted: Omitted,
    /// The keys, flags, gates or names that the event is about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    /// The system user. Format 1 has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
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
    pub const NAMES: [&str; 22] = [
        "call",
        "resource",
        "prompt",
        "check",
        "refusal",
        "redaction",
        "approval",
        "change",
        "job",
        "run",
        "start",
        "config",
        "grant",
        "revoke",
        "login",
        "logout",
        "install",
        "remove",
        "trust",
        "approver",
        "undo",
        "break",
    ];
}

impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Entry {
    pub fn new(event: Event, outcome: &str) -> Self {
        static USER: LazyLock<String> = LazyLock::new(process::user);
        Self {
            time: Timestamp::now(),
            event,
            plugin: None,
            name: None,
            outcome: outcome.into(),
            capability: None,
            microseconds: None,
            client: None,
            person: None,
            request_id: None,
            reference: None,
            approver: None,
            call: None,
            targets: Vec::new(),
            omitted: Omitted::default(),
            details: Vec::new(),
            user: Some(USER.clone()),
            pid: std::process::id(),
        }
    }

    pub fn of_plugin(self, plugin: &str) -> Self {
        Self { plugin: Some(plugin.into()), ..self }
    }

    pub fn with_details(self, details: impl IntoIterator<Item = String>) -> Self {
        let mut all = details.into_iter();
        let mut details: Vec<_> = all.by_ref().take(MAX_DETAILS).map(|one| shortened(&one, MAX_DETAIL_BYTES)).collect();
        details.extend(Some(all.count()).filter(|rest| *rest > 0).map(|rest| format!("and {rest} more")));
        Self { details, ..self }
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
