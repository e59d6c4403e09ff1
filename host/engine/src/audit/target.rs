//! What a call reached, as the host saw it.

use std::fmt;
use std::path::Path;

use bulkhead_policy::text::shortened;
use serde::{Deserialize, Serialize};

/// A plugin chooses the names in what it is refused.
const MAX_NAME_BYTES: usize = 64;
const MAX_ADDRESS_BYTES: usize = 300;
const MAX_PATH_BYTES: usize = 4096;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Target {
    File {
        path: String,
        action: Action,
        /// The copy of what was there.
        #[serde(skip_serializing_if = "Option::is_none")]
        undo: Option<String>,
    },
    Request {
        slot: String,
        /// `None` if no declared route matches.
        #[serde(skip_serializing_if = "Option::is_none")]
        route: Option<String>,
        method: String,
        /// Only for a route that declares `log_path`.
        #[serde(skip_serializing_if = "Option::is_none")]
        path: Option<String>,
    },
    Program {
        slot: String,
        shape: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        job: Option<String>,
    },
    Job {
        job: String,
        action: Action,
    },
    /// What a program was refused: a host and port, a name to look up, or a Unix socket.
    Connection {
        to: String,
    },
    /// A login program that was run, or refused, for a program.
    Login {
        slot: String,
        user: String,
    },
    /// A database's statement that was refused.
    Query {
        slot: String,
        statement: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Read,
    Written,
    Removed,
    Stopped,
}

/// Why something was not simply done.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mishap {
    Refused,
    /// Nothing was sent, run or written.
    Failed,
    /// It was begun, and the host did not see it end.
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// With a reply's status, or a program's exit code.
    Done(Option<i32>),
    Failed,
    Unknown,
}

/// A target in a record, and what became of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Touch {
    #[serde(flatten)]
    pub target: Target,
    /// It changes something, or may.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Mishap>,
    /// A reply's status, or a program's exit code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<i32>,
    /// How many more times it happened just so.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub repeats: u64,
}

/// How many targets a record has no room for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Omitted {
    #[serde(skip_serializing_if = "is_zero")]
    pub reads: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub changes: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub refusals: u64,
}

impl Target {
    pub fn file(path: &Path, action: Action, undo: Option<String>) -> Self {
        Self::File { path: shortened(&path.to_string_lossy(), MAX_PATH_BYTES), action, undo }
    }

    pub fn request(slot: &str, method: &str, route: Option<&str>, path: Option<&str>) -> Self {
        let path = path.map(|path| shortened(path, MAX_PATH_BYTES));
        Self::Request { slot: name(slot), route: route.map(name), method: name(method), path }
    }

    pub fn program(slot: &str, shape: &str, job: Option<String>) -> Self {
        Self::Program { slot: name(slot), shape: name(shape), job }
    }

    pub fn job(job: &str, action: Action) -> Self {
        Self::Job { job: name(job), action }
    }

    pub fn connection(to: &str) -> Self {
        Self::Connection { to: shortened(to, MAX_ADDRESS_BYTES) }
    }

    pub fn login(slot: &str, user: &str) -> Self {
        Self::Login { slot: name(slot), user: shortened(user, MAX_ADDRESS_BYTES) }
    }

    pub fn query(slot: &str, statement: &str) -> Self {
        Self::Query { slot: name(slot), statement: name(statement) }
    }

    /// The route or shape alone. A manifest has only so many of those.
    pub fn declared(&self) -> Option<Self> {
        match self.clone() {
            Self::Request { slot, route, method, .. } => Some(Self::Request { slot, route, method, path: None }),
            Self::Program { slot, shape, .. } => Some(Self::Program { slot, shape, job: None }),
            _ => None,
        }
    }

    pub(super) fn path_bytes(&self) -> usize {
        match self {
            Self::File { path, .. } | Self::Request { path: Some(path), .. } => path.len(),
            _ => 0,
        }
    }
}

impl Touch {
    pub fn new(target: Target, change: bool) -> Self {
        Self { target, change, outcome: None, status: None, repeats: 0 }
    }

    pub fn ended(self, ending: Ending) -> Self {
        match ending {
            Ending::Done(status) => Self { status, ..self },
            Ending::Failed => Self { outcome: Some(Mishap::Failed), ..self },
            Ending::Unknown => Self { outcome: Some(Mishap::Unknown), ..self },
        }
    }
}

impl Mishap {
    pub const UNKNOWN_ADVICE: &str = "its outcome is unknown, so check what was done before you repeat it";
}

impl Omitted {
    pub fn total(self) -> u64 {
        self.reads + self.changes + self.refusals
    }

    pub(super) fn is_none(&self) -> bool {
        self.total() == 0
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let added = |before: &str, text: &Option<String>| text.as_ref().map(|text| format!("{before}{text}"));
        formatter.write_str(&match self {
            Self::File { path, action, undo } => {
                format!("{action} {path}{}", added(" undo ", undo).unwrap_or_default())
            }
            Self::Request { slot, route, method, path } => {
                [Some(format!("{method} {slot}")), added(".", route), added(" ", path)].into_iter().flatten().collect()
            }
            Self::Program { slot, shape, job } => {
                format!("run {slot}.{shape}{}", added(" as ", job).unwrap_or_default())
            }
            Self::Job { job, action } => format!("{action} {job}"),
            Self::Connection { to } => format!("connect to {to}"),
            Self::Login { slot, user } => format!("log in as {user} of {slot}"),
            Self::Query { slot, statement } => format!("query {slot}.{statement}"),
        })
    }
}

impl fmt::Display for Touch {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let outcome = self.outcome.map(|outcome| match outcome {
            Mishap::Refused => "refused".into(),
            Mishap::Failed => "failed".into(),
            Mishap::Unknown => "outcome unknown".into(),
        });
        let times = (self.repeats > 0).then(|| format!("{} times", self.repeats + 1));
        let notes: Vec<_> =
            [self.status.map(|status| status.to_string()), outcome, times].into_iter().flatten().collect();
        match notes.is_empty() {
            true => self.target.fmt(formatter),
            false => write!(formatter, "{} ({})", self.target, notes.join(", ")),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

fn name(text: &str) -> String {
    shortened(text, MAX_NAME_BYTES)
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
