//! Talks to one endpoint: adds its credentials to each request, and takes them out of each reply.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use bulkhead_policy::kinds::endpoints::Binding;
use bulkhead_signing::Digest;
use bulkhead_sys::files::Stamp;
use jiff::{SignedDuration, Timestamp};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_LENGTH, HeaderValue};
use reqwest::{Method, StatusCode};

use super::body::Body;
use super::passes::Passes;
use super::reply::{Reply, ReplyLimit, explain};
use super::request::Checked;
use super::{rate, unpacking};
use crate::audit::{Ending, Mishap, Touch, Witness};
use crate::credentials::{Redactor, Secrets};
use crate::http_client::{CONNECT_TIMEOUT, Way};
use crate::login::oauth::Tokens;
use crate::login::{self, Vault};
use crate::wit::{Error, ErrorKind};

/// An API that refuses a brand-new token too has another reason, so the provider is left alone for this long.
const RENEWAL_PAUSE: SignedDuration = SignedDuration::from_secs(30);

/// One reading of the credentials, and the connections that use it.
pub struct Session {
    pub(crate) binding: Binding,
    /// Of the origin, the login, and the values of the credentials that nothing mints.
    pub(crate) fingerprint: Digest,
    pub(crate) redactor: Arc<Redactor>,
    /// Of the values of all credentials.
    digest: Digest,
    http: reqwest::Client,
    query: Vec<(String, String)>,
    tokens: Option<Tokens>,
    files: Vec<(PathBuf, Option<Stamp>)>,
    was_accepted: AtomicBool,
    was_rejected: AtomicBool,
}

impl Session {
    /// `earlier` is the session that this one replaces.
    pub async fn open(binding: &Binding, earlier: Option<&Self>) -> Result<Self, Error> {
        let explain = |fault| Error::new(ErrorKind::NotGranted, format!("{}: {fault:#}", binding.origin));
        let session =
            Self::read_credentials(binding, earlier.and_then(Self::token_to_replace)).await.map_err(explain)?;
        let same = earlier.filter(|earlier| !earlier.has_other_credentials_than(&session));
        Ok(Self { was_accepted: same.is_some_and(|same| same.was_accepted.load(Ordering::Relaxed)).into(), ..session })
    }

    pub(crate) fn is_current(&self) -> bool {
        !self.is_spent() && self.files.iter().all(|(file, stamp)| Stamp::of(file) == *stamp)
    }

    /// The backend has rejected its credentials, or soon will.
    pub(crate) fn is_spent(&self) -> bool {
        self.was_rejected.load(Ordering::Relaxed) || self.tokens.as_ref().is_some_and(Tokens::is_due)
    }

    pub(crate) fn has_other_credentials_than(&self, other: &Self) -> bool {
        self.digest != other.digest
    }

    fn token_to_replace(&self) -> Option<String> {
        let tokens = self.tokens.as_ref().filter(|_| self.was_rejected.load(Ordering::Relaxed))?;
        let is_futile = tokens.follows_rejection
            && !self.was_accepted.load(Ordering::Relaxed)
            && Timestamp::now().duration_since(tokens.obtained) < RENEWAL_PAUSE;
        (!is_futile).then(|| tokens.access.clone())
    }

    async fn read_credentials(binding: &Binding, rejected: Option<String>) -> Result<Self> {
        let (credentials, mut secrets) = (&binding.credentials, Secrets::default());
        let files = credentials.files().chain(binding.ca_file.as_deref()).map(PathBuf::from);
        let files = files.chain(credentials.login.iter().map(|login| Vault::at(&login.folder).file()));
        let files = files.map(|file| (file.clone(), Stamp::of(&file))).collect();
        let way = Way::of(binding, &mut secrets).await?;
        let login = match &credentials.login {
            Some(place) => Some(login::current(place, &way, rejected).await?),
            None => None,
        };
        let Passes { headers, query } = Passes::read(binding, login.as_ref(), &mut secrets).await?;
        let login_id = login.as_ref().map(|login| format!(" {}", login.id)).unwrap_or_default();
        Ok(Self {
            http: way.to(&binding.origin.parse()?)?.default_headers(headers).build()?,
            fingerprint: secrets.fingerprint(&(binding.origin.clone() + &login_id)),
            redactor: secrets.redactor().into(),
            digest: secrets.digest(),
            binding: binding.clone(),
            query,
            tokens: login.and_then(|login| login.tokens().cloned()),
            files,
            was_accepted: false.into(),
            was_rejected: false.into(),
        })
    }

    /// Whether the origin answers at all. Any status will do, and the reply is not read.
    pub async fn knock(&self) -> Result<(), Error> {
        self.http
            .head(&self.binding.origin)
            .timeout(CONNECT_TIMEOUT)
            .send()
            .await
            .map(drop)
            .map_err(|error| self.explain(error))
    }

    /// Returns once the reply's head has come. No redirect is followed.
    pub(crate) async fn send(
        &self,
        request: &Checked,
        (witness, touch): (&Witness, Touch),
        timeout: Duration,
        limit: &ReplyLimit,
    ) -> Result<Reply, Error> {
        let turn = rate::wait_for_turn(&self.binding.restraints, &self.binding.origin).await;
        turn.inspect_err(|error| witness.refusal("http", error, || vec![touch.target.clone()]))?;
        let deed = witness.begin(vec![touch.clone()])?;
        match self.http.execute(self.outgoing(request, timeout)).await.map_err(|error| self.explain(error)) {
            Ok(reply) => {
                witness.end(deed, Ending::Done(Some(reply.status().as_u16().into())));
                let is_rejection = reply.status() == StatusCode::UNAUTHORIZED;
                (if is_rejection { &self.was_rejected } else { &self.was_accepted }).store(true, Ordering::Relaxed);
                // HTTP has these two do the same however often they are sent.
                let is_repeatable = !touch.change || matches!(request.method, Method::PUT | Method::DELETE);
                Reply::new(reply, &self.binding.origin, self.redactor.clone(), limit, touch, is_repeatable)
            }
            Err(mut error) => {
                let was_sent = error.kind != ErrorKind::Unreachable;
                witness.end(deed, if was_sent { Ending::Unknown } else { Ending::Failed });
                error.message.extend(
                    (was_sent && touch.change)
                        .then(|| format!(". The request was sent, and {}", Mishap::UNKNOWN_ADVICE)),
                );
                Err(error)
            }
        }
    }

    fn outgoing(&self, request: &Checked, timeout: Duration) -> reqwest::Request {
        let mut outgoing = reqwest::Request::new(request.method.clone(), request.url.clone());
        if !self.query.is_empty() {
            outgoing.url_mut().query_pairs_mut().extend_pairs(&self.query);
        }
        let headers = outgoing.headers_mut();
        *headers = request.headers.clone();
        headers.extend(request.body.as_ref().map(|body| (CONTENT_LENGTH, body.length().into())));
        let accepted = if request.asks_for_compression { unpacking::ACCEPTED } else { "identity" };
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(accepted));
        *outgoing.body_mut() = request.body.as_ref().map(Body::outgoing);
        *outgoing.timeout_mut() = Some(timeout);
        outgoing
    }

    fn explain(&self, error: reqwest::Error) -> Error {
        explain(error, &self.binding.origin, &self.redactor)
    }
}
