//! One endpoint: from the config's table to all that is needed to reach it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use bulkhead_manifest::EndpointSlot;
use bulkhead_sys::destination;
use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::credentials::{Credentials, Login};
use super::restraints::{Rate, Restraints};
use crate::home::Home;
use crate::key::{KeyPath, Kind};
use crate::kinds::{Context, Supplied, if_same, meet_entries};
use crate::secrets::SecretSource;
use crate::shorthand::List;
use crate::source::KeyFault;

const ORIGIN_RULE: &str = "must be an exact HTTPS origin, such as https://api.example, with no wildcard, path, \
    query, fragment or credentials; plain HTTP is only for loopback";
const BASE_RULE: &str = "must be an HTTPS URL, such as https://api.example/v1, with no query, fragment, \
    wildcard or credentials; plain HTTP is only for loopback";
/// Such a header holds a secret, whatever the config calls it.
const CREDENTIAL_HEADERS: [&str; 7] =
    ["api-key", "authorization", "cookie", "private-token", "proxy-authorization", "x-api-key", "x-auth-token"];
const CREDENTIAL_KEYS: [&str; 7] = ["basic", "bearer", "client_certificate", "cookies", "headers", "login", "query"];

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Endpoint {
    origin: Option<String>,
    bearer: Option<SecretSource>,
    basic: Option<SecretSource>,
    login: bool,
    query: BTreeMap<String, SecretSource>,
    headers: BTreeMap<String, SecretSource>,
    cookies: BTreeMap<String, SecretSource>,
    client_certificate: Option<SecretSource>,
    ca_file: Option<PathBuf>,
    proxy: Option<String>,
    proxy_login: Option<SecretSource>,
    plain_headers: BTreeMap<String, String>,
    read_only: bool,
    routes: Option<List<String>>,
    rate: Option<Rate>,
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
    /// They go with every request, and are no secret.
    pub plain_headers: BTreeMap<String, String>,
    pub restraints: Restraints,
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
        self.check(slot).map_err(|(key, fault)| KeyFault::new(["endpoints", name, key], fault))?;
        let restraints = self.restraints(name, slot, context)?;
        let mut credentials = self.credentials_in_force(name, slot, context);
        // Another publisher's manifest must not decide where a credential goes.
        let default =
            slot.default_origin.as_ref().filter(|_| context.is_from_build && (self.login || !credentials.is_empty()));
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
        credentials.login = self.login.then(|| Login::of(name, &origin, context));
        let Self { proxy, plain_headers, .. } = self;
        Ok(Some(Binding { declared: slot.clone(), origin, credentials, ca_file, proxy, plain_headers, restraints }))
    }

    pub(super) fn restraints(
        &self,
        name: &str,
        slot: &EndpointSlot,
        context: &Context,
    ) -> Result<Restraints, KeyFault> {
        Restraints::new(name, slot, self.read_only, self.routes.as_deref(), self.rate, context)
    }

    fn credentials_in_force(&self, name: &str, slot: &EndpointSlot, context: &Context) -> Credentials {
        let mut credentials = self.credentials(context.home);
        let had_others =
            CREDENTIAL_KEYS.iter().any(|part| context.revoked.iter().any(|revoked| key_of(name, part).covers(revoked)));
        if credentials.is_empty()
            && !self.login
            && !had_others
            && let Supplied::Value { variable, .. } =
                context.supplied(&key_of(name, "bearer"), slot.bearer_env.as_deref())
        {
            credentials.bearer = Some(SecretSource::Env(variable.into()));
        }
        if let Some(header) = &slot.key_header {
            credentials.headers.extend(credentials.bearer.take().map(|key| (header.clone(), key)));
        }
        if let Some(parameter) = &slot.key_query {
            credentials.query.extend(credentials.bearer.take().map(|key| (parameter.clone(), key)));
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
            basic: one(&self.basic),
            login: None,
            query: named(&self.query),
            headers: named(&self.headers),
            cookies: named(&self.cookies),
            client_certificate: one(&self.client_certificate),
            proxy_login: one(&self.proxy_login),
        }
    }

    /// On failure, gives the key and its fault.
    fn check(&self, slot: &EndpointSlot) -> Result<(), (&'static str, String)> {
        let names = (self.headers.keys().map(|name| ("headers", name)))
            .chain(self.cookies.keys().map(|name| ("cookies", name)))
            .chain(self.plain_headers.keys().map(|name| ("plain_headers", name)));
        for (key, name) in names {
            if HeaderName::try_from(name).is_err() {
                return Err((key, format!("{name:?} is not a valid name; use letters, digits, - and _")));
            }
        }
        for (name, value) in &self.plain_headers {
            let secret = self.headers.keys().chain(&slot.key_header).map(String::as_str);
            if secret.chain(CREDENTIAL_HEADERS).any(|secret| secret.eq_ignore_ascii_case(name)) {
                return Err(("plain_headers", format!("{name} holds a credential; give its source under `headers`")));
            } else if HeaderValue::try_from(value).is_err() {
                return Err(("plain_headers", format!("the value of {name} must be one line of text")));
            }
        }
        let given = [("bearer", self.bearer.is_some()), ("basic", self.basic.is_some()), ("login", self.login)];
        if let [(one, _), (other, _), ..] = given.into_iter().filter(|(_, is_given)| *is_given).collect::<Vec<_>>()[..]
        {
            return Err((other, format!("an endpoint has `{one}` or `{other}`, not both; revoke one first")));
        }
        if self.proxy.as_deref().is_some_and(|proxy| bare_url(proxy).is_none()) {
            return Err(("proxy", "it must have the form http://HOST:PORT; a login goes in `proxy_login`".into()));
        }
        Ok(())
    }
}

impl Binding {
    pub(crate) fn meet(&self, other: &Self) -> Option<Self> {
        let is_same_way = (&self.origin, &self.ca_file, &self.proxy) == (&other.origin, &other.ca_file, &other.proxy);
        is_same_way.then(|| Self {
            credentials: self.credentials.meet(&other.credentials),
            plain_headers: meet_entries(&self.plain_headers, &other.plain_headers, if_same),
            restraints: self.restraints.meet(&other.restraints, &self.declared),
            ..self.clone()
        })
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let sources = self.credentials.sources().map(ToString::to_string);
        let sources: Vec<_> = self.credentials.login.iter().map(|_| "a login".into()).chain(sources).collect();
        match &sources[..] {
            [] => write!(formatter, "{}, without credentials", self.origin)?,
            _ => write!(formatter, "{}, with credentials from {}", self.origin, sources.join(" and "))?,
        }
        self.restraints.fmt(formatter)
    }
}

pub(super) fn bare_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    let is_bare = url.as_str() == format!("{}/", url.origin().ascii_serialization());
    // A URL may hold `*` and much else that no name server would find.
    let is_one_host = url.domain().is_none_or(|name| destination::Host::named(name).is_some());
    (is_bare && is_one_host && matches!(url.scheme(), "http" | "https") && url.port() != Some(0)).then_some(url)
}

/// Whether a secret may be sent there: by HTTPS, or to this machine.
pub fn is_safe_url(url: &Url) -> bool {
    exact_origin(&url.origin().ascii_serialization()).is_some() && url.username().is_empty() && url.password().is_none()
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
