//! Who may reach the server: the bind rule, the Host and Origin checks, and a bearer token or else the user.

use anyhow::{Context, Result, ensure};
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, header};
use bulkhead_engine::call::Person;
use bulkhead_policy::ceiling::Http;
use bulkhead_policy::text::shortened;
use bulkhead_sys::peer;
use bulkhead_sys::terminal::shell_word;
use secrecy::{ExposeSecret, SecretBox, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::address::{HostName, Origin};
use super::oauth::ResourceServer;
use super::rejection::Rejection;
use crate::connections::Peer;

const MAX_QUOTED_BYTES: usize = 256;

pub struct Gate {
    bound_host: HostName,
    token: Option<Token>,
    pub oauth: Option<ResourceServer>,
    hosts: Vec<HostName>,
    origins: Vec<Origin>,
}

/// A digest, so that the time of a comparison does not depend on the token's length either.
pub struct Token(SecretBox<[u8; 32]>);

impl Gate {
    /// Fails if other machines could reach the server without a token, or without the admin having said `public`.
    pub fn new(
        bound_host: HostName,
        public: bool,
        token: Option<Token>,
        oauth: Option<ResourceServer>,
        mut hosts: Vec<HostName>,
        origins: Vec<Origin>,
    ) -> Result<Self> {
        const TOKEN: &str = "a bearer token (set BULKHEAD_HTTP_TOKEN, or use --token-file)";
        let is_open = token.is_none() && oauth.is_none();
        let lacking: Vec<_> =
            [(!public).then_some("--public"), is_open.then_some(TOKEN)].into_iter().flatten().collect();
        ensure!(
            bound_host.is_loopback() || lacking.is_empty(),
            "refusing to listen on {bound_host}, which is not loopback: other machines could call every tool. \
             That needs both --public and a token. Add {}",
            lacking.join(" and ")
        );
        ensure!(
            !is_open || hosts.is_empty(),
            "--allow-host lets other machines in through a proxy or tunnel, so it needs {TOKEN}"
        );
        if is_open {
            peer::check_support()
                .with_context(|| format!("this system cannot tell which user connects, so the server needs {TOKEN}"))?;
        }
        hosts.extend(oauth.as_ref().and_then(|oauth| oauth.resource.host_str()?.parse().ok()));
        Ok(Self { bound_host, token, oauth, hosts, origins })
    }

    pub fn bound_host(&self) -> &HostName {
        &self.bound_host
    }

    /// Another host's name, a web page's origin and OAuth all let in someone from elsewhere.
    pub fn reach(&self) -> Http {
        let mut hosts =
            self.hosts.iter().chain([&self.bound_host]).chain(self.origins.iter().map(|origin| &origin.host));
        if self.oauth.is_none() && hosts.all(HostName::is_loopback) { Http::Loopback } else { Http::Anywhere }
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some() || self.oauth.is_some()
    }

    /// Keeps web pages out, whether they ask from their own origin or have pointed their name at this machine.
    pub(super) fn check_host_and_origin(&self, headers: &HeaderMap) -> Result<(), Rejection> {
        let Some(host) = single(headers, header::HOST).and_then(HostName::from_header) else {
            return Err(Rejection::new(StatusCode::BAD_REQUEST, "a request needs one valid Host header"));
        };
        if !self.answers_to(&host) {
            return Err(not_allowed("host", &host.to_string()));
        }
        let is_allowed = |origin: Origin| origin.host.is_loopback() || self.origins.contains(&origin);
        match headers.get(header::ORIGIN) {
            Some(sent) if !origin(headers).is_some_and(is_allowed) => {
                Err(not_allowed("origin", &String::from_utf8_lossy(sent.as_bytes())))
            }
            // A page's GET has no Origin if it poses as an image.
            None if headers.get("sec-fetch-site").is_some_and(|site| site == "cross-site") => {
                Err(Rejection::new(StatusCode::FORBIDDEN, "a request from another site needs an allowed Origin"))
            }
            _ => Ok(()),
        }
    }

    /// A public server cannot know all of its addresses, and only a name can be pointed elsewhere.
    fn answers_to(&self, host: &HostName) -> bool {
        host.is_loopback()
            || *host == self.bound_host
            || self.hosts.contains(host)
            || (!host.is_name() && !self.bound_host.is_loopback())
    }

    /// Gives the person, unless the caller has the admin's own token or none is needed.
    pub(super) async fn check_token(&self, headers: &HeaderMap) -> Result<Option<Person>, Rejection> {
        let sent = single(headers, header::AUTHORIZATION).and_then(|credentials| credentials.split_once(' '));
        let sent = sent.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        let cause = match (&self.token, &self.oauth, sent) {
            (None, None, _) => return Ok(None),
            (Some(Token(own)), _, Some(sent)) if bool::from(digest(sent).ct_eq(own.expose_secret())) => {
                return Ok(None);
            }
            (_, Some(oauth), _) => return oauth.admit(sent).await.map(Some),
            (_, _, Some(_)) => "the bearer token is wrong",
            (_, _, None) => "this server needs its token, in the header `Authorization: Bearer TOKEN`",
        };
        Err(Rejection::new(StatusCode::UNAUTHORIZED, cause).challenging("Bearer".into()))
    }

    /// What a browser must see before it lets a page use the server. Only the origins that the admin named get these.
    pub(super) fn cross_origin_rules(&self) -> CorsLayer {
        let named = self.origins.clone();
        CorsLayer::new()
            .allow_origin(AllowOrigin::predicate(move |_, request| {
                origin(&request.headers).is_some_and(|origin| named.contains(&origin))
            }))
            .allow_methods([Method::GET, Method::POST, Method::DELETE])
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers([HeaderName::from_static("mcp-session-id"), header::WWW_AUTHENTICATE])
    }
}

pub(super) fn check_peer(peer: Peer) -> Result<(), Rejection> {
    let advice = "this server has no token, so it answers only programs of the user who started it. \
        To let others in, start it with BULKHEAD_HTTP_TOKEN or --token-file";
    match peer {
        Peer::ThisUser | Peer::Anyone => Ok(()),
        Peer::OtherUser => Err(Rejection::new(StatusCode::FORBIDDEN, advice)),
    }
}

fn not_allowed(kind: &str, value: &str) -> Rejection {
    let value = shell_word(&shortened(value, MAX_QUOTED_BYTES));
    let advice =
        format!("the {kind} {value} is not allowed. If it is yours, start the server with --allow-{kind} {value}");
    Rejection::new(StatusCode::FORBIDDEN, advice)
}

/// A repeated header counts as invalid, as a proxy in front might have read the other one.
fn single(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

fn origin(headers: &HeaderMap) -> Option<Origin> {
    single(headers, header::ORIGIN)?.parse().ok()
}

impl Token {
    pub fn new(secret: SecretString) -> Result<Self> {
        let secret = secret.expose_secret();
        ensure!(
            !secret.is_empty() && secret.bytes().all(|byte| byte.is_ascii_graphic()),
            "a token is one word of ASCII, as it travels in a header. Make one with: openssl rand -hex 32"
        );
        Ok(Self(Box::new(digest(secret)).into()))
    }
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}
