//! Makes the HTTP clients: for an endpoint, for the provider of its login, and for the commands that fetch something.

mod trust;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use bulkhead_policy::kinds::endpoints::Binding;
use reqwest::{Certificate, ClientBuilder, Identity, Proxy, Url};
use secrecy::{ExposeSecret, SecretString};

use crate::credentials::Secrets;
use trust::Trusted;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Many servers close an idle connection after five seconds, and a request sent just then is lost.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// How an endpoint's host is reached.
#[derive(Clone)]
pub struct Way {
    origin: Url,
    trusted: Option<Trusted>,
    /// A certificate chain and its key, as PEM.
    identity: Option<SecretString>,
    proxy: Option<Proxy>,
}

/// `ca_file` holds the only certificates to trust. Without it, the system's authorities are.
pub async fn builder(ca_file: Option<&Path>) -> Result<ClientBuilder> {
    Ok(match Trusted::read(ca_file).await? {
        Some(trusted) => plain_builder().tls_backend_preconfigured(trusted.config(None)?),
        None => plain_builder(),
    })
}

fn plain_builder() -> ClientBuilder {
    _ = trust::provider().install_default();
    reqwest::Client::builder()
        .user_agent(concat!("bulkhead/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
}

impl Way {
    pub async fn of(binding: &Binding, secrets: &mut Secrets) -> Result<Self> {
        let trusted = Trusted::read(binding.ca_file.as_deref()).await?;
        let mut way = Self { origin: binding.origin.parse()?, trusted, identity: None, proxy: None };
        if let Some(source) = &binding.credentials.client_certificate {
            let pem = secrets.read(source).await?;
            Identity::from_pem(pem.as_bytes()).ok().with_context(|| {
                format!("{source} must hold a certificate and its unencrypted private key, both as PEM")
            })?;
            way.identity = Some(pem.into());
        }
        if let Some(address) = &binding.proxy {
            let mut proxy = Proxy::all(address)?;
            if let Some(source) = &binding.credentials.proxy_login {
                let login = secrets.read(source).await?;
                let (user, password) =
                    login.split_once(':').with_context(|| format!("{source} must be USER:PASSWORD"))?;
                proxy = proxy.basic_auth(user, password);
            }
            way.proxy = Some(proxy);
        }
        Ok(way)
    }

    /// Straight to `url`, with nothing of an endpoint's.
    pub async fn direct(url: &Url, ca_file: Option<&Path>) -> Result<Self> {
        Ok(Self { origin: url.clone(), trusted: Trusted::read(ca_file).await?, identity: None, proxy: None })
    }

    /// A client that does nothing by itself: no redirect, no retry, and no proxy from the environment. Another host
    /// than the endpoint's gets no client certificate, and may also have its own from the system's authorities.
    pub fn to(&self, url: &Url) -> Result<ClientBuilder> {
        let builder = plain_builder()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .no_proxy()
            .pool_idle_timeout(IDLE_TIMEOUT);
        let (is_own_host, is_plain) = (url.host() == self.origin.host(), url.scheme() == "http");
        // Policy has checked only that the origin's own plain HTTP stays on this machine.
        let proxy = self.proxy.clone().filter(|_| !is_plain || self.origin.scheme() == "http");
        let identity = self.identity.as_ref().filter(|_| is_own_host).map(|pem| pem.expose_secret().as_bytes());
        let builder = match (&self.trusted, identity) {
            // Reading the system's authorities takes longer than a request on loopback.
            _ if is_plain && proxy.is_none() => builder.tls_certs_only([]),
            (Some(trusted), _) if is_own_host => builder.tls_backend_preconfigured(trusted.config(identity)?),
            (Some(Trusted(certificates)), _) => {
                let certificates = certificates.iter().map(|one| Certificate::from_der(one));
                builder.tls_certs_merge(certificates.collect::<Result<Vec<_>, _>>()?)
            }
            (None, Some(identity)) => builder.identity(Identity::from_pem(identity)?),
            (None, None) => builder,
        };
        Ok(proxy.into_iter().fold(builder, ClientBuilder::proxy))
    }
}

/// The root cause, and for a certificate also how to mend it.
pub fn cause(error: reqwest::Error) -> String {
    let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
    // Windows and macOS judge a certificate themselves, and have their own words for it.
    let is_untrusted = ["UnknownIssuer", "CaUsedAsEndEntity", "BadSignature"].iter().any(|words| cause.contains(words))
        || cfg!(not(target_os = "linux")) && cause.contains("certificate: Other");
    let advice = match () {
        () if is_untrusted => "; put its private authority, or its own self-signed certificate, in `ca_file`",
        () if cause.contains("not valid for name") || cause.contains("NotValidForName") => {
            "; use a name that its subjectAltName lists, or make a certificate with \
             `openssl req -x509 -addext subjectAltName=DNS:HOST`"
        }
        () if cause.contains("certificate expired") => "; renew the server's certificate",
        () if cause.contains("UnsupportedCertVersion") => {
            "; make a version 3 certificate, with `openssl req -x509 -addext subjectAltName=DNS:HOST`"
        }
        () => "",
    };
    cause + advice
}
