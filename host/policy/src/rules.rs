//! How a team's policy says what it allows under a key.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use bulkhead_sys::managed::account_folder;
use bulkhead_sys::paths::{as_on_disk, plain, real_path, without_dots};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

use crate::text::fits;

/// Stands for any value, any slot or any plugin.
pub const ANY: &str = "*";

#[derive(Debug, Clone, Default)]
pub enum Allowed<T> {
    #[default]
    Unlisted,
    Any,
    Only(Vec<T>),
}

/// By slot.
pub type Slots<T> = BTreeMap<String, T>;

/// A slot's table, or what its main key allows.
#[derive(Debug, Clone, Default)]
pub struct MainKey<T>(pub T);

pub trait HasMainKey {
    const MAIN_KEY: &str;
}

/// A name, in which `*` stands for any characters.
#[derive(Debug, Clone, Deserialize)]
pub struct Pattern(String);

/// A file, or a folder with all that is in it. No link in it is followed, as a user could make one.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "PathBuf")]
pub struct Place(pub PathBuf);

impl<'de, T: DeserializeOwned> Deserialize<'de> for Allowed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = match toml::Value::deserialize(deserializer)? {
            toml::Value::Array(items) => items,
            item => vec![item],
        };
        if items.iter().any(|item| item.as_str() == Some(ANY)) {
            return Ok(Self::Any);
        }
        let items = items.into_iter().map(|item| item.try_into().map_err(|error| D::Error::custom(error.message())));
        items.collect::<Result<_, _>>().map(Self::Only)
    }
}

impl<'de, T: HasMainKey + DeserializeOwned> Deserialize<'de> for MainKey<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let table = match toml::Value::deserialize(deserializer)? {
            toml::Value::Table(table) => table,
            value => toml::Table::from_iter([(T::MAIN_KEY.into(), value)]),
        };
        table.try_into().map(Self).map_err(|error| D::Error::custom(error.message()))
    }
}

impl<T> Allowed<T> {
    /// `None` if anything is allowed.
    pub fn list(&self, allows_unlisted: bool) -> Option<&[T]> {
        match self {
            Self::Unlisted => (!allows_unlisted).then_some(&[]),
            Self::Any => None,
            Self::Only(items) => Some(items),
        }
    }
}

impl Pattern {
    pub fn fits(&self, name: &str) -> bool {
        fits(&self.0, name)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Place {
    pub fn holds(&self, path: &Path) -> bool {
        real_path(path).starts_with(&self.0)
    }

    /// A spelling of a program that stays in this place. A link that lies here counts, wherever it leads.
    pub fn program(&self, path: &Path) -> Option<PathBuf> {
        let beside_its_link = real_path(path.parent()?).join(path.file_name()?);
        let exact = Some(path.to_owned()).filter(|path| *path == self.0);
        exact.or([beside_its_link, real_path(path)].into_iter().find(|path| path.starts_with(&self.0)))
    }
}

impl TryFrom<PathBuf> for Place {
    type Error = String;

    fn try_from(path: PathBuf) -> Result<Self, String> {
        let whole = match path.strip_prefix("~") {
            _ if path.to_string_lossy().contains('*') => {
                return Err(format!("{} has a `*`; name a folder, which covers all that is in it", path.display()));
            }
            Ok(below) => account_folder().ok_or("this user's account names no folder for `~`")?.join(below),
            Err(_) if path.is_absolute() => plain(&path),
            Err(_) => return Err(format!("{} must be a whole path, or start with ~/", path.display())),
        };
        Ok(Self(as_on_disk(&without_dots(&whole))))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.display().fmt(formatter)
    }
}

/// Whether `name` is `pattern`, or lies below a pattern of the form `*.DOMAIN`.
pub fn is_host(pattern: &str, name: &str) -> bool {
    pattern.strip_prefix('*').map_or(pattern == name, |domain| name.ends_with(domain))
}
