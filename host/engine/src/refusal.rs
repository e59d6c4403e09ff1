//! Why a call ended without the plugin's own answer.

use bulkhead_manifest::RefusalShape;
use bulkhead_policy::text::shortened;
use serde_json::Value;

use crate::wit::{Error, ErrorKind};

const MAX_MESSAGE_BYTES: usize = 8192;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: Code,
    pub message: String,
    /// The challenge that a person can approve.
    pub reference: Option<String>,
    /// Where they can. A call that has changed something has none, as only its caller may decide to repeat it.
    pub link: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Code {
    /// One of the kinds that capabilities and plugins report too.
    Kind(ErrorKind),
    PolicyDenied,
    ApprovalInvalid,
    AuditUnavailable,
    Cancelled,
    Overloaded,
    PluginCrashed,
    PluginUnavailable,
}

impl Refusal {
    pub fn new(code: impl Into<Code>, message: impl AsRef<str>) -> Self {
        Self { code: code.into(), message: shortened(message.as_ref(), MAX_MESSAGE_BYTES), reference: None, link: None }
    }

    pub fn cancelled() -> Self {
        Self::new(Code::Cancelled, "the call was cancelled")
    }

    /// For a capability's function to return. The call ends all the same, at its next look at the clock.
    pub(crate) fn into_error(self) -> Error {
        Error::new(if let Code::Kind(kind) = self.code { kind } else { ErrorKind::Failed }, self.message)
    }

    /// The body of the tool's error result, in the plugin's own error shape.
    pub fn body(&self, tool: &str, shape: &RefusalShape) -> Value {
        let (code, category) = self.code.names();
        shape.render(&[
            ("$code", Some(shape.code(code))),
            ("$category", Some(category)),
            ("$message", Some(&self.message)),
            ("$tool", Some(tool)),
            ("$reference", self.reference.as_deref()),
        ])
    }
}

impl Code {
    /// The code and its category.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Kind(ErrorKind::NotGranted) => ("not_granted", "policy"),
            Self::Kind(ErrorKind::Forbidden) => ("forbidden", "policy"),
            Self::Kind(ErrorKind::InvalidArgument) => ("invalid_argument", "input"),
            Self::Kind(ErrorKind::NotFound) => ("not_found", "input"),
            Self::Kind(ErrorKind::Conflict) => ("conflict", "input"),
            Self::Kind(ErrorKind::LimitExceeded) => ("limit_exceeded", "budget"),
            Self::Kind(ErrorKind::Timeout) => ("timeout", "budget"),
            Self::Kind(ErrorKind::Unreachable) => ("unreachable", "transport"),
            Self::Kind(ErrorKind::Failed) => ("failed", "plugin"),
            Self::PolicyDenied => ("policy_denied", "policy"),
            Self::ApprovalInvalid => ("approval_invalid", "policy"),
            Self::AuditUnavailable => ("audit_unavailable", "host"),
            Self::Cancelled => ("cancelled", "host"),
            Self::Overloaded => ("overloaded", "host"),
            Self::PluginCrashed => ("plugin_crashed", "plugin"),
            Self::PluginUnavailable => ("plugin_unavailable", "plugin"),
        }
    }
}

impl From<ErrorKind> for Code {
    fn from(kind: ErrorKind) -> Self {
        Self::Kind(kind)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::new(error.kind, error.message)
    }
}
