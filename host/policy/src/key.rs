//! The name of one grant in a plugin's config, such as `dirs.documents`.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow};
use serde::de::IntoDeserializer;
use serde::de::value::{self, StrDeserializer};
use serde::{Deserialize, Serialize};

/// Each has a module in `kinds`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Dirs,
    Endpoints,
    Programs,
    Paths,
    Ports,
    Logins,
    Env,
    Settings,
    Tools,
    Approval,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Key {
    pub kind: Kind,
    /// The manifest's name for a slot, a setting or a tool. `env` has none.
    pub slot: String,
}

impl Kind {
    pub fn key(self, slot: &str) -> Key {
        Key { kind: self, slot: slot.into() }
    }

    pub fn named(name: &str) -> Option<Self> {
        let name: StrDeserializer<value::Error> = name.into_deserializer();
        Self::deserialize(name).ok()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Key {
    /// Its place in the plugin's table.
    pub fn path(&self) -> Vec<String> {
        [self.kind.to_string(), self.slot.clone()].into_iter().filter(|part| !part.is_empty()).collect()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.path().join("."))
    }
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (kind, slot) = text.split_once('.').unwrap_or((text, ""));
        Kind::named(kind).map(|kind| kind.key(slot)).ok_or_else(|| anyhow!("`{text}` is not the key of a grant"))
    }
}

impl TryFrom<String> for Key {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        key.to_string()
    }
}

/// Any key under a plugin's table, written as in TOML, so that a part with a dot in it has quotes.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct KeyPath(pub Vec<String>);

impl KeyPath {
    pub fn parts(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }

    pub fn kind(&self) -> Option<Kind> {
        Kind::named(self.0.first()?)
    }

    /// Whether `other` is this key, or lies under it.
    pub fn covers(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }

    pub fn join(&self, part: &str) -> Self {
        Self([&self.0[..], &[part.into()]].concat())
    }
}

impl From<&Key> for KeyPath {
    fn from(key: &Key) -> Self {
        Self(key.path())
    }
}

impl FromStr for KeyPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = toml_edit::Key::parse(text).map_err(|_| {
            anyhow!(
                "`{text}` is not a key; join its parts with dots, and put quotes around any that is not a plain word"
            )
        })?;
        Ok(Self(parts.iter().map(|part| part.get().into()).collect()))
    }
}

impl TryFrom<String> for KeyPath {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let parts: Vec<_> = self.0.iter().map(|part| toml_edit::Key::new(part).to_string()).collect();
        formatter.write_str(&parts.join("."))
    }
}
