//! The server as an OAuth resource server: it lets in the people whom an outside provider vouches for and the admin
//! has listed.

mod keys;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use axum::http::StatusCode;
use bulkhead_engine::call::Person;
use bulkhead_engine::http_client::Way;
use bulkhead_engine::login::discovery::{Metadata, check_url, well_known};
use bulkhead_policy::text::shortened;
use bulkhead_signing::Digest;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{AlgorithmFamily, Validation};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::rejection::Rejection;
use keys::Keys;

const METADATA_NAME: &str = "oauth-protected-resource";
/// For the provider's clock.
const LEEWAY_SECONDS: u64 = 5;
const MAX_NAME_BYTES: usize = 256;

pub struct ResourceServer {
    /// The server's public URL, for which a token must be meant.
    pub resource: Url,
    audiences: Vec<String>,
    issuer: String,
    scopes: Vec<String>,
    allowed: Vec<String>,
    keys: Keys,
}

pub struct Settings<'a> {
    pub issuer: Url,
    pub resource: Url,
    pub audience: Option<String>,
    pub scopes: Vec<String>,
    pub allowed: Vec<String>,
    pub ca_file: Option<&'a Path>,
}

/// As in RFC 9728.
#[derive(Serialize)]
pub struct Description<'a> {
    resource: &'a str,
    authorization_servers: [&'a str; 1],
    bearer_methods_supported: [&'a str; 1],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    scopes_supported: &'a [String],
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    email: Option<String>,
    #[serde(default)]
    email_verified: Value,
    /// Words in a string, or a list.
    #[serde(default)]
    scope: Value,
    #[serde(default)]
    scp: Value,
    /// The token is good only with a proof of a key, which is not checked here.
    cnf: Option<Value>,
}

impl ResourceServer {
    pub async fn discover(
        Settings { issuer, resource, audience, scopes, allowed, ca_file }: Settings<'_>,
    ) -> Result<Self> {
        check_url(&resource)?;
        ensure!(resource.query().is_none() && resource.fragment().is_none(), "--public-url has no query or fragment");
        let is_scope = |scope: &String| scope.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
        ensure!(scopes.iter().all(is_scope), "a scope is one word of ASCII; repeat --oauth-scope for several");
        let way = Way::direct(&issuer, ca_file).await?;
        let metadata =
            Metadata::of(&issuer, &way).await?.with_context(|| format!("{issuer} publishes no OAuth metadata"))?;
        let place =
            metadata.jwks_uri.with_context(|| format!("{issuer} publishes no keys to check its tokens with"))?;
        // Clients differ on a final slash.
        let bare = resource.as_str().trim_end_matches('/');
        let audiences = audience.map_or_else(|| vec![bare.into(), format!("{bare}/")], |audience| vec![audience]);
        Ok(Self { keys: Keys::fetch(place, way).await?, resource, audiences, issuer: metadata.issuer, scopes, allowed })
    }

    pub fn describes_itself_at(&self, path: &str) -> bool {
        path == self.description_url().path() || path.strip_prefix("/.well-known/") == Some(METADATA_NAME)
    }

    pub fn description(&self) -> Description<'_> {
        Description {
            resource: self.resource.as_str().trim_end_matches('/'),
            authorization_servers: [&self.issuer],
            bearer_methods_supported: ["header"],
            scopes_supported: &self.scopes,
        }
    }

    pub async fn admit(&self, token: Option<&str>) -> Result<Person, Rejection> {
        let Some(token) = token else {
            return Err(self.challenge(
                StatusCode::UNAUTHORIZED,
                None,
                &format!("this server needs an access token from {}", self.issuer),
            ));
        };
        let claims = self.verify(token).await;
        let claims = claims.map_err(|cause| self.challenge(StatusCode::UNAUTHORIZED, Some("invalid_token"), &cause))?;
        // Anyone can type an address into their profile.
        let email = claims.email.as_ref().filter(|_| claims.email_verified == true || claims.email_verified == "true");
        let subject = shortened(&claims.sub, MAX_NAME_BYTES);
        let name = email.map_or(subject.clone(), |email| format!("{} ({subject})", shortened(email, MAX_NAME_BYTES)));
        if !self.allowed.iter().any(|entry| lists(entry, &claims.sub, email.map(String::as_str))) {
            log::info!("{name} is not on the list, and was turned away. To let them in, add --allow-person");
            return Err(Rejection::new(
                StatusCode::FORBIDDEN,
                format!("{name} is not on this server's list; ask its admin"),
            ));
        }
        match self.scopes.iter().find(|scope| !has_scope(&claims.scope, scope) && !has_scope(&claims.scp, scope)) {
            Some(scope) => Err(self.challenge(
                StatusCode::FORBIDDEN,
                Some("insufficient_scope"),
                &format!("the token lacks the scope {scope}"),
            )),
            None => Ok(Person { id: Digest::of(format!("{} {}", self.issuer, claims.sub)).to_string(), name }),
        }
    }

    async fn verify(&self, token: &str) -> Result<Claims, String> {
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| "the token is not a signed JWT; have the provider issue one for this server's URL")?;
        let mut validation = Validation::new(header.alg);
        validation.set_audience(&self.audiences);
        validation.set_issuer(&[&self.issuer]);
        validation.set_required_spec_claims(&["aud", "exp", "iss", "sub"]);
        (validation.leeway, validation.validate_nbf) = (LEEWAY_SECONDS, true);
        let mut cause = "no key of the provider's has signed the token".to_owned();
        for key in
            self.keys.named(header.kid.as_deref()).await.iter().filter(|key| key.family() != AlgorithmFamily::Hmac)
        {
            cause = match jsonwebtoken::decode::<Claims>(token, key, &validation).map_err(|error| error.into_kind()) {
                Ok(token) if token.claims.cnf.is_some() => {
                    "the token is bound to a key, and this server takes bearer tokens".into()
                }
                Ok(token) => return Ok(token.claims),
                Err(ErrorKind::ExpiredSignature) => "the token has expired".into(),
                Err(ErrorKind::ImmatureSignature) => "the token is not valid yet; check this machine's clock".into(),
                Err(ErrorKind::InvalidAudience) => format!("the token is not meant for {}", self.audiences[0]),
                Err(ErrorKind::InvalidIssuer) => format!("the token is not from {}", self.issuer),
                Err(ErrorKind::MissingRequiredClaim(claim)) => format!("the token has no `{claim}`"),
                Err(_) => continue,
            };
        }
        Err(cause)
    }

    fn description_url(&self) -> Url {
        well_known(&self.resource, METADATA_NAME)
    }

    fn challenge(&self, status: StatusCode, error: Option<&str>, cause: &str) -> Rejection {
        let parameters = [
            error.map(|error| format!("error=\"{error}\"")),
            Some(format!("resource_metadata=\"{}\"", self.description_url())),
            (!self.scopes.is_empty()).then(|| format!("scope=\"{}\"", self.scopes.join(" "))),
        ];
        let parameters: Vec<_> = parameters.into_iter().flatten().collect();
        Rejection::new(status, cause).challenging(format!("Bearer {}", parameters.join(", ")))
    }
}

/// An entry is a subject, an address, `*@DOMAIN`, or `*` for everyone.
fn lists(entry: &str, subject: &str, email: Option<&str>) -> bool {
    let domain = email.and_then(|email| email.rsplit_once('@')).map(|(_, domain)| format!("*@{domain}"));
    let mut addresses = email.into_iter().chain(domain.as_deref());
    entry == "*"
        || entry == subject && !entry.starts_with('*')
        || addresses.any(|address| address.eq_ignore_ascii_case(entry))
}

fn has_scope(claim: &Value, scope: &str) -> bool {
    match claim {
        Value::String(words) => words.split(' ').any(|word| word == scope),
        Value::Array(items) => items.iter().any(|item| item == scope),
        _ => false,
    }
}
