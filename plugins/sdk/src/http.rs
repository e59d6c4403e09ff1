//! Requests to the origin that the admin granted. The host adds the credentials.

use std::time::Duration;

use serde::Serialize;

use crate::Error;
use crate::bindings::bulkhead::plugin::http as host;
pub use crate::bindings::bulkhead::plugin::http::{CredentialKind, Request, Response};

/// A slot in the manifest's `endpoints`.
#[derive(Debug, Clone, Copy)]
pub struct Endpoint(pub &'static str);

impl Endpoint {
    /// Any status is a response. An `Unreachable` error means that nothing was sent.
    pub fn send(self, request: &Request) -> Result<Response, Error> {
        host::send(self.0, request)
    }

    /// Which credentials the host will add.
    pub fn credentials(self) -> Result<Vec<CredentialKind>, Error> {
        host::credentials(self.0)
    }
}

impl Request {
    /// `target` is the percent-encoded path and query.
    pub fn new(method: &str, target: impl Into<String>) -> Self {
        Self {
            method: method.into(),
            target: target.into(),
            headers: Vec::new(),
            body: None,
            timeout_milliseconds: None,
        }
    }

    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        let body = serde_json::to_vec(body).expect("a request's body must serialise to JSON");
        Self { body: Some(body), ..self }.header("Content-Type", "application/json")
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout_milliseconds: Some(crate::call::milliseconds(timeout)), ..self }
    }
}

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(header, _)| header.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}
