//! `api.toml`: the author's choices.

use anyhow::{Result, bail};
use bulkhead_manifest::{JsonObject, Limits, OAuthHints};
use indexmap::IndexMap;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use wildmatch::WildMatch;

use crate::document::Listed;
use crate::names;

pub const FILE_NAME: &str = "api.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    pub name: String,
    pub(crate) version: String,
    pub(crate) description: String,
    pub(crate) instructions: Option<String>,
    /// A file in the same folder.
    pub document: String,
    #[serde(default)]
    pub(crate) base_path: String,
    /// For each operation that has such a parameter.
    #[serde(default)]
    pub(crate) fixed: JsonObject,
    #[serde(default)]
    pub(crate) limits: Limits,
    #[serde(default)]
    pub(crate) login: Login,
    #[serde(default)]
    pub(crate) chosen: Selection,
    #[serde(deserialize_with = "entries")]
    pub(crate) operations: IndexMap<String, Entry>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Login {
    pub key_header: Option<String>,
    pub key_query: Option<String>,
    pub oauth: OAuthHints,
}

/// Which of a document's operations get a line. With no tag and no name, all do.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    pub tags: Vec<String>,
    pub operations: Vec<String>,
    pub except: Vec<String>,
    pub read_only: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entry {
    /// The method and the path.
    pub request: String,
    pub description: Option<String>,
    #[serde(default)]
    pub fixed: JsonObject,
    #[serde(default)]
    pub fields: Vec<String>,
    pub slashes: Option<Vec<String>>,
    pub read_only: Option<bool>,
    pub approval: Option<Approval>,
    pub download: Option<bool>,
    /// The document does not list it, so its path is whole, with any `base_path`.
    #[serde(default)]
    pub undocumented: bool,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected true, false, or what the approver is told")]
pub(crate) enum Approval {
    Needed(bool),
    Because(String),
}

impl Entry {
    pub fn of(request: String) -> Self {
        Self { request, ..Self::default() }
    }

    pub fn method_and_path(&self) -> Result<(String, &str)> {
        match self.request.trim().split_once(' ').map(|(method, path)| (method.to_uppercase(), path.trim_start())) {
            Some((method, path)) if path.starts_with('/') => Ok((method, path)),
            _ => bail!("a request is a method and a path, as in \"GET /issues/{{id}}\""),
        }
    }

    pub fn is(&self, listed: &Listed) -> bool {
        self.method_and_path().is_ok_and(|(method, path)| method == listed.method && path == listed.path)
    }
}

impl Selection {
    pub(crate) fn wants(&self, listed: &Listed) -> bool {
        let is_open = self.tags.is_empty() && self.operations.is_empty();
        let is_asked = is_open || self.tags.iter().any(|tag| has_tag(listed, tag)) || self.names(listed);
        is_asked
            && !self.except.iter().any(|pattern| has_name(listed, pattern))
            && (!self.read_only || matches!(&*listed.method, "GET" | "HEAD"))
    }

    pub(crate) fn names(&self, listed: &Listed) -> bool {
        self.operations.iter().any(|pattern| has_name(listed, pattern))
    }

    /// This one, widened or narrowed by `more`.
    pub(crate) fn and(&self, more: &Self) -> Self {
        let both = |own: &[String], more: &[String]| {
            own.iter().chain(more.iter().filter(|item| !own.contains(item))).cloned().collect()
        };
        Self {
            tags: both(&self.tags, &more.tags),
            operations: both(&self.operations, &more.operations),
            except: both(&self.except, &more.except),
            read_only: self.read_only || more.read_only,
        }
    }
}

pub(crate) fn has_tag(listed: &Listed, pattern: &str) -> bool {
    listed.tags().iter().any(|tag| WildMatch::new_case_insensitive(pattern).matches(tag))
}

/// By its id, or by the name that is made of that.
pub(crate) fn has_name(listed: &Listed, pattern: &str) -> bool {
    let pattern = WildMatch::new_case_insensitive(pattern);
    pattern.matches(&names::full(listed)) || listed.id().is_some_and(|id| pattern.matches(id))
}

/// Each is a table, or its request alone. `#[serde(untagged)]` would hide what is wrong with a table.
fn entries<'de, D: Deserializer<'de>>(deserializer: D) -> Result<IndexMap<String, Entry>, D::Error> {
    struct Either(Entry);

    impl<'de> Deserialize<'de> for Either {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_any(Self(Entry::default()))
        }
    }

    impl<'de> Visitor<'de> for Either {
        type Value = Self;

        fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
            formatter.write_str("a request such as \"GET /issues\", or a table with one")
        }

        fn visit_str<E: serde::de::Error>(self, request: &str) -> Result<Self, E> {
            Ok(Self(Entry::of(request.into())))
        }

        fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self, A::Error> {
            Entry::deserialize(MapAccessDeserializer::new(table)).map(Self)
        }
    }

    let entries = IndexMap::<String, Either>::deserialize(deserializer)?;
    Ok(entries.into_iter().map(|(name, Either(entry))| (name, entry)).collect())
}
