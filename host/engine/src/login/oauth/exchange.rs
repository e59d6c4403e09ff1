//! One request to a provider, and what its failure means for the login.

use std::pin::Pin;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bulkhead_policy::text::shortened;
use oauth2::{AsyncHttpClient, ErrorResponseType, HttpRequest, HttpResponse, RequestTokenError, StandardErrorResponse};
use reqwest::{StatusCode, Url, header};
use serde::Deserialize;
use serde_json::json;
use url::form_urlencoded;

use super::Client;
use crate::credentials::Redactor;
use crate::http_client::{self, Way};
use crate::login::discovery::bounded_body;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_QUOTED_BYTES: usize = 300;

pub struct Exchange<'a>(pub &'a Way);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The provider has changed nothing.
    #[error("{0}")]
    Passing(String),
    /// The provider may have acted.
    #[error("{0}")]
    Lost(String),
    #[error("{0}")]
    Ended(String),
}

impl Exchange<'_> {
    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let passing = |fault: anyhow::Error| Failure::Passing(format!("{fault:#}"));
        let mut request = reqwest::Request::try_from(request).map_err(|error| passing(error.into()))?;
        *request.timeout_mut() = Some(TIMEOUT);
        let origin = request.url().origin().ascii_serialization();
        let client = self.0.to(request.url()).and_then(|builder| Ok(builder.build()?)).map_err(passing)?;
        let reply = client.execute(request).await.map_err(|error| match error.is_connect() {
            true => Failure::Passing(format!("cannot connect to {origin}: {}", http_client::cause(error))),
            false => Failure::Lost(format!("{origin} gave no answer: {}", http_client::cause(error))),
        })?;
        let (mut status, headers) = (reply.status(), reply.headers().clone());
        let body = bounded_body(reply).await.map_err(|fault| Failure::Lost(format!("{origin}: {fault:#}")))?;
        match status.as_u16() {
            429 | 503 => return Err(Failure::Passing(format!("{origin} answered with {status}"))),
            // A gateway says this when it has lost the provider's own reply.
            500.. => return Err(Failure::Lost(format!("{origin} answered with {status}"))),
            // GitHub gives its errors under this status.
            200 if serde_json::from_slice::<Refusal>(&body).is_ok() => status = StatusCode::BAD_REQUEST,
            _ => {}
        }
        let mut response = HttpResponse::new(body);
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }

    /// As in RFC 7009. The library does this only over HTTPS, and so not on loopback.
    pub async fn revoke(&self, place: &Url, client: &Client, token: &str) -> Result<()> {
        let mut form = vec![("token", token)];
        let mut request = self.0.to(place)?.build()?.post(place.clone()).timeout(TIMEOUT);
        match &client.secret {
            Some(secret) if !client.posts_secret => {
                request = request.basic_auth(encoded(&client.id), Some(encoded(secret)))
            }
            secret => form.extend(
                [("client_id", &*client.id)]
                    .into_iter()
                    .chain(secret.as_deref().map(|secret| ("client_secret", secret))),
            ),
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
        let reply = request.send().await.map_err(|error| Failure::Passing(http_client::cause(error)))?;
        ensure!(reply.status().is_success(), "it answered with {}", reply.status());
        Ok(())
    }

    pub async fn register(&self, place: &Url, redirect: Option<&Url>) -> Result<(String, Option<String>)> {
        #[derive(Deserialize)]
        struct Registered {
            client_id: String,
            client_secret: Option<String>,
        }

        let (grant, responses) = match redirect {
            Some(_) => ("authorization_code", vec!["code"]),
            None => ("urn:ietf:params:oauth:grant-type:device_code", Vec::new()),
        };
        let wanted = json!({
            "client_name": "Bulkhead",
            "application_type": "native",
            "token_endpoint_auth_method": "none",
            "grant_types": [grant, "refresh_token"],
            "response_types": responses,
            "redirect_uris": Vec::from_iter(redirect),
        });
        let request = http::Request::post(place.as_str()).header(header::CONTENT_TYPE, "application/json");
        let reply = self.send(request.body(wanted.to_string().into())?).await?;
        let registered = serde_json::from_slice::<Registered>(reply.body()).ok();
        let registered = registered.with_context(|| format!("it answered with {}", reply.status()))?;
        Ok((registered.client_id, registered.client_secret))
    }
}

#[derive(Deserialize)]
struct Refusal {
    #[serde(rename = "error")]
    _code: String,
}

impl<'c> AsyncHttpClient<'c> for Exchange<'_> {
    type Error = Failure;
    type Future = Pin<Box<dyn Future<Output = Result<HttpResponse, Failure>> + Send + 'c>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(self.send(request))
    }
}

impl Failure {
    pub(super) fn redacted(self, redactor: &Redactor) -> Self {
        let clean = |text: String| shortened(&redactor.text(text), MAX_QUOTED_BYTES);
        match self {
            Self::Passing(text) => Self::Passing(clean(text)),
            Self::Lost(text) => Self::Lost(clean(text)),
            Self::Ended(text) => Self::Ended(clean(text)),
        }
    }
}

impl<T> From<RequestTokenError<Failure, StandardErrorResponse<T>>> for Failure
where
    T: ErrorResponseType + AsRef<str> + std::fmt::Display,
{
    fn from(error: RequestTokenError<Failure, StandardErrorResponse<T>>) -> Self {
        match error {
            RequestTokenError::Request(failure) => failure,
            RequestTokenError::ServerResponse(refusal) => match refusal.error().as_ref() {
                "server_error" | "temporarily_unavailable" | "slow_down" => {
                    Self::Passing(format!("the provider said {refusal}"))
                }
                _ => Self::Ended(format!("the provider said {refusal}")),
            },
            // The parser's message could quote a token.
            RequestTokenError::Parse(..) => Self::Lost("the provider's reply is not OAuth's".into()),
            RequestTokenError::Other(cause) => Self::Lost(cause),
        }
    }
}

fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
