//! One endpoint: from the config's table to all that is needed to reach it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use bulkhead_manifest::EndpointSlot;
use bulkhead_sys::destination;
use http::HeaderName;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::home::Home;
use crate::key::{KeyPath, Kind};
use crate::kinds::{Context, Supplied, if_same, meet_entries};
use crate::secrets::SecretSource;
use crate::source::KeyFault;

const ORIGIN_RULE: &str = "must be an exact HTTPS origin, such as https://api.example, with no wildcard, path, \
    query, fragment or credentials; plain HTTP is only for loopback";
const BASE_RULE: &str = "must be an HTTPS URL, such as https://api.example/v1, with no query, fragment, \
    wildcard or credentials; plain HTTP is only for loopback";

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Endpoint {
    origin: Option<String>,
    bearer: Option<SecretSource>,
    headers: BTreeMap<String, SecretSource>,
    cookies: BTreeMap<String, SecretSource>,
    client_certificate: Option<SecretSource>,
    ca_file: Option<PathBuf>,
    proxy: Option<String>,
    proxy_login: Option<SecretSource>,
}

/// It names its secrets and holds none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub declared: EndpointSlot,
    /// Normalised, with the base path if there is one, and without a final slash.
    pub origin: String,
    pub credentials: Credentials,
    /// If set, the only authorities that are trusted.
    pub ca_file: Option<PathBuf>,
    pub proxy: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Credentials {
    pub bearer: Option<SecretSource>,
    pub headers: BTreeMap<String, SecretSource>,
    pub cookies: BTreeMap<String, SecretSource>,
    /// A certificate chain and its key, in one PEM text.
    pub client_certificate: Option<SecretSource>,
    /// `USER:PASSWORD`.
    pub proxy_login: Option<SecretSource>,
}

pub fn key_of(slot: &str, part: &str) -> KeyPath {
    KeyPath::from(&Kind::Endpoints.key(slot)).join(part)
}

impl From<String> for Endpoint {
    fn from(origin: String) -> Self {
        Self { origin: Some(origin), ..Self::default() }
    }
}

impl Endpoint {
    /// `None` if nothing gives it an origin.
    pub(super) fn bind(self, name: &str, slot: &EndpointSlot, context: &Context) -> Result<Option<Binding>, KeyFault> {
        self.check().map_err(|(key, fault)| KeyFault::new(["endpoints", name, key], fault))?;
        let credentials = self.credentials_in_force(name, slot, context);
        // Another publisher's manifest must not decide where a credential goes.
        let default = slot.default_origin.as_ref().filter(|_| context.is_from_build && !credentials.is_empty());
        let rule = if slot.base_path { BASE_RULE } else { ORIGIN_RULE };
        let normalised = if slot.base_path { origin_with_path } else { exact_origin };
        let origin =
            match (&self.origin, context.supplied(&key_of(name, "origin"), slot.origin_env.as_deref()), default) {
                (Some(origin), ..) | (None, Supplied::Nothing, Some(origin)) => normalised(origin)
                    .ok_or_else(|| KeyFault::new(["endpoints", name], format!("the origin {rule}")))?,
                (None, Supplied::Value { variable, value }, _) => {
                    normalised(value).ok_or_else(|| KeyFault::elsewhere(format!("{variable} {rule}")))?
                }
                (None, ..) => return Ok(None),
            };
        if self.proxy.as_deref().is_some_and(|proxy| origin.starts_with("http:") && exact_origin(proxy).is_none()) {
            let fault = "this proxy would carry plain HTTP off this machine; use an HTTPS origin";
            return Err(KeyFault::new(["endpoints", name, "proxy"], fault));
        }
        let ca_file = self.ca_file(context.home);
        Ok(Some(Binding { declared: slot.clone(), origin, credentials, ca_file, proxy: self.proxy }))
    }

    fn credentials_in_force(&self, name: &str, slot: &EndpointSlot, context: &Context) -> Credentials {
        let mut credentials = self.credentials(context.home);
        let had_others = ["bearer", "headers", "cookies", "client_certificate"]
            .iter()
            .any(|part| context.revoked.iter().any(|revoked| key_of(name, part).covers(revoked)));
        if credentials.is_empty()
            && !had_others
            && let Supplied::Value { variable, .. } =
                context.supplied(&key_of(name, "bearer"), slot.bearer_env.as_deref())
        {
            credentials.bearer = Some(SecretSource::Env(variable.into()));
        }
        if let Some(header) = &slot.key_header {
            credentials.headers.extend(credentials.bearer.take().map(|key| (header.clone(), key)));
        }
        credentials
    }

    pub(super) fn ca_file(&self, home: &Home) -> Option<PathBuf> {
        self.ca_file.as_deref().map(|file| home.config_path(file))
    }

    pub(super) fn credentials(&self, home: &Home) -> Credentials {
        let one = |source: &Option<SecretSource>| source.as_ref().map(|source| source.located(home));
        let named = |sources: &BTreeMap<String, SecretSource>| {
            sources.iter().map(|(name, source)| (name.clone(), source.located(home))).collect()
        };
        Credentials {
            bearer: one(&self.bearer),
            headers: named(&self.headers),
            cookies: named(&self.cookies),
            client_certificate: one(&self.client_certificate),
            proxy_login: one(&self.proxy_login),
        }
    }

    /// On failure, gives the key and its fault.
    fn check(&self) -> Result<(), (&'static str, String)> {
        for (key, names) in [("headers", &self.headers), ("cookies", &self.cookies)] {
            if let Some(name) = names.keys().find(|name| HeaderName::try_from(*name).is_err()) {
                return Err((key, format!("{name:?} is not a valid name; use letters, digits, - and _")));
            }
        }
        if self.proxy.as_deref().is_some_and(|proxy| bare_url(proxy).is_none()) {
            return Err(("proxy", "it must have the form http://HOST:PORT; a login goes in `proxy_login`".into()));
        }
        Ok(())
    }
}

impl Binding {
    pub(crate) fn meet(&self, other: &Self) -> Option<Self> {
        let (own, others) = (&self.credentials, &other.credentials);
        let credentials = Credentials {
            bearer: if_same(&own.bearer, &others.bearer).flatten(),
            headers: meet_entries(&own.headers, &others.headers, if_same),
            cookies: meet_entries(&own.cookies, &others.cookies, if_same),
            client_certificate: if_same(&own.client_certificate, &others.client_certificate).flatten(),
            proxy_login: if_same(&own.proxy_login, &others.proxy_login).flatten(),
        };
        let is_same_way = (&self.origin, &self.ca_file, &self.proxy) == (&other.origin, &other.ca_file, &other.proxy);
        is_same_way.then(|| Self { credentials, ..self.clone() })
    }
}

impl Credentials {
    /// Whether the backend gets none.
    pub fn is_empty(&self) -> bool {
        self.bearer.is_none() && self.headers.is_empty() && self.cookies.is_empty() && self.client_certificate.is_none()
    }

    pub fn sources(&self) -> impl Iterator<Item = &SecretSource> {
        let single = [&self.bearer, &self.client_certificate, &self.proxy_login].into_iter().flatten();
        single.chain(self.headers.values()).chain(self.cookies.values())
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.sources().filter_map(SecretSource::file)
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.sources()
            .filter_map(|source| if let SecretSource::Env(name) = source { Some(name.as_str()) } else { None })
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let sources: Vec<String> = self.credentials.sources().map(ToString::to_string).collect();
        match &sources[..] {
            [] => write!(formatter, "{}, without credentials", self.origin),
            _ => write!(formatter, "{}, with credentials from {}", self.origin, sources.join(" and ")),
        }
    }
}

pub(super) fn bare_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    let is_bare = url.as_str() == format!("{}/", url.origin().ascii_serialization());
    // A URL may hold `*` and much else that no name server would find.
    let is_one_host = url.domain().is_none_or(|name| destination::Host::named(name).is_some());
    (is_bare && is_one_host && matches!(url.scheme(), "http" | "https") && url.port() != Some(0)).then_some(url)
}

fn exact_origin(text: &str) -> Option<String> {
    let url = bare_url(text)?;
    let is_loopback = match url.host()? {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    };
    (url.scheme() == "https" || is_loopback).then(|| url.origin().ascii_serialization())
}

fn origin_with_path(text: &str) -> Option<String> {
    let mut url = Url::parse(text).ok()?;
    let path = url.path().trim_end_matches('/').to_owned();
    url.set_path("");
    Some(exact_origin(url.as_str())? + &path)
}
