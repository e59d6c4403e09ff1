//! How a call fails, and papio's two ways of saying that it did.

use bulkhead_sdk::{Error, ErrorKind, Failure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const DAEMON_UNREACHABLE: &str = "daemon_unreachable";

/// What an older papio can put in front of a message.
const DAEMON_CODES: [&str; 8] = [
    "invalid_argument",
    "not_found",
    "conflict",
    "precondition_failed",
    "unavailable",
    "internal",
    "unknown_method",
    "result_too_large",
];

pub enum Fault {
    /// Ours or the host's.
    Refused(Error),
    Papio(Box<Failed>),
}

#[derive(Serialize)]
pub struct Failed {
    pub error: Complaint,
    /// Some commands print a result and fail too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Complaint {
    pub code: String,
    pub message: String,
    #[serde(rename(deserialize = "class"), skip_serializing_if = "Option::is_none")]
    pub error_class: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    http_status: Option<u16>,
}

impl Complaint {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), ..Self::default() }
    }

    /// Notices may come first, so the last complaint counts.
    pub fn find(stderr: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Line {
            error: Complaint,
        }

        let structured = stderr.lines().rev().find_map(|line| serde_json::from_str::<Line>(line).ok());
        let worded = || stderr.rsplit_once("\npapio: ").map(|(_, last)| last).or(stderr.strip_prefix("papio: "));
        structured.map(|line| line.error).or_else(|| worded().map(|text| Self::from_words(text.trim())))
    }

    /// `code: message [class: hint]`, in which all but the message is optional.
    fn from_words(text: &str) -> Self {
        let Some((code, rest)) = text.split_once(": ").filter(|(code, _)| DAEMON_CODES.contains(code)) else {
            return Self::new("error", text);
        };
        let is_class = |word: &str| {
            !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase() || b"_0123456789".contains(&byte))
        };
        let detailed = rest.strip_suffix(']').and_then(|open| {
            open.match_indices(" [").find_map(|(start, _)| {
                let detail = &open[start + 2..];
                let (class, hint) = detail.split_once(": ").map_or((detail, None), |(class, hint)| (class, Some(hint)));
                is_class(class).then(|| Self {
                    error_class: Some(class.into()),
                    hint: hint.map(Into::into),
                    ..Self::new(code, &open[..start])
                })
            })
        });
        detailed.unwrap_or_else(|| Self::new(code, rest))
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(error) => error.into(),
            Fault::Papio(failed) => Self::json(&failed),
        }
    }
}

/// For resources and checks, which have only a message to fail with.
impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(error) => error,
            Fault::Papio(failed) => {
                let Complaint { code, message, hint, .. } = failed.error;
                let kind = if code == DAEMON_UNREACHABLE { ErrorKind::Unreachable } else { ErrorKind::Failed };
                Self::new(kind, hint.map_or_else(|| message.clone(), |hint| format!("{message} ({hint})")))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Complaint;

    #[test]
    fn reads_both_ways_of_failing() {
        let cases = [
            ("papio: not_found: no such job\n", json!({"code": "not_found", "message": "no such job"})),
            (
                "papio: updates available: 2\npapio: internal: failed [a b] [zotero_4xx: see [this]]\n",
                json!({"code": "internal", "message": "failed [a b]", "error_class": "zotero_4xx", "hint": "see [this]"}),
            ),
            ("papio: line 2: bad\nmore\n", json!({"code": "error", "message": "line 2: bad\nmore"})),
            (
                "papio: a notice\n{\"error\":{\"code\":\"conflict\",\"message\":\"m\",\"class\":\"c\",\"http_status\":409}}\n",
                json!({"code": "conflict", "message": "m", "error_class": "c", "http_status": 409}),
            ),
            ("panic: boom\n", json!(null)),
        ];
        for (stderr, expected) in cases {
            assert_eq!(json!(Complaint::find(stderr)), expected);
        }
    }
}
