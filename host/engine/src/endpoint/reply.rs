//! A backend's reply as it arrives, without the credentials.

use std::sync::Arc;

use bulkhead_policy::plugin::Plugin;
use reqwest::header;
use serde::{Deserialize, Serialize};

use crate::credentials::{Redactor, Sieve};
use crate::wit::http::Response;
use crate::wit::{Error, ErrorKind};

#[derive(Clone, Serialize, Deserialize)]
pub struct ReplyLimit {
    bytes: u64,
    /// What the user is told when it is passed.
    refusal: String,
}

pub struct Reply {
    incoming: reqwest::Response,
    origin: String,
    redactor: Arc<Redactor>,
    /// Until the body has ended.
    sieve: Option<Sieve>,
    /// What is left of it.
    limit: ReplyLimit,
    /// The request has changed something, or may have.
    is_change: bool,
}

impl ReplyLimit {
    pub fn of(plugin: &Plugin) -> Self {
        let (what, limit) = ("the request was sent, but its reply is too large", plugin.limits.response_kb());
        Self { bytes: limit << 10, refusal: plugin.advisor.over_limit(what, "response_kb", limit) }
    }
}

impl Reply {
    pub(super) fn new(
        incoming: reqwest::Response,
        origin: &str,
        redactor: Arc<Redactor>,
        limit: &ReplyLimit,
        is_change: bool,
    ) -> Result<Self, Error> {
        let sieve = Some(Sieve::default());
        let reply = Self { incoming, origin: origin.into(), redactor, sieve, limit: limit.clone(), is_change };
        if reply.incoming.headers().get_all(header::CONTENT_ENCODING).iter().any(|encoding| encoding != "identity") {
            let message = "the reply is compressed, unasked, so it cannot be searched for credentials";
            return Err(reply.after_answer(Error::new(ErrorKind::Failed, message)));
        }
        match reply.incoming.content_length().is_some_and(|length| length > limit.bytes) {
            true => Err(reply.too_large()),
            false => Ok(reply),
        }
    }

    pub fn status(&self) -> u16 {
        self.incoming.status().as_u16()
    }

    /// A cookie that the backend sets is a credential too.
    pub fn headers(&self) -> Vec<(String, String)> {
        let headers = self.incoming.headers().iter().filter(|(name, _)| **name != header::SET_COOKIE);
        headers.map(|(name, value)| (self.redactor.text(name), self.redactor.text(value))).collect()
    }

    /// The next part of the body, which may be empty.
    pub async fn part(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let Some(mut sieve) = self.sieve.take() else { return Ok(None) };
        let chunk = self.incoming.chunk().await;
        let chunk = chunk.map_err(|error| self.after_answer(explain(error, &self.origin, &self.redactor)))?;
        let Some(chunk) = chunk else { return Ok(Some(sieve.finish(&self.redactor))) };
        self.limit.bytes = self.limit.bytes.checked_sub(chunk.len() as u64).ok_or_else(|| self.too_large())?;
        let clean = sieve.pass(&self.redactor, &chunk);
        self.sieve = Some(sieve);
        Ok(Some(clean))
    }

    pub(super) async fn whole(mut self, reserve: impl Fn(usize) -> Result<(), Error>) -> Result<Response, Error> {
        let mut body = Vec::new();
        while let Some(part) = self.part().await? {
            // The buffer doubles as it grows.
            reserve(2 * part.len()).map_err(|error| self.after_answer(error))?;
            body.extend(part);
        }
        Ok(Response { status: self.status(), headers: self.headers(), body })
    }

    fn too_large(&self) -> Error {
        self.after_answer(Error::new(ErrorKind::LimitExceeded, &self.limit.refusal))
    }

    fn after_answer(&self, mut error: Error) -> Error {
        error.message.extend(self.is_change.then(|| format!(". The backend had answered it with {}", self.status())));
        error
    }
}

pub(super) fn explain(error: reqwest::Error, origin: &str, redactor: &Redactor) -> Error {
    let (kind, what) = match (error.is_connect(), error.is_timeout()) {
        (true, _) => (ErrorKind::Unreachable, "cannot connect to"),
        (_, true) => (ErrorKind::Timeout, "no complete reply came in time from"),
        _ => (ErrorKind::Failed, "the connection broke to"),
    };
    let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
    // Windows and macOS judge a certificate themselves, and have their own words for it.
    let is_untrusted =
        cause.contains("UnknownIssuer") || cfg!(not(target_os = "linux")) && cause.contains("certificate: Other");
    let advice = if is_untrusted { "; name a private authority in `ca_file`" } else { "" };
    Error::new(kind, format!("{what} {origin}: {}{advice}", redactor.text(cause)))
}
