//! What a plugin declares about itself. The SDK writes a [`Manifest`], the signature covers it, and
//! the host answers every listing from it without compiling anything.

mod authored;
mod capabilities;
mod check;
mod databases;
mod gates;
mod limits;
pub mod programs;
mod refusal;
pub mod schema;
mod schema_text;
mod secret;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use authored::Derived;
pub use capabilities::{Access, DirSlot, ENCODED_SLASH, EndpointSlot, Method, OAuthHints, Route, SLASHED_SEGMENT};
pub use check::{ManifestError, is_name};
pub use databases::DatabaseSlot;
pub use gates::Gate;
pub use limits::Limits;
pub use refusal::RefusalShape;
pub use schema_text::SchemaText;

pub const FORMAT_VERSION: u32 = 1;

pub type JsonObject = Map<String, Value>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub format: u32,
    pub name: String,
    pub version: String,
    pub description: String,
    /// The key that the publisher will sign a later version with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub next_key: Option<String>,
    /// Advice for the model, sent as part of the server's instructions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub instructions: Option<String>,
    /// Shown on stderr when a server starts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notice: Option<String>,
    /// Variables that no longer have an effect, each with what to tell someone who still sets it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub retired_env: BTreeMap<String, String>,
    #[serde(default)]
    pub instance: Instancing,
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: Limits,
    #[serde(default, skip_serializing_if = "is_default")]
    pub refusal: RefusalShape,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, Setting>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dirs: BTreeMap<String, DirSlot>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub databases: BTreeMap<String, DatabaseSlot>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub endpoints: BTreeMap<String, EndpointSlot>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub programs: BTreeMap<String, programs::ProgramSlot>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub paths: BTreeMap<String, programs::PathSlot>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ports: BTreeMap<String, programs::PortSlot>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub logins: BTreeMap<String, programs::LoginSlot>,
    #[serde(default)]
    pub tools: Vec<Tool>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<Resource>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prompts: Vec<Prompt>,
    /// Texts that the plugin's code reads by name, so that one component can serve many manifests.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub data: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Instancing {
    /// A fresh instance for each call. Calls run side by side.
    #[default]
    PerCall,
    /// One live instance. Calls run in arrival order, and a trap starts it afresh.
    Shared,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub input_schema: SchemaText,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<SchemaText>,
    /// The host holds the tool to this: its calls get no authority to write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub destructive: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub idempotent: bool,
    /// The host holds the tool to this too: without it, its calls cannot use the network.
    #[serde(default, skip_serializing_if = "is_default")]
    pub open_world: bool,
    /// If set, each call needs a person's approval, and this tells them its consequence.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approval: Option<String>,
    /// It gives the approver a preview. Until then it runs unapproved, and can only read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preview: bool,
    /// The arguments whose values no approver sees: `password`, `login.token` or `users.*.password`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret: Vec<String>,
    /// The tool exists only while these settings have these values.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub when: JsonObject,
    /// Sent to clients as the tool's `_meta`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub meta: JsonObject,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resource {
    /// A URI, or a template in which each `{name}` stands for one path segment.
    pub uri: String,
    pub name: String,
    pub description: String,
    pub mime_type: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prompt {
    pub name: String,
    pub description: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<PromptArgument>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PromptArgument {
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub required: bool,
    /// What a client may suggest while the user types the argument.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    pub description: String,
    /// A JSON Schema without references.
    pub schema: JsonObject,
    #[serde(default, skip_serializing_if = "is_default")]
    pub default: Option<Value>,
    /// The variable that supplies the value when the config does not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub env: Option<String>,
    /// A boolean setting that must be true whenever this one is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub requires: Option<String>,
}

impl Manifest {
    /// The environment variables that it names as defaults.
    pub fn variables(&self) -> Vec<&str> {
        let endpoints = self.endpoints.values().flat_map(|endpoint| [&endpoint.origin_env, &endpoint.bearer_env]);
        let own = endpoints.chain(self.settings.values().map(|setting| &setting.env)).filter_map(Option::as_deref);
        own.chain(self.program_variables()).collect()
    }
}

impl Resource {
    pub fn is_template(&self) -> bool {
        self.uri.contains('{')
    }

    /// Whether some URI matches both this and another URI or template.
    pub fn overlaps(&self, uri: &str) -> bool {
        let fits = |pattern: &str, other: &str| pattern.starts_with('{') && !other.is_empty();
        let (own, others) = (self.uri.split('/'), uri.split('/'));
        own.clone().count() == others.clone().count()
            && own.zip(others).all(|(own, other)| own == other || fits(own, other) || fits(other, own))
    }

    pub fn matches(&self, uri: &str) -> bool {
        let (patterns, segments) = (self.uri.split('/'), uri.split('/'));
        patterns.clone().count() == segments.clone().count()
            && patterns
                .zip(segments)
                .all(|(pattern, segment)| pattern == segment || (pattern.starts_with('{') && !segment.is_empty()))
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
