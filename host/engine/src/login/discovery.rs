//! Finds an OAuth provider's URLs from the metadata that it publishes.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bulkhead_policy::kinds::endpoints::is_safe_url;
use bulkhead_policy::text::shortened;
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::http_client::{self, Way};

const MAX_REPLY_BYTES: usize = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);

/// As in RFC 8414 and OpenID Connect Discovery.
#[derive(Clone, Deserialize)]
pub struct Metadata {
    pub issuer: String,
    pub token_endpoint: Url,
    pub authorization_endpoint: Option<Url>,
    pub device_authorization_endpoint: Option<Url>,
    pub revocation_endpoint: Option<Url>,
    pub registration_endpoint: Option<Url>,
    pub jwks_uri: Option<Url>,
    #[serde(default)]
    pub scopes_supported: Vec<String>,
    #[serde(default)]
    pub token_endpoint_auth_methods_supported: Vec<String>,
    #[serde(default)]
    pub authorization_response_iss_parameter_supported: bool,
}

/// As in RFC 9728.
#[derive(Deserialize)]
pub struct ProtectedResource {
    pub resource: Url,
    pub authorization_servers: Vec<Url>,
    #[serde(default)]
    pub scopes_supported: Vec<String>,
}

impl Metadata {
    /// `None` if it publishes none.
    pub async fn of(issuer: &Url, way: &Way) -> Result<Option<Self>> {
        let appended = format!("{}/.well-known/openid-configuration", bare(issuer.as_str())).parse()?;
        let places = [well_known(issuer, "oauth-authorization-server"), well_known(issuer, "openid-configuration")];
        for place in places.iter().chain((issuer.path() != "/").then_some(&appended)) {
            if let Some(metadata) = fetch::<Self>(place, way).await? {
                ensure!(
                    metadata.issuer.parse().is_ok_and(|own: Url| bare(own.as_str()) == bare(issuer.as_str())),
                    "{place} speaks for another issuer, {}. If that is the right one, name it as the issuer",
                    shortened(&metadata.issuer, 200)
                );
                return metadata.check().map(|()| Some(metadata));
            }
        }
        Ok(None)
    }

    /// For a provider that publishes nothing.
    pub fn stated(token_endpoint: Url, authorization: Option<Url>, device: Option<Url>) -> Result<Self> {
        let metadata = Self {
            issuer: token_endpoint.origin().ascii_serialization(),
            token_endpoint,
            authorization_endpoint: authorization,
            device_authorization_endpoint: device,
            revocation_endpoint: None,
            registration_endpoint: None,
            jwks_uri: None,
            scopes_supported: Vec::new(),
            token_endpoint_auth_methods_supported: Vec::new(),
            authorization_response_iss_parameter_supported: false,
        };
        metadata.check().map(|()| metadata)
    }

    fn check(&self) -> Result<()> {
        let others = [
            &self.authorization_endpoint,
            &self.device_authorization_endpoint,
            &self.revocation_endpoint,
            &self.registration_endpoint,
            &self.jwks_uri,
        ];
        others.into_iter().flatten().chain([&self.token_endpoint]).try_for_each(check_url)
    }
}

impl ProtectedResource {
    /// What an API says of itself, if anything.
    pub async fn of(api: &Url, way: &Way) -> Result<Option<Self>> {
        let found = fetch::<Self>(&well_known(api, "oauth-protected-resource"), way).await?;
        Ok(found.filter(|found| bare(found.resource.as_str()) == bare(api.as_str())))
    }
}

/// The name goes between the host and the path.
pub fn well_known(url: &Url, name: &str) -> Url {
    let mut place = url.clone();
    place.set_path(&format!("/.well-known/{name}{}", bare(url.path())));
    place
}

pub fn check_url(url: &Url) -> Result<()> {
    ensure!(is_safe_url(url), "{} must be an HTTPS URL; plain HTTP is only for loopback", shortened(url.as_str(), 200));
    Ok(())
}

/// `None` for anything but such a document, as many servers answer every path with a web page.
pub async fn fetch<T: DeserializeOwned>(url: &Url, way: &Way) -> Result<Option<T>> {
    check_url(url)?;
    let unreachable = |error| anyhow!("cannot read {url}: {}", http_client::cause(error));
    let reply = way.to(url)?.build()?.get(url.clone()).timeout(TIMEOUT).send().await.map_err(unreachable)?;
    if !reply.status().is_success() {
        return Ok(None);
    }
    let body = bounded_body(reply).await.with_context(|| format!("cannot read {url}"))?;
    Ok(serde_json::from_slice(&body).ok())
}

pub(super) async fn bounded_body(mut reply: reqwest::Response) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = reply.chunk().await.map_err(|error| anyhow!(http_client::cause(error)))? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= MAX_REPLY_BYTES, "the reply is larger than {} MiB", MAX_REPLY_BYTES >> 20);
    }
    Ok(body)
}

fn bare(text: &str) -> &str {
    text.trim_end_matches('/')
}
