//! What `bulkhead plugin pack` writes into the manifest's `data`, and the names that both sides use.

use bulkhead_sdk::{Error, call};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

pub const API_SLOT: &str = "api";
/// Where the API may redirect a read to.
pub const STORAGE_SLOT: &str = "storage";
pub const UPLOADS_SLOT: &str = "uploads";
pub const DOWNLOADS_SLOT: &str = "downloads";

/// The arguments that are not the API's own parameters.
pub const BODY: &str = "body";
pub const SAVE_TO: &str = "save_to";
pub const REPLY_FIELDS: &str = "reply_fields";
pub const REPLY_OFFSET: &str = "reply_offset";

/// The key of all the [`Listing`]s.
pub const INDEX: &str = "index";

pub type Arguments = Map<String, Value>;

/// What a tool does.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Operation(String),
    Search,
    Describe,
    Call,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Operation {
    pub name: String,
    pub method: String,
    /// With `{name}` for each parameter.
    pub path: String,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    pub accept: Option<String>,
    pub is_read: bool,
    pub can_download: bool,
    /// If any are given, a reply has only these.
    pub fields: Vec<String>,
    /// The paths of other operations that some value of a parameter would turn this one's into.
    pub neighbours: Vec<String>,
    /// Only where the operation has no tool of its own.
    pub described: Option<Described>,
}

#[derive(Serialize, Deserialize)]
pub struct Described {
    pub description: String,
    /// A JSON Schema.
    pub arguments: Box<RawValue>,
}

#[derive(Serialize, Deserialize)]
pub struct Parameter {
    /// As the API has it.
    pub name: String,
    pub place: Place,
    pub style: Style,
    pub source: Source,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Required(String),
    Optional(String),
    Fixed(Value),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Path,
    /// It may hold slashes, which are encoded.
    SlashedPath,
    Query,
    Header,
}

/// How a value is spelled.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Style {
    Text,
    /// A number or a boolean.
    Scalar,
    /// `id=1&id=2`
    Repeated,
    /// `id=1,2`, with this between the items.
    Joined(char),
    /// `filter[state]=open`
    Brackets,
    Json,
}

#[derive(Serialize, Deserialize)]
pub struct Body {
    pub media_type: String,
    pub form: Form,
    pub is_required: bool,
    pub fixed: Arguments,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Json,
    UrlEncoded,
    /// These fields are the paths of files.
    Multipart(Vec<String>),
    Text,
    /// The argument is the path of a file.
    File,
}

/// What a search goes through.
#[derive(Serialize, Deserialize)]
pub struct Listing {
    pub operation: String,
    /// The method and the path.
    pub request: String,
    pub summary: String,
    pub effect: Effect,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Reads,
    Writes,
    NeedsApproval,
}

impl Role {
    pub fn key(tool: &str) -> String {
        format!("tool/{tool}")
    }
}

impl Operation {
    pub fn key(name: &str) -> String {
        format!("operation/{name}")
    }
}

impl Parameter {
    pub fn argument(&self) -> Option<&str> {
        match &self.source {
            Source::Required(argument) | Source::Optional(argument) => Some(argument),
            Source::Fixed(_) => None,
        }
    }
}

pub(crate) fn load<T: DeserializeOwned>(key: &str) -> Result<T, Error> {
    let loaded = call::data(key).and_then(|text| serde_json::from_str(&text).ok());
    loaded.ok_or_else(|| Error::failed(format!("the manifest's data has no valid `{key}`; pack the plugin again")))
}
