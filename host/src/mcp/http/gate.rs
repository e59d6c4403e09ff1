//! Who may reach the server: the bind rule, the Host and Origin checks, and the bearer token.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use axum::http::uri::{Authority, Uri};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::Rejection;
use crate::text::{shell_word, shortened};

const MAX_QUOTED_BYTES: usize = 256;

pub struct Gate {
    bound_host: HostName,
    token: Option<Token>,
    hosts: Vec<HostName>,
    origins: Vec<Origin>,
}

#[derive(Clone, PartialEq)]
pub enum HostName {
    Address(IpAddr),
    /// In lower case.
    Name(String),
}

#[derive(Clone, PartialEq)]
pub struct Origin {
    scheme: String,
    host: HostName,
    port: Option<u16>,
}

/// A digest, so that the time of a comparison does not depend on the token's length either.
pub struct Token([u8; 32]);

impl Gate {
    /// Fails if other machines could reach the server without a token, or without the admin having said `public`.
    pub fn new(
        bound_host: HostName,
        public: bool,
        token: Option<Token>,
        hosts: Vec<HostName>,
        origins: Vec<Origin>,
    ) -> Result<Self> {
        const TOKEN: &str = "a bearer token (set BULKHEAD_HTTP_TOKEN, or use --token-file)";
        let lacking: Vec<_> =
            [(!public).then_some("--public"), token.is_none().then_some(TOKEN)].into_iter().flatten().collect();
        ensure!(
            bound_host.is_loopback() || lacking.is_empty(),
            "refusing to listen on {bound_host}, which is not loopback: other machines could call every tool. \
             That needs both --public and a token. Add {}",
            lacking.join(" and ")
        );
        ensure!(
            token.is_some() || hosts.is_empty(),
            "--allow-host lets other machines in through a proxy or tunnel, so it needs {TOKEN}"
        );
        Ok(Self { bound_host, token, hosts, origins })
    }

    pub fn bound_host(&self) -> &HostName {
        &self.bound_host
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// Keeps web pages out, whether they ask from their own origin or have pointed their name at this machine.
    pub(super) fn check_host_and_origin(&self, headers: &HeaderMap) -> Result<(), Rejection> {
        let host = single(headers, header::HOST).and_then(|host| host_and_port(&host.parse().ok()?));
        let Some((host, _)) = host else {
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
            || (matches!(host, HostName::Address(_)) && !self.bound_host.is_loopback())
    }

    pub(super) fn check_token(&self, headers: &HeaderMap) -> Result<(), Rejection> {
        let Some(Token(expected)) = &self.token else { return Ok(()) };
        let sent = single(headers, header::AUTHORIZATION)
            .and_then(|credentials| credentials.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let cause = match sent {
            Some((_, token)) if bool::from(digest(token.trim()).ct_eq(expected)) => return Ok(()),
            Some(_) => "the bearer token is wrong",
            None => "this server needs its token, in the header `Authorization: Bearer TOKEN`",
        };
        Err(Rejection::new(StatusCode::UNAUTHORIZED, cause))
    }

    /// What a browser must see before it lets a page use the server. Only the origins that the admin named get these.
    pub(super) fn cross_origin_headers(&self, request: &HeaderMap) -> HeaderMap {
        if !origin(request).is_some_and(|origin| self.origins.contains(&origin)) {
            return HeaderMap::new();
        }
        let fixed = HeaderValue::from_static;
        let mut headers = HeaderMap::from_iter([
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, request[header::ORIGIN].clone()),
            (header::ACCESS_CONTROL_ALLOW_METHODS, fixed("GET, POST, DELETE")),
            (header::ACCESS_CONTROL_EXPOSE_HEADERS, fixed("mcp-session-id, www-authenticate")),
            (header::VARY, fixed("origin")),
        ]);
        let wanted = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS);
        headers.extend(wanted.map(|names| (header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone())));
        headers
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

fn host_and_port(authority: &Authority) -> Option<(HostName, Option<u16>)> {
    let port = match authority.as_str().strip_prefix(authority.host()).filter(|rest| !rest.contains('@'))? {
        "" => None,
        rest => Some(rest.strip_prefix(':')?.parse().ok()?),
    };
    Some((authority.host().parse().ok()?, port))
}

impl HostName {
    pub const LOOPBACK: Self = Self::Address(IpAddr::V4(Ipv4Addr::LOCALHOST));

    /// Nothing is looked up, so no name but `localhost` has one.
    pub(super) fn address(&self) -> Option<IpAddr> {
        match self {
            Self::Address(address) => Some(*address),
            Self::Name(name) => (name == "localhost").then_some(Ipv4Addr::LOCALHOST.into()),
        }
    }

    pub fn is_loopback(&self) -> bool {
        self.address().is_some_and(|address| address.is_loopback())
    }
}

impl FromStr for HostName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bare = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
        if let Ok(address) = bare.parse::<IpAddr>() {
            return Ok(Self::Address(address.to_canonical()));
        }
        ensure!(
            !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte)),
            "it must be a host name or an IP address, with no scheme, port or path"
        );
        Ok(Self::Name(text.to_ascii_lowercase()))
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Address(IpAddr::V6(address)) => write!(formatter, "[{address}]"),
            Self::Address(address) => address.fmt(formatter),
            Self::Name(name) => name.fmt(formatter),
        }
    }
}

impl FromStr for Origin {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let uri = text.parse::<Uri>().ok().filter(|uri| uri.path() == "/" && uri.query().is_none())?;
            let (scheme, (host, port)) = (uri.scheme_str()?.to_ascii_lowercase(), host_and_port(uri.authority()?)?);
            let port = port.filter(|port| !matches!((scheme.as_str(), port), ("http", 80) | ("https", 443)));
            Some(Self { scheme, host, port })
        };
        parse().context("an origin is a scheme, a host and perhaps a port, such as https://app.example")
    }
}

impl Token {
    pub fn new(secret: &str) -> Result<Self> {
        ensure!(
            !secret.is_empty() && secret.bytes().all(|byte| byte.is_ascii_graphic()),
            "a token is one word of ASCII, as it travels in a header. Make one with: openssl rand -hex 32"
        );
        Ok(Self(digest(secret)))
    }
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}
