//! The OAuth grants: authorization code with PKCE, device code, client credentials and refresh.

mod exchange;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use oauth2::basic::{BasicClient, BasicTokenResponse};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, DeviceAuthorizationUrl, EndpointNotSet,
    EndpointSet, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken, Scope,
    StandardDeviceAuthorizationResponse, TokenResponse, TokenUrl,
};
use reqwest::Url;
use serde::{Deserialize, Serialize};

use super::discovery::Metadata;
use crate::credentials::Redactor;
use crate::http_client::Way;
use exchange::Exchange;
pub use exchange::Failure;

/// A token is renewed so long before it expires, or halfway if that is later.
const MARGIN: SignedDuration = SignedDuration::from_secs(60);

/// What the admin has confirmed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    pub issuer: String,
    /// It names itself when it sends the browser back, as in RFC 9207.
    pub names_itself: bool,
    pub token_url: Url,
    pub authorization_url: Option<Url>,
    pub device_url: Option<Url>,
    pub revocation_url: Option<Url>,
    pub id: String,
    pub secret: Option<String>,
    /// The provider takes the secret in the body, and not as a Basic login.
    pub posts_secret: bool,
    pub scopes: Vec<String>,
    /// Such as `resource` or `audience`. They go with each request for a token.
    pub parameters: Vec<(String, String)>,
    /// Where the browser comes back. With 0, any will do.
    pub port: u16,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    pub client: Client,
    pub flow: Flow,
    pub tokens: Tokens,
    /// Why the provider gives no more tokens.
    pub ended: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flow {
    Browser,
    Device,
    /// The client acts for itself, and gets each token with its own secret.
    ClientCredentials,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    /// The access token before this one, which may still be valid.
    previous: Option<String>,
    pub obtained: Timestamp,
    pub expires: Option<Timestamp>,
    /// It was got because the API refused the one before.
    pub follows_rejection: bool,
}

/// A login that waits for the browser to come back.
pub struct Authorization {
    pub url: Url,
    pub state: String,
    redirect: RedirectUrl,
    verifier: PkceCodeVerifier,
}

impl Client {
    /// It has no id yet.
    pub fn of(metadata: &Metadata) -> Self {
        let takes = |method: &str| metadata.token_endpoint_auth_methods_supported.iter().any(|own| own == method);
        Self {
            issuer: metadata.issuer.clone(),
            names_itself: metadata.authorization_response_iss_parameter_supported,
            token_url: metadata.token_endpoint.clone(),
            authorization_url: metadata.authorization_endpoint.clone(),
            device_url: metadata.device_authorization_endpoint.clone(),
            revocation_url: metadata.revocation_endpoint.clone(),
            id: String::new(),
            secret: None,
            posts_secret: takes("client_secret_post") && !takes("client_secret_basic"),
            scopes: Vec::new(),
            parameters: Vec::new(),
            port: 0,
        }
    }

    pub fn authorization(&self, redirect: Url) -> Result<Authorization> {
        let place = self.authorization_url.clone().context("it has no login for a browser")?;
        let ((challenge, verifier), redirect) =
            (PkceCodeChallenge::new_random_sha256(), RedirectUrl::from_url(redirect));
        let client = self.library().set_auth_uri(AuthUrl::from_url(place)).set_redirect_uri(redirect.clone());
        let request =
            client.authorize_url(CsrfToken::new_random).add_scopes(self.scopes()).set_pkce_challenge(challenge);
        // OpenID Connect ignores this scope unless the user is asked.
        let consent = self.scopes.iter().any(|scope| scope == "offline_access").then_some(("prompt", "consent"));
        let consent = consent.filter(|_| self.parameters().all(|(name, _)| name != "prompt"));
        let parameters = self.parameters().chain(consent);
        let (url, state) =
            parameters.fold(request, |request, (name, value)| request.add_extra_param(name, value)).url();
        Ok(Authorization { url, state: state.into_secret(), redirect, verifier })
    }

    pub async fn redeem(self, authorization: Authorization, code: String, way: &Way) -> Result<Grant> {
        let (client, asked) = (self.library().set_redirect_uri(authorization.redirect), Timestamp::now());
        let request = client.exchange_code(AuthorizationCode::new(code)).set_pkce_verifier(authorization.verifier);
        let request = self.parameters().fold(request, |request, (name, value)| request.add_extra_param(name, value));
        let reply = request.request_async(&Exchange(way)).await.map_err(Failure::from)?;
        self.grant(&reply, asked, Flow::Browser)
    }

    /// `show` is given the page that the user opens, and the code to type there.
    pub async fn by_device(self, way: &Way, show: impl Fn(&str, &str) -> Result<()>) -> Result<Grant> {
        let place = self.device_url.clone().context("it has no login by device code")?;
        let (client, exchange) =
            (self.library().set_device_authorization_url(DeviceAuthorizationUrl::from_url(place)), Exchange(way));
        let request = client.exchange_device_code().add_scopes(self.scopes());
        let request = self.parameters().fold(request, |request, (name, value)| request.add_extra_param(name, value));
        let device: StandardDeviceAuthorizationResponse =
            request.request_async(&exchange).await.map_err(Failure::from)?;
        show(device.verification_uri(), device.user_code().secret())?;
        let request = client.exchange_device_access_token(&device);
        let request = self.parameters().fold(request, |request, (name, value)| request.add_extra_param(name, value));
        let reply = request.request_async(&exchange, tokio::time::sleep, None).await.map_err(Failure::from)?;
        self.grant(&reply, Timestamp::now(), Flow::Device)
    }

    pub async fn by_own_secret(self, way: &Way) -> Result<Grant> {
        let asked = Timestamp::now();
        let reply = self.own_token(way).await?;
        self.grant(&reply, asked, Flow::ClientCredentials)
    }

    async fn own_token(&self, way: &Way) -> Result<BasicTokenResponse, Failure> {
        let client = self.library();
        let request = client.exchange_client_credentials().add_scopes(self.scopes());
        let request = self.parameters().fold(request, |request, (name, value)| request.add_extra_param(name, value));
        Ok(request.request_async(&Exchange(way)).await?)
    }

    async fn refreshed(&self, token: &str, way: &Way) -> Result<BasicTokenResponse, Failure> {
        let (client, token) = (self.library(), RefreshToken::new(token.into()));
        let request = client.exchange_refresh_token(&token);
        let request = self.parameters().fold(request, |request, (name, value)| request.add_extra_param(name, value));
        Ok(request.request_async(&Exchange(way)).await?)
    }

    fn grant(self, reply: &BasicTokenResponse, asked: Timestamp, flow: Flow) -> Result<Grant> {
        let kind = reply.token_type().as_ref();
        ensure!(kind.eq_ignore_ascii_case("bearer"), "it gave a token of the type {kind}; Bulkhead sends only Bearer");
        Ok(Grant { client: self, flow, tokens: Tokens::new(reply, asked, None), ended: None })
    }

    fn library(&self) -> BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet> {
        let client = BasicClient::new(ClientId::new(self.id.clone()))
            .set_token_uri(TokenUrl::from_url(self.token_url.clone()))
            .set_auth_type(if self.posts_secret { AuthType::RequestBody } else { AuthType::BasicAuth });
        self.secret.iter().fold(client, |client, secret| client.set_client_secret(ClientSecret::new(secret.clone())))
    }

    fn scopes(&self) -> impl Iterator<Item = Scope> {
        self.scopes.iter().cloned().map(Scope::new)
    }

    fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        self.parameters.iter().map(|(name, value)| (&**name, &**value))
    }
}

impl Grant {
    pub fn can_be_renewed(&self) -> bool {
        self.flow == Flow::ClientCredentials || self.tokens.refresh.is_some()
    }

    pub(super) async fn renew(&mut self, way: &Way) -> Result<(), Failure> {
        let asked = Timestamp::now();
        let reply = match &self.tokens.refresh {
            _ if self.flow == Flow::ClientCredentials => self.client.own_token(way).await,
            Some(token) => self.client.refreshed(token, way).await,
            None => Err(Failure::Ended("its token has expired, and the provider gave none to renew it with".into())),
        };
        // A provider may quote what it was sent, and a plugin reads this.
        let reply = reply.map_err(|failure| failure.redacted(&Redactor::new(self.secrets())))?;
        self.tokens = Tokens::new(&reply, asked, Some(&self.tokens));
        Ok(())
    }

    /// Says whether the provider has a way to take the tokens back.
    pub async fn revoke(&self, way: &Way) -> Result<bool> {
        let Some(place) = &self.client.revocation_url else { return Ok(false) };
        for token in self.tokens.refresh.iter().chain([&self.tokens.access]) {
            Exchange(way).revoke(place, &self.client, token).await?;
        }
        Ok(true)
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = &String> {
        let Tokens { access, refresh, previous, .. } = &self.tokens;
        [access].into_iter().chain(refresh).chain(previous).chain(&self.client.secret)
    }
}

impl Tokens {
    /// The lifetime counts from the request, so that a slow reply cannot make it seem longer.
    fn new(reply: &BasicTokenResponse, asked: Timestamp, earlier: Option<&Self>) -> Self {
        let refresh = reply.refresh_token().map(|token| token.secret().clone());
        let lifetime = reply.expires_in().filter(|lifetime| *lifetime != Duration::ZERO);
        Self {
            access: reply.access_token().secret().clone(),
            refresh: refresh.or_else(|| earlier?.refresh.clone()),
            previous: earlier.map(|earlier| earlier.access.clone()),
            obtained: asked,
            expires: lifetime.and_then(|lifetime| asked.checked_add(lifetime).ok()),
            follows_rejection: false,
        }
    }

    pub(crate) fn is_due(&self) -> bool {
        let is_near =
            |end: Timestamp| end.duration_since(Timestamp::now()) <= MARGIN.min(end.duration_since(self.obtained) / 2);
        self.expires.is_some_and(is_near)
    }

    pub(super) fn has_expired(&self) -> bool {
        self.expires.is_some_and(|end| end <= Timestamp::now())
    }
}

/// Registers Bulkhead as a client without a secret, as in RFC 7591, and gives its id and any secret all the same.
pub async fn register(place: &Url, redirect: Option<&Url>, way: &Way) -> Result<(String, Option<String>)> {
    Exchange(way).register(place, redirect).await
}
