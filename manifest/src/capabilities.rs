//! The named slots that a manifest asks for and the admin binds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::programs::is_plain_path;
use crate::{JsonObject, is_default};

/// In a route's path, one segment that may hold encoded slashes.
pub const SLASHED_SEGMENT: &str = "*+";
/// How a decoded path spells a slash that lies inside a segment.
pub const ENCODED_SLASH: &str = "%2F";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DirSlot {
    pub description: String,
    pub access: Access,
    /// If any are given, only files whose names end in one of them, in any case.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suffixes: Vec<String>,
    /// The slot takes one folder, not several.
    #[serde(default, skip_serializing_if = "is_default")]
    pub single: bool,
    /// Write access is only for the plugin's programs, where their shapes say. The plugin itself only reads.
    #[serde(default, skip_serializing_if = "is_default")]
    pub programs_write: bool,
    /// The places that make other programs run code which it may write all the same, such as `.git/info/exclude`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code_places: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    Read,
    /// Includes reading.
    Write,
}

impl DirSlot {
    pub(crate) fn check(&self) -> Result<(), String> {
        if !self.code_places.is_empty() && (self.access != Access::Write || self.programs_write) {
            return Err("`code_places` is only for a slot that the plugin itself writes to".into());
        }
        match self.code_places.iter().find(|place| !is_plain_path(place)) {
            Some(place) => Err(format!("{place:?} in `code_places` must be a plain path, such as .git/info/exclude")),
            None => Ok(()),
        }
    }

    pub fn covers_file(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        self.suffixes.is_empty() || self.suffixes.iter().any(|suffix| name.ends_with(&suffix.to_lowercase()))
    }
}

/// An outside service. The admin binds it to one origin and its credentials.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EndpointSlot {
    pub description: String,
    /// The variable that supplies the origin when the config does not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin_env: Option<String>,
    /// The variable that supplies a bearer token, for that origin, when the config has no credential.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bearer_env: Option<String>,
    /// The origin for a credential that comes without one. Only the build's own packages get it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default_origin: Option<String>,
    /// The origin may end in a path. It goes before every target, and routes are matched without it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub base_path: bool,
    /// The header that takes the bearer token, bare, in place of `Authorization`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key_header: Option<String>,
    /// Likewise, the query parameter that takes it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key_query: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub oauth: OAuthHints,
    /// The plugin is not served until this has an origin and, if `bearer_env` is set, a credential.
    #[serde(default, skip_serializing_if = "is_default")]
    pub required: bool,
    /// Hand redirects to the plugin as they are. Otherwise the host follows those that stay on the routes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_redirects: bool,
    pub routes: BTreeMap<String, Route>,
}

/// What `bulkhead login` proposes to the admin. A URL may be relative to the granted origin.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuthHints {
    #[serde(skip_serializing_if = "is_default")]
    pub issuer: Option<String>,
    /// These three are for a service without discovery.
    #[serde(skip_serializing_if = "is_default")]
    pub authorization_url: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub token_url: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub device_url: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub client_id: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub scopes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    pub method: Method,
    /// `*` stands for one segment, `*+` for one that may hold encoded slashes, and a final `**` for all the rest. The
    /// query is not matched.
    pub path: String,
    /// It changes nothing, so read-only tools may use it. `GET` and `HEAD` always count as such.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// If set, a request needs a person's approval, and this tells them its consequence.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approval: Option<String>,
    /// If any are given, only these tools may use it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: Vec<String>,
    /// It can be used only while these settings have these values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub when: JsonObject,
    /// Its paths give nothing away, so the audit log may hold them. It never holds the query.
    #[serde(default, skip_serializing_if = "is_default")]
    pub log_path: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
}

impl Method {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Get => "GET",
            Self::Head => "HEAD",
            Self::Post => "POST",
            Self::Put => "PUT",
            Self::Patch => "PATCH",
            Self::Delete => "DELETE",
        }
    }
}

impl Route {
    /// `path` is decoded, but for [`ENCODED_SLASH`]. It may also be another route's.
    pub fn matches(&self, method: &str, path: &str) -> bool {
        let is_plain = |segment: &str| segment != SLASHED_SEGMENT && !segment.contains(ENCODED_SLASH);
        let mut segments = path.split('/');
        let mut patterns = self.path.split('/');
        self.method.as_str() == method
            && loop {
                match (patterns.next(), segments.next()) {
                    (None, None) => break true,
                    (Some("**"), Some(segment)) => break is_plain(segment) && segments.all(is_plain),
                    (Some("*"), Some(segment)) if !segment.is_empty() && is_plain(segment) => {}
                    (Some(SLASHED_SEGMENT), Some(segment)) if !segment.is_empty() => {}
                    (Some(pattern), Some(segment)) if pattern == segment && is_plain(segment) => {}
                    _ => break false,
                }
            }
    }

    /// Of two routes that match a request, a server takes the one for which this is higher.
    pub fn named_segments(&self) -> usize {
        self.path.split('/').filter(|segment| !segment.starts_with('*')).count()
    }

    pub fn changes_nothing(&self) -> bool {
        self.read_only || matches!(self.method, Method::Get | Method::Head)
    }
}
