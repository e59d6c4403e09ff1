//! Where a credential comes from. The config names the place, and never holds the value.

use std::path::{Path, PathBuf};

use bulkhead_sys::paths::{absolute, has_folder};
use bulkhead_sys::search::with_suffix;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::home::Home;
use crate::shorthand::List;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SecretSource {
    Env(String),
    File(PathBuf),
    /// A program and its arguments. What it prints is the secret.
    Command(Vec<String>),
}

impl SecretSource {
    /// The same source, with a path from the config made absolute.
    pub fn located(&self, home: &Home) -> Self {
        match self {
            Self::File(path) => Self::File(home.config_path(path)),
            other => other.clone(),
        }
    }

    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            _ => None,
        }
    }

    /// Wherever a command's program may be found.
    pub fn programs(&self) -> Vec<PathBuf> {
        let places = match self {
            Self::Command(words) if words.is_empty() => Vec::new(),
            Self::Command(words) if has_folder(&words[0]) => {
                vec![with_suffix(&words[0]).into(), words[0].clone().into()]
            }
            Self::Command(words) => {
                let folders = std::env::var_os("PATH").unwrap_or_default();
                std::env::split_paths(&folders).map(|folder| folder.join(with_suffix(&words[0]))).collect()
            }
            _ => Vec::new(),
        };
        places.iter().flat_map(|place| absolute(place)).collect()
    }
}

impl std::fmt::Display for SecretSource {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Env(variable) => write!(formatter, "the variable {variable}"),
            Self::File(path) => write!(formatter, "the file {}", path.display()),
            // Its arguments might hold the secret itself.
            Self::Command(words) => write!(formatter, "the command `{}`", words.first().map_or("", String::as_str)),
        }
    }
}

// The derived form would quote a secret that was written in the config by mistake.
impl<'de> Deserialize<'de> for SecretSource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const FORMS: &str = "{ env = \"NAME\" }, { file = \"PATH\" } or { command = [\"PROGRAM\", \"ARGUMENT\"] }";

        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Table {
            env: Option<String>,
            file: Option<PathBuf>,
            command: Option<List<String>>,
        }

        struct OnlyTables;

        impl<'de> Visitor<'de> for OnlyTables {
            type Value = SecretSource;

            fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str(FORMS)
            }

            fn visit_str<E: serde::de::Error>(self, _: &str) -> Result<SecretSource, E> {
                Err(E::custom(format!("a credential does not belong in the config; say where it is, with {FORMS}")))
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<SecretSource, A::Error> {
                match Table::deserialize(MapAccessDeserializer::new(table))? {
                    Table { env: Some(variable), file: None, command: None } => Ok(SecretSource::Env(variable)),
                    Table { env: None, file: Some(path), command: None } => Ok(SecretSource::File(path)),
                    Table { env: None, file: None, command: Some(words) } => Ok(SecretSource::Command(words.0)),
                    _ => Err(serde::de::Error::custom(format!("a credential has exactly one source: {FORMS}"))),
                }
            }
        }

        deserializer.deserialize_any(OnlyTables)
    }
}
