use std::fmt;

use bulkhead_sdk::{Error, ErrorKind, Failure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// The `error` of a failed call.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fault {
    pub code: Code,
    pub message: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    details: Map<String, Value>,
}

/// The first six are those of Muppy's specification.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    PackageNotFound,
    InvalidYaml,
    PermissionDenied,
    ClusterUnreachable,
    JobNotFound,
    Timeout,

    AmbiguousPackage,
    Conflict,
    EntryNotFound,
    HelmFailed,
    InternalError,
    InvalidArgument,
    JobIdMissing,
    LimitExceeded,
    MuppyFailed,
    NoPartsConfig,
    NotConfigured,
    OperationInProgress,
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Fault {
        Fault { code: self, message: message.into(), details: Map::new() }
    }
}

impl Fault {
    pub fn detail(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.details.insert(key.into(), value.into());
        self
    }

    pub fn details_of(self, other: Self) -> Self {
        Self { details: other.details, ..self }
    }

    pub fn advice(mut self, advice: &str) -> Self {
        self.message = format!("{}\n{advice}", self.message);
        self
    }
}

/// The form that a fault has among a job's `errors`.
impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", json!(self.code).as_str().unwrap_or_default(), self.message)
    }
}

/// Agrees with `refusal.codes` in plugin.toml, which is for the refusals that never reach the plugin.
impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let code = match error.kind {
            ErrorKind::NotGranted | ErrorKind::Forbidden => Code::PermissionDenied,
            ErrorKind::Unreachable => Code::ClusterUnreachable,
            ErrorKind::Timeout => Code::Timeout,
            ErrorKind::InvalidArgument => Code::InvalidArgument,
            ErrorKind::LimitExceeded => Code::LimitExceeded,
            ErrorKind::NotFound => Code::NotConfigured,
            ErrorKind::Conflict => Code::OperationInProgress,
            ErrorKind::Failed => Code::InternalError,
        };
        code.because(error.message)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::json(&json!({ "error": fault }))
    }
}
