//! Requests to the origin that the admin granted. The host adds the credentials.

use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::host::http as host;
pub use crate::host::http::{CredentialKind, File, Part, Request, Response, Saved, send_to};
use crate::{Error, ErrorKind, text};

const MAX_QUOTED_CHARACTERS: usize = 500;

/// A slot in the manifest's `endpoints`.
#[derive(Debug, Clone, Copy)]
pub struct Endpoint(pub &'static str);

impl Endpoint {
    /// Any status is a response. An `Unreachable` error means that nothing was sent.
    pub fn send(self, request: &Request) -> Result<Response, Error> {
        host::send(self.0, request)
    }

    /// The host streams the body from `parts`, so a file may be larger than the plugin's memory.
    pub fn upload(self, request: &Request, parts: &[Part]) -> Result<Response, Error> {
        host::upload(self.0, request, parts)
    }

    /// The host streams a 2xx reply into a new file. Any other reply comes whole, and nothing is saved.
    pub fn download(self, request: &Request, to: &File) -> Result<(Response, Option<Saved>), Error> {
        host::download(self.0, request, to)
    }

    /// Which credentials the host will add.
    pub fn credentials(self) -> Result<Vec<CredentialKind>, Error> {
        host::credentials(self.0)
    }
}

impl File {
    /// `slot` is one of the manifest's `dirs`.
    pub fn new(slot: &str, path: &str) -> Self {
        Self { slot: slot.into(), path: path.into() }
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

    /// Adds to the query, with all encoded that needs it.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        let [name, value] = [name, value].map(|text| utf8_percent_encode(text, NON_ALPHANUMERIC));
        self.target += &format!("{}{name}={value}", if self.target.contains('?') { '&' } else { '?' });
        self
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

    /// Fails for any status but 2xx, so that an error's body is not taken for the answer.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        if !self.is_success() {
            let said = text::shortened(&String::from_utf8_lossy(&self.body), MAX_QUOTED_CHARACTERS);
            let kind = if self.status == 404 { ErrorKind::NotFound } else { ErrorKind::Failed };
            return Err(Error::new(kind, format!("the service answered with {}: {said}", self.status)));
        }
        let unfit = |fault| Error::failed(format!("the service's reply is not JSON of the expected form: {fault}"));
        serde_json::from_slice(&self.body).map_err(unfit)
    }

    /// Whether the host has replaced a credential in it, so that it is not what the service sent.
    pub fn is_redacted(&self) -> bool {
        self.header("bulkhead-redacted").is_some()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(header, _)| header.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}
