//! Where a credential comes from. The config names the place, and never holds the value.

use std::path::{Path, PathBuf};

use bulkhead_sys::paths::{absolute, has_folder};
use bulkhead_sys::search::with_suffix;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::home::Home;
use crate::rules::{Allowed, Pattern, Place};
use crate::shorthand::List;
use crate::text::fits;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SecretSource {
    Env(String),
    File(PathBuf),
    /// A program and its arguments. What it prints is the secret.
    Command(Vec<String>),
}

/// The sources that a team's policy allows a plugin.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AllowedSecrets {
    pub env: Allowed<Pattern>,
    pub file: Allowed<Place>,
    pub command: Allowed<AllowedCommand>,
    pub login: Option<bool>,
}

/// A program's whole path, and a pattern for each argument.
#[derive(Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(crate) struct AllowedCommand(Vec<String>);

impl AllowedCommand {
    pub fn fits(&self, words: &[String]) -> bool {
        self.0.len() == words.len() && self.0.iter().zip(words).all(|(pattern, word)| fits(pattern, word))
    }
}

impl TryFrom<toml::Value> for AllowedCommand {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        // A name alone would be looked for on the user's own PATH.
        let is_whole = |program: &String| Path::new(program).is_absolute() && !program.contains(['*', '?']);
        let words = value.try_into::<Vec<String>>().ok().filter(|words| words.first().is_some_and(is_whole));
        words
            .map(Self)
            .ok_or("each command is a list that starts with a whole path, as in [[\"/usr/bin/pass\", \"show\", \"*\"]]")
    }
}

impl std::fmt::Display for AllowedCommand {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "`{}`", self.0.join(" "))
    }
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
