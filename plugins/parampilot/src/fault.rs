//! The `error` of a failed call.

use bulkhead_sdk::{Error, ErrorKind};
use serde::Serialize;
use serde_json::Value;

use crate::size::size;
use crate::{Object, scrub};

pub const MAX_ISSUES: usize = 40;
/// A list of the server's issues leaves room for a checkpoint or a second list in the smallest result budget.
const MAX_ISSUE_BYTES: usize = 24 * 1024;

pub type Result<T> = std::result::Result<T, Fault>;

#[derive(Debug, Serialize)]
pub struct Fault(Box<Details>);

#[derive(Debug, Serialize)]
pub struct Details {
    pub category: Category,
    pub code: String,
    pub retryable: bool,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation_id: Option<&'static str>,
    #[serde(flatten)]
    pub http: Option<HttpDetails>,
}

#[derive(Debug, Serialize)]
pub struct HttpDetails {
    pub status: u16,
    pub issues: Vec<Issue>,
    pub request_id: Option<String>,
    pub retry_after: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    Api,
    Budget,
    Compatibility,
    Input,
    Job,
    Policy,
    Sdk,
    Transport,
    Workflow,
}

/// One thing that is wrong with a request. The path holds keys and indexes.
#[derive(Debug, Clone, Serialize)]
pub struct Issue {
    pub code: String,
    pub message: String,
    pub path: Vec<Value>,
}

impl Issue {
    pub fn new(code: &str, message: impl Into<String>, path: Vec<Value>) -> Self {
        Self { code: code.into(), message: message.into(), path }
    }

    /// Reads a list of the server's, which may be absent.
    pub fn list(issues: &Value) -> Vec<Self> {
        let text = |value: &Value| scrub::text(value.as_str().unwrap_or_default());
        let issues = issues.as_array().into_iter().flatten().take(MAX_ISSUES).map(|issue| Self {
            code: text(&issue["code"]),
            message: text(&issue["message"]),
            path: issue["path"].as_array().into_iter().flatten().map(scrub::value).collect(),
        });
        let mut bytes = 0;
        let fits = |issue: &Self| {
            bytes += size(issue);
            bytes <= MAX_ISSUE_BYTES
        };
        issues.take_while(fits).collect()
    }
}

impl Fault {
    pub fn new(category: Category, code: &str, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            category,
            code: code.into(),
            retryable: false,
            message: message.into(),
            context: None,
            operation_id: None,
            http: None,
        }))
    }

    pub fn input(code: &str, message: impl Into<String>) -> Self {
        Self::new(Category::Input, code, message)
    }

    pub fn over_budget(message: impl Into<String>) -> Self {
        Self::new(Category::Budget, "result_budget_exceeded", message)
    }

    pub fn wrong_shape(operation_id: &'static str, fault: &str) -> Self {
        Self::new(Category::Sdk, "ResponseValidationError", format!("the server's answer {fault}")).during(operation_id)
    }

    /// A check that failed before a write, in the shape of the server's own refusals.
    pub fn invalid_request(code: &str, operation_id: &'static str, issues: Vec<Issue>) -> Self {
        let mut fault = Self::new(Category::Api, code, "the request is not valid, so nothing was written; see issues");
        fault.context = Some(Object::new());
        fault.http = Some(HttpDetails { status: 422, issues, request_id: None, retry_after: None });
        fault.during(operation_id)
    }

    pub fn during(mut self, operation_id: &'static str) -> Self {
        self.operation_id = Some(operation_id);
        self
    }

    pub fn retryable(mut self, retryable: bool) -> Self {
        self.0.retryable = retryable;
        self
    }

    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.context.get_or_insert_default().insert(key.into(), serde_json::json!(value));
        self
    }

    pub fn status(&self) -> Option<u16> {
        self.http.as_ref().map(|http| http.status)
    }
}

impl std::ops::Deref for Fault {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl std::ops::DerefMut for Fault {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let (category, code) = match error.kind {
            ErrorKind::NotGranted => (Category::Policy, "not_granted"),
            ErrorKind::Forbidden => (Category::Policy, "forbidden"),
            ErrorKind::InvalidArgument => (Category::Input, "invalid_argument"),
            ErrorKind::NotFound => (Category::Input, "not_found"),
            ErrorKind::Conflict => (Category::Input, "conflict"),
            ErrorKind::LimitExceeded => (Category::Budget, "limit_exceeded"),
            ErrorKind::Timeout | ErrorKind::Unreachable | ErrorKind::Failed => (Category::Transport, "transport_error"),
        };
        Self::new(category, code, scrub::origin(&error.message)).retryable(category == Category::Transport)
    }
}
