//! Talks to one endpoint: adds its credentials to each request, and takes them out of each reply.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bulkhead_policy::kinds::endpoints::Binding;
use bulkhead_policy::secrets::SecretSource;
use bulkhead_signing::Digest;
use bulkhead_sys::files::Stamp;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, ClientBuilder, Identity, Proxy, StatusCode};
use secrecy::{ExposeSecret, SecretString};

use super::reply::{Reply, ReplyLimit, explain};
use super::request::Checked;
use crate::audit::{Ending, Mishap, Touch, Witness};
use crate::credentials::{self, Redactor};
use crate::wit::http::Response;
use crate::wit::{Error, ErrorKind};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Many servers close an idle connection after five seconds, and a request sent just then is lost.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// One reading of the credentials, and the connections that use it.
pub struct Session {
    pub(crate) binding: Binding,
    /// Of the origin and the values of the credentials, but for those that a command mints.
    pub(crate) fingerprint: Digest,
    pub(crate) redactor: Arc<Redactor>,
    http: reqwest::Client,
    files: Vec<Option<Stamp>>,
    was_rejected: AtomicBool,
}

/// The files that a session is made from.
fn files(binding: &Binding) -> impl Iterator<Item = &Path> {
    binding.credentials.files().chain(binding.ca_file.as_deref())
}

impl Session {
    pub async fn open(binding: &Binding) -> Result<Self, Error> {
        let explain = |fault| Error::new(ErrorKind::NotGranted, format!("{}: {fault:#}", binding.origin));
        Self::read_credentials(binding).await.map_err(explain)
    }

    pub(crate) fn is_current(&self) -> bool {
        files(&self.binding).map(Stamp::of).eq(self.files.iter().cloned()) && !self.was_rejected.load(Ordering::Relaxed)
    }

    async fn read_credentials(binding: &Binding) -> Result<Self> {
        let files = files(binding).map(Stamp::of).collect();
        let mut secrets = Secrets::default();
        let mut builder = transport(binding).await?.default_headers(secrets.headers(binding).await?);
        if let Some(source) = &binding.credentials.client_certificate {
            let identity = Identity::from_pem(secrets.read(source).await?.as_bytes()).ok();
            builder = builder.identity(identity.with_context(|| {
                format!("{source} must hold a certificate and its unencrypted private key, both as PEM")
            })?);
        }
        if let Some(address) = &binding.proxy {
            let mut proxy = Proxy::all(address)?;
            if let Some(source) = &binding.credentials.proxy_login {
                let login = secrets.read(source).await?;
                let (user, password) =
                    login.split_once(':').with_context(|| format!("{source} must be USER:PASSWORD"))?;
                proxy = proxy.basic_auth(user, password);
            }
            builder = builder.proxy(proxy);
        }
        let secrets = secrets.0.iter().map(|(secret, is_minted)| (secret.expose_secret(), *is_minted));
        let fixed: Vec<_> = secrets.clone().filter_map(|(secret, is_minted)| (!is_minted).then_some(secret)).collect();
        Ok(Self {
            http: builder.build()?,
            fingerprint: Digest::of(serde_json::to_vec(&(&binding.origin, fixed))?),
            redactor: Redactor::new(secrets.flat_map(|(secret, _)| telling_parts(secret))).into(),
            binding: binding.clone(),
            files,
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

    /// One request and its whole reply. `reserve` is asked for the memory that the reply takes.
    pub(crate) async fn exchange(
        &self,
        request: &Checked,
        (witness, touch): (&Witness, Touch),
        timeout: Duration,
        limit: &ReplyLimit,
        reserve: impl Fn(usize) -> Result<(), Error>,
    ) -> Result<Response, Error> {
        self.send(request, (witness, touch), timeout, limit).await?.whole(reserve).await
    }

    /// Returns once the reply's head has come. No redirect is followed.
    pub(crate) async fn send(
        &self,
        request: &Checked,
        (witness, touch): (&Witness, Touch),
        timeout: Duration,
        limit: &ReplyLimit,
    ) -> Result<Reply, Error> {
        let mut outgoing = reqwest::Request::new(request.method.clone(), request.url.clone());
        *outgoing.headers_mut() = request.headers.clone();
        *outgoing.body_mut() = request.body.clone().map(Into::into);
        *outgoing.timeout_mut() = Some(timeout);
        let (is_change, deed) = (touch.change, witness.begin(vec![touch])?);
        match self.http.execute(outgoing).await.map_err(|error| self.explain(error)) {
            Ok(reply) => {
                witness.end(deed, Ending::Done(Some(reply.status().as_u16().into())));
                self.was_rejected.fetch_or(reply.status() == StatusCode::UNAUTHORIZED, Ordering::Relaxed);
                Reply::new(reply, &self.binding.origin, self.redactor.clone(), limit, is_change)
            }
            Err(mut error) => {
                let was_sent = error.kind != ErrorKind::Unreachable;
                witness.end(deed, if was_sent { Ending::Unknown } else { Ending::Failed });
                error.message.extend(
                    (was_sent && is_change).then(|| format!(". The request was sent, and {}", Mishap::UNKNOWN_ADVICE)),
                );
                Err(error)
            }
        }
    }

    fn explain(&self, error: reqwest::Error) -> Error {
        explain(error, &self.binding.origin, &self.redactor)
    }
}

/// `ca_file` holds the only authorities to trust. Without it, the system's are.
pub async fn client_builder(ca_file: Option<&Path>) -> Result<ClientBuilder> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in a fraction of the time")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder()
        .user_agent(concat!("bulkhead/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT);
    Ok(match ca_file {
        Some(file) => {
            builder.tls_certs_only(authorities(file).await.with_context(|| format!("cannot use {}", file.display()))?)
        }
        None => builder,
    })
}

/// A client that does nothing by itself: no redirect, no retry, and no proxy from the environment.
async fn transport(binding: &Binding) -> Result<ClientBuilder> {
    let builder = client_builder(binding.ca_file.as_deref())
        .await?
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .no_proxy()
        .pool_idle_timeout(IDLE_TIMEOUT);
    // Reading the system's authorities takes longer than a request on loopback.
    let needs_no_tls = binding.origin.starts_with("http:") && binding.proxy.is_none();
    Ok(if needs_no_tls { builder.tls_certs_only([]) } else { builder })
}

async fn authorities(file: &Path) -> Result<Vec<Certificate>> {
    let certificates =
        Certificate::from_pem_bundle(credentials::read_file(file).await?.trim_start_matches('\u{feff}').as_bytes())?;
    ensure!(!certificates.is_empty(), "it holds no certificate in PEM form");
    Ok(certificates)
}

/// Every value that has been read, and whether a command gave it.
#[derive(Default)]
struct Secrets(Vec<(SecretString, bool)>);

impl Secrets {
    async fn read(&mut self, source: &SecretSource) -> Result<&str> {
        let is_minted = matches!(source, SecretSource::Command(_));
        Ok(self.0.push_mut((credentials::read(source).await?, is_minted)).0.expose_secret())
    }

    async fn line(&mut self, source: &SecretSource) -> Result<&str> {
        let secret = self.read(source).await?;
        ensure!(!secret.contains(char::is_control), "the credential from {source} must be one line of text");
        Ok(secret)
    }

    async fn headers(&mut self, binding: &Binding) -> Result<HeaderMap> {
        let credentials = &binding.credentials;
        let mut values = vec![(header::ACCEPT_ENCODING, "identity".to_owned())];
        if let Some(source) = &credentials.bearer {
            values.push((header::AUTHORIZATION, format!("Bearer {}", self.line(source).await?)));
        }
        for (name, source) in &credentials.headers {
            values.push((HeaderName::try_from(name)?, self.line(source).await?.into()));
        }
        let mut cookies = Vec::new();
        for (name, source) in &credentials.cookies {
            cookies.push(format!("{name}={}", self.line(source).await?));
        }
        values.extend((!cookies.is_empty()).then(|| (header::COOKIE, cookies.join("; "))));
        values.into_iter().map(|(name, value)| Ok((name, HeaderValue::try_from(value)?))).collect()
    }
}

/// What gives a secret away: all of it, the value in `Scheme value` or `user:password`, or a line of a PEM key.
fn telling_parts(secret: &str) -> Vec<&str> {
    match secret.split_once("PRIVATE KEY-----") {
        Some((_, key)) => key.lines().map(str::trim).take_while(|line| !line.starts_with("-----END")).collect(),
        None => [secret].into_iter().chain(secret.split_once([' ', ':']).map(|(_, value)| value)).collect(),
    }
}
