//! A backend's reply as it arrives, without the credentials.

use std::sync::Arc;

use bulkhead_policy::plugin::Plugin;
use futures_util::TryStreamExt;
use reqwest::header::{self, HeaderMap};
use reqwest::{StatusCode, Url};
use serde::{Deserialize, Serialize};

use super::unpacking::{self, Chunks};
use crate::audit::{Touch, Witness};
use crate::credentials::{Redactor, Sieve};
use crate::http_client;
use crate::wit::http::Response;
use crate::wit::{Error, ErrorKind};

/// Tells a plugin how many secrets were replaced in a reply.
const REDACTED_HEADER: &str = "bulkhead-redacted";

#[derive(Clone, Serialize, Deserialize)]
pub struct ReplyLimit {
    /// Once it has been unpacked.
    bytes: u64,
    /// What the user is told when it is passed.
    refusal: String,
}

pub struct Reply {
    status: StatusCode,
    headers: HeaderMap,
    body: Chunks,
    origin: String,
    redactor: Arc<Redactor>,
    sieve: Sieve,
    has_ended: bool,
    /// What is left of it.
    limit: ReplyLimit,
    request: Touch,
    is_repeatable: bool,
}

impl ReplyLimit {
    pub fn of(plugin: &Plugin) -> Self {
        let (what, limit) = ("the request was sent, but its reply is too large", plugin.limits.response_kb());
        Self { bytes: limit << 10, refusal: plugin.advisor.over_limit(what, "response_kb", limit) }
    }

    pub fn of_download(plugin: &Plugin, written_bytes: u64) -> Self {
        let (what, limit) = ("the download is too large, so nothing was saved", plugin.limits.written_mb());
        let refusal = plugin.advisor.over_limit(what, "written_mb", limit);
        Self { bytes: (limit << 20).saturating_sub(written_bytes), refusal }
    }
}

impl Reply {
    pub(super) fn new(
        incoming: reqwest::Response,
        origin: &str,
        redactor: Arc<Redactor>,
        limit: &ReplyLimit,
        request: Touch,
        is_repeatable: bool,
    ) -> Result<Self, Error> {
        let (status, mut headers, length) = (incoming.status(), incoming.headers().clone(), incoming.content_length());
        // The reply to a HEAD names an encoding too.
        let encodings = if length == Some(0) { Vec::new() } else { unpacking::encodings(&incoming) };
        if !encodings.is_empty() {
            headers.remove(header::CONTENT_ENCODING);
            headers.remove(header::CONTENT_LENGTH);
        }
        let Some(body) = unpacking::unpacked(incoming, &encodings) else {
            let message = format!(
                "the reply is compressed in a way that cannot be searched for credentials; Bulkhead unpacks {}",
                unpacking::ACCEPTED
            );
            return Err(after_answer(Error::new(ErrorKind::Failed, message), &request, status));
        };
        let (origin, sieve, limit) = (origin.into(), Sieve::default(), limit.clone());
        let reply =
            Self { status, headers, body, origin, redactor, sieve, has_ended: false, limit, request, is_repeatable };
        match length.is_some_and(|length| length > reply.limit.bytes) {
            true => Err(reply.too_large()),
            false => Ok(reply),
        }
    }

    pub fn status(&self) -> u16 {
        self.status.as_u16()
    }

    pub fn is_success(&self) -> bool {
        self.status.is_success()
    }

    pub fn is_rejection(&self) -> bool {
        self.status == StatusCode::UNAUTHORIZED
    }

    /// Whether the request may be sent again, if there are newer credentials.
    pub fn invites_repeat(&self) -> bool {
        self.is_rejection() && self.is_repeatable
    }

    /// Where a redirect leads, less any parameter that echoes a credential. One in another part leads nowhere.
    pub fn location(&self, asked: &Url) -> Option<Url> {
        let mut url = asked.join(self.headers.get(header::LOCATION)?.to_str().ok()?).ok()?;
        // A signed URL must keep its spelling.
        let pairs = url.query().unwrap_or_default().split('&').filter(|pair| self.redactor.count(pair) == 0);
        let query = pairs.collect::<Vec<_>>().join("&");
        url.set_query(Some(&*query).filter(|query| !query.is_empty()));
        url.set_fragment(None);
        (self.redactor.count(url.path()) == 0).then_some(url)
    }

    pub fn headers(&self) -> Vec<(String, String)> {
        self.passed_headers().map(|(name, value)| (self.redactor.text(name), self.redactor.text(value))).collect()
    }

    /// A cookie that the backend sets is a credential too.
    fn passed_headers(&self) -> impl Iterator<Item = (&header::HeaderName, &header::HeaderValue)> {
        self.headers.iter().filter(|(name, _)| **name != header::SET_COOKIE && **name != REDACTED_HEADER)
    }

    /// The next part of the body, which may be empty.
    pub async fn part(&mut self) -> Result<Option<Vec<u8>>, Error> {
        if self.has_ended {
            return Ok(None);
        }
        let chunk = self.body.try_next().await.map_err(|error| {
            self.after_answer(match error.downcast() {
                Ok(error) => explain(error, &self.origin, &self.redactor),
                Err(error) => Error::new(ErrorKind::Failed, format!("the reply cannot be unpacked: {error}")),
            })
        })?;
        let Some(chunk) = chunk else {
            self.has_ended = true;
            return Ok(Some(self.sieve.finish(&self.redactor)));
        };
        self.limit.bytes = self.limit.bytes.checked_sub(chunk.len() as u64).ok_or_else(|| self.too_large())?;
        Ok(Some(self.sieve.pass(&self.redactor, &chunk)))
    }

    /// Like [`Self::part`], for a body that must be as it was sent.
    pub async fn unaltered_part(&mut self, witness: &Witness) -> Result<Option<Vec<u8>>, Error> {
        let part = self.part().await?;
        if self.sieve.redactions == 0 {
            return Ok(part);
        }
        self.record_redactions(witness);
        Err(self.after_answer(Error::forbidden(
            "the download holds a credential of this endpoint, so it was not saved. If that value is no secret, the \
             admin can grant it under `plain_headers`",
        )))
    }

    /// `reserve` is asked for the memory that it takes.
    pub async fn whole(
        mut self,
        limit: ReplyLimit,
        witness: &Witness,
        reserve: impl Fn(usize) -> Result<(), Error>,
    ) -> Result<Response, Error> {
        self.limit = limit;
        let mut body = Vec::new();
        while let Some(part) = self.part().await? {
            // The buffer doubles as it grows.
            reserve(2 * part.len()).map_err(|error| self.after_answer(error))?;
            body.extend(part);
        }
        Ok(self.into_response(body, witness))
    }

    pub fn into_response(self, body: Vec<u8>, witness: &Witness) -> Response {
        let (mut headers, redactions) = (self.headers(), self.record_redactions(witness));
        headers.extend((redactions > 0).then(|| (REDACTED_HEADER.into(), redactions.to_string())));
        Response { status: self.status(), headers, body }
    }

    /// Gives how many there have been.
    pub fn record_redactions(&self, witness: &Witness) -> usize {
        let in_headers =
            self.passed_headers().map(|(name, value)| self.redactor.count(name) + self.redactor.count(value));
        let redactions = self.sieve.redactions + in_headers.sum::<usize>();
        if redactions > 0 {
            witness.redaction(&self.request.target);
        }
        redactions
    }

    fn too_large(&self) -> Error {
        self.after_answer(Error::new(ErrorKind::LimitExceeded, &self.limit.refusal))
    }

    fn after_answer(&self, error: Error) -> Error {
        after_answer(error, &self.request, self.status)
    }
}

fn after_answer(mut error: Error, request: &Touch, status: StatusCode) -> Error {
    error.message.extend(request.change.then(|| format!(". The backend had answered it with {}", status.as_u16())));
    error
}

pub(super) fn explain(error: reqwest::Error, origin: &str, redactor: &Redactor) -> Error {
    let (kind, what) = match (error.is_connect(), error.is_timeout()) {
        (true, _) => (ErrorKind::Unreachable, "cannot connect to"),
        (_, true) => (ErrorKind::Timeout, "no complete reply came in time from"),
        _ => (ErrorKind::Failed, "the connection broke to"),
    };
    Error::new(kind, format!("{what} {origin}: {}", redactor.text(http_client::cause(error))))
}
