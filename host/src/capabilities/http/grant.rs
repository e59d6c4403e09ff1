//! Binds each of the manifest's endpoint slots to an origin and its credentials.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use bulkhead_manifest::EndpointSlot;
use reqwest::Url;
use reqwest::header::HeaderName;
use serde::{Deserialize, Serialize};

use super::Client;
use crate::capabilities::wit::http::CredentialKind;
use crate::capabilities::{Error, ErrorKind};
use crate::config::{KeyFault, PluginConfig};
use crate::home::Home;
use crate::package::Package;
use crate::plugin::{Environment, Plugin};
use crate::secrets::SecretSource;

const ORIGIN_RULE: &str = "must be an exact HTTPS origin, such as https://api.example, with no path, query, \
    fragment or credentials; plain HTTP is only for loopback";
const BASE_RULE: &str = "must be an HTTPS URL, such as https://api.example/v1, with no query, fragment or \
    credentials; plain HTTP is only for loopback";

/// The config's `endpoints.SLOT`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EndpointGrant {
    origin: Option<String>,
    bearer: Option<SecretSource>,
    headers: BTreeMap<String, SecretSource>,
    cookies: BTreeMap<String, SecretSource>,
    client_certificate: Option<SecretSource>,
    ca_file: Option<PathBuf>,
    proxy: Option<String>,
    proxy_login: Option<SecretSource>,
}

/// All that is needed to reach one endpoint. It names its secrets and holds none.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Binding {
    pub declared: EndpointSlot,
    /// Normalised, with the base path if there is one, and without a final slash.
    pub origin: String,
    pub credentials: Credentials,
    /// If set, the only authorities that are trusted.
    pub ca_file: Option<PathBuf>,
    pub proxy: Option<String>,
    pub reply_limit: ReplyLimit,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Credentials {
    pub bearer: Option<SecretSource>,
    pub headers: BTreeMap<String, SecretSource>,
    pub cookies: BTreeMap<String, SecretSource>,
    /// A certificate chain and its key, in one PEM text.
    pub client_certificate: Option<SecretSource>,
    /// `USER:PASSWORD`.
    pub proxy_login: Option<SecretSource>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReplyLimit {
    pub kb: u64,
    pub raise_with: String,
}

/// The bound slots.
pub struct Endpoints(BTreeMap<String, Client>);

impl Endpoints {
    pub fn bind(
        package: &Package,
        config: &PluginConfig,
        environment: &Environment,
        home: &Home,
        response_kb: u64,
    ) -> Result<Self, KeyFault> {
        let manifest = &package.manifest;
        KeyFault::check_keys("endpoints", config.endpoints.keys(), manifest.endpoints.keys())?;
        let mut clients = BTreeMap::new();
        for (slot, declared) in &manifest.endpoints {
            let grant = config.endpoints.get(slot).map(|grant| grant.0.clone()).unwrap_or_default();
            grant.check().map_err(|(key, fault)| KeyFault::new(["endpoints", slot, key], fault))?;
            let mut credentials = grant.credentials(home);
            if credentials.kinds().is_empty() {
                let variable = declared.bearer_env.clone().filter(|variable| environment.get(variable).is_some());
                credentials.bearer = variable.map(SecretSource::Env);
            }
            if let Some(header) = &declared.key_header {
                credentials.headers.extend(credentials.bearer.take().map(|key| (header.clone(), key)));
            }
            let from_variable = declared.origin_env.as_deref().and_then(|name| Some((name, environment.get(name)?)));
            // Another publisher's manifest must not decide where a credential goes.
            let has_default = package.is_from_build() && !credentials.kinds().is_empty();
            let default = declared.default_origin.as_ref().filter(|_| has_default);
            let rule = if declared.base_path { BASE_RULE } else { ORIGIN_RULE };
            let normalised = if declared.base_path { origin_with_path } else { exact_origin };
            let origin = match (&grant.origin, from_variable, default) {
                (Some(origin), ..) | (None, None, Some(origin)) => normalised(origin)
                    .ok_or_else(|| KeyFault::new(["endpoints", slot], format!("the origin {rule}")))?,
                (None, Some((variable, origin)), _) => {
                    normalised(&origin).ok_or_else(|| KeyFault::elsewhere(format!("{variable} {rule}")))?
                }
                (None, None, None) => continue,
            };
            if grant.proxy.as_deref().is_some_and(|proxy| origin.starts_with("http:") && exact_origin(proxy).is_none())
            {
                let fault = "this proxy would carry plain HTTP off this machine; use an HTTPS origin";
                return Err(KeyFault::new(["endpoints", slot, "proxy"], fault));
            }
            let raise_with = home.grant_command(&manifest.name, "limits.response_kb", &(response_kb * 2).to_string());
            let binding = Binding {
                declared: declared.clone(),
                origin,
                credentials,
                ca_file: grant.ca_file.map(|file| home.config_path(&file)),
                proxy: grant.proxy,
                reply_limit: ReplyLimit { kb: response_kb, raise_with },
            };
            clients.insert(slot.clone(), Client::new(binding));
        }
        Ok(Self(clients))
    }

    pub fn bound(&self) -> impl Iterator<Item = (&String, &Binding)> {
        self.0.iter().map(|(slot, client)| (slot, &*client.binding))
    }

    pub fn client(&self, plugin: &Plugin, slot: &str) -> Result<&Client, Error> {
        let declared =
            plugin.package.manifest.endpoints.get(slot).ok_or_else(|| Error::undeclared("endpoints", slot))?;
        self.0.get(slot).ok_or_else(|| {
            let key = format!("endpoints.{slot}.origin");
            Error::new(ErrorKind::NotGranted, missing(plugin, declared.origin_env.as_deref(), &key, "https://HOST"))
        })
    }

    /// Fails if the plugin cannot work without an endpoint that it lacks. Runs no command.
    pub fn check_required(&self, plugin: &Plugin) -> anyhow::Result<()> {
        for (slot, declared) in plugin.package.manifest.endpoints.iter().filter(|(_, declared)| declared.required) {
            let credentials =
                &self.client(plugin, slot).map_err(|error| anyhow::anyhow!(error.message))?.binding.credentials;
            if let (Some(variable), []) = (&declared.bearer_env, &credentials.kinds()[..]) {
                bail!(missing(plugin, Some(variable), &format!("endpoints.{slot}.bearer.file"), "FILE"));
            }
            for source in credentials.sources().filter(|source| !matches!(source, SecretSource::Command(_))) {
                source.read().with_context(|| format!("endpoints.{slot}"))?;
            }
        }
        Ok(())
    }
}

fn missing(plugin: &Plugin, variable: Option<&str>, key: &str, example: &str) -> String {
    let command = plugin.grant_command(key, example);
    match variable {
        Some(variable) if plugin.environment.allows(variable) => {
            format!("{variable} is required. Set it in the server's environment, or run: {command}")
        }
        _ => format!("{} has no `{key}`. To grant it, run: {command}", plugin.name()),
    }
}

impl From<String> for EndpointGrant {
    fn from(origin: String) -> Self {
        Self { origin: Some(origin), ..Self::default() }
    }
}

impl EndpointGrant {
    pub fn ca_file(&self, home: &Home) -> Option<PathBuf> {
        self.ca_file.as_deref().map(|file| home.config_path(file))
    }

    pub fn credentials(&self, home: &Home) -> Credentials {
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

impl Credentials {
    pub fn kinds(&self) -> Vec<CredentialKind> {
        let present = [
            (CredentialKind::Bearer, self.bearer.is_some()),
            (CredentialKind::Header, !self.headers.is_empty()),
            (CredentialKind::Cookie, !self.cookies.is_empty()),
            (CredentialKind::ClientCertificate, self.client_certificate.is_some()),
        ];
        present.into_iter().filter_map(|(kind, is_present)| is_present.then_some(kind)).collect()
    }

    pub fn sources(&self) -> impl Iterator<Item = &SecretSource> {
        let single = [&self.bearer, &self.client_certificate, &self.proxy_login].into_iter().flatten();
        single.chain(self.headers.values()).chain(self.cookies.values())
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.sources().filter_map(SecretSource::file)
    }
}

impl std::fmt::Display for Binding {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let sources: Vec<String> = self.credentials.sources().map(ToString::to_string).collect();
        match &sources[..] {
            [] => write!(formatter, "{}, without credentials", self.origin),
            _ => write!(formatter, "{}, with credentials from {}", self.origin, sources.join(" and ")),
        }
    }
}

fn bare_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    let is_bare = url.as_str() == format!("{}/", url.origin().ascii_serialization());
    (is_bare && matches!(url.scheme(), "http" | "https") && url.port() != Some(0)).then_some(url)
}

fn exact_origin(text: &str) -> Option<String> {
    let url = bare_url(text)?;
    let host = url.host_str()?.trim_matches(['[', ']']);
    let is_loopback =
        host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback());
    (url.scheme() == "https" || is_loopback).then(|| url.origin().ascii_serialization())
}

fn origin_with_path(text: &str) -> Option<String> {
    let mut url = Url::parse(text).ok()?;
    let path = url.path().trim_end_matches('/').to_owned();
    url.set_path("");
    Some(exact_origin(url.as_str())? + &path)
}
