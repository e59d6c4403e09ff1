//! The `error` of a failed call.

use bulkhead_sdk::{Error, ErrorKind};
use serde::Serialize;

/// Why a tool has no report to give. A failed check or a refused change has one, and is not a fault.
#[derive(Debug, Clone, Serialize)]
pub struct Fault {
    pub kind: Kind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Something that the tool needs is missing or busy.
    Unavailable,
    /// The arguments are wrong.
    Validation,
    /// Going on would put the user's work at risk.
    Refusal,
    Exception,
}

impl Kind {
    pub fn because(self, message: impl Into<String>) -> Fault {
        Fault { kind: self, message: message.into() }
    }
}

/// Agrees with `refusal.codes` in the manifest, which words the refusals that never reach the plugin.
impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let kind = match error.kind {
            ErrorKind::NotGranted | ErrorKind::NotFound | ErrorKind::Conflict | ErrorKind::Unreachable => {
                Kind::Unavailable
            }
            ErrorKind::InvalidArgument => Kind::Validation,
            ErrorKind::Forbidden => Kind::Refusal,
            ErrorKind::LimitExceeded | ErrorKind::Timeout | ErrorKind::Failed => Kind::Exception,
        };
        kind.because(error.message)
    }
}
