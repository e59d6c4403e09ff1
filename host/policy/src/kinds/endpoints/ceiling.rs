//! What a team's policy allows an endpoint.

use std::fmt;

use serde::Deserialize;
use url::Url;

use super::binding::{Binding, bare_url};
use super::restraints::Rate;
use crate::key::Key;
use crate::kinds::Cutter;
use crate::rules::{Allowed, HasMainKey, Pattern, Place, is_host};
use crate::shorthand::List;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ceiling {
    pub origin: Allowed<AllowedOrigin>,
    proxy: Allowed<AllowedOrigin>,
    ca_file: Allowed<Place>,
    plain_headers: Allowed<Pattern>,
    read_only: bool,
    routes: Option<List<String>>,
    rate: Option<Rate>,
}

/// With all that lies below its path. Its host may start with `*.`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct AllowedOrigin(Url);

impl HasMainKey for Ceiling {
    const MAIN_KEY: &str = "origin";
}

impl Ceiling {
    /// Without one of its parts a request would not be what the user meant, so then nothing is left of the endpoint.
    pub fn cut(&self, mut binding: Binding, key: &Key, cutter: &mut Cutter) -> Option<Binding> {
        let Binding { origin, proxy, ca_file, plain_headers, credentials, .. } = &binding;
        let is_allowed = cutter.admits(key, origin, &self.origin, |allowed| allowed.covers(origin))
            && proxy.iter().all(|url| cutter.admits(key, format!("the proxy {url}"), &self.proxy, |it| it.covers(url)))
            && ca_file.iter().all(|file| {
                cutter.admits(key, format!("the ca_file {}", file.display()), &self.ca_file, |place| place.holds(file))
            })
            && plain_headers.keys().all(|name| {
                cutter.admits(key, format!("the header {name}"), &self.plain_headers, |pattern| pattern.fits(name))
            })
            && credentials.sources().all(|source| cutter.admits_secret(key, source));
        if !is_allowed {
            return None;
        } else if credentials.login.is_some() && !cutter.credentials.login.unwrap_or(cutter.allows_unlisted) {
            cutter.note(key, format!("does not allow a login for `{key}`"), true);
            return None;
        }
        let closed = binding.restraints.close(&binding.declared, self.read_only, self.routes.as_deref());
        if closed > 0 {
            cutter.note(format!("{key}.routes"), format!("closes {closed} of the routes of `{key}`"), false);
        }
        if let Some(rate) = self.rate.filter(|rate| binding.restraints.slow_to(*rate)) {
            cutter.note(format!("{key}.rate"), format!("allows at most {rate} for `{key}`"), false);
        }
        Some(binding)
    }
}

impl AllowedOrigin {
    fn covers(&self, granted: &str) -> bool {
        let (allowed, Ok(granted)) = (&self.0, Url::parse(granted)) else { return false };
        let below = granted.path().strip_prefix(allowed.path().trim_end_matches('/'));
        (allowed.scheme(), allowed.port()) == (granted.scheme(), granted.port())
            && allowed.host_str().zip(granted.host_str()).is_some_and(|(pattern, name)| is_host(pattern, name))
            && below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl TryFrom<String> for AllowedOrigin {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_plain = |url: &Url| {
            let origin = url.origin().ascii_serialization();
            url.as_str() == format!("{origin}{}", url.path())
                && !url.path().contains('*')
                && bare_url(&origin.replacen("://*.", "://", 1)).is_some()
        };
        let fault =
            || format!("{text:?} must have the form https://api.example, https://*.example or https://api.example/v1");
        Url::parse(&text).ok().filter(is_plain).map(Self).ok_or_else(fault)
    }
}

impl fmt::Display for AllowedOrigin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0.as_str().trim_end_matches('/'))
    }
}
