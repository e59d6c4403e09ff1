//! Where a credential comes from. The config names the place, and never holds the value.

mod redactor;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::config::List;
use crate::home::Home;
pub use redactor::Redactor;

const MAX_SECRET_BYTES: u64 = 1 << 20;
/// Long enough for a person to unlock a password manager.
const COMMAND_PATIENCE: Duration = Duration::from_secs(60);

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
            Self::Command(words) if words[0].contains('/') => vec![PathBuf::from(&words[0])],
            Self::Command(words) => {
                let folders = std::env::var_os("PATH").unwrap_or_default();
                std::env::split_paths(&folders).map(|folder| folder.join(&words[0])).collect()
            }
            _ => Vec::new(),
        };
        places.iter().flat_map(|place| crate::home::absolute(place)).collect()
    }

    /// The value, without the white space around it.
    pub fn read(&self) -> Result<String> {
        let text = match self {
            Self::Env(variable) => std::env::var(variable).unwrap_or_default(),
            Self::File(path) => {
                File::open(path).and_then(bounded_text).with_context(|| format!("cannot read {self}"))?
            }
            Self::Command(words) => run(words).with_context(|| format!("{self} gave no credential"))?,
        };
        match (text.trim_start_matches('\u{feff}').trim(), self) {
            ("", Self::Env(variable)) => bail!("{variable} is required: set it in the server's environment"),
            ("", _) => bail!("the credential from {self} is empty"),
            (secret, _) => Ok(secret.into()),
        }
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

fn bounded_text(source: impl Read) -> io::Result<String> {
    let text = io::read_to_string(source.take(MAX_SECRET_BYTES + 1))?;
    match text.len() as u64 > MAX_SECRET_BYTES {
        true => Err(io::Error::other(format!("a credential has at most {} MiB", MAX_SECRET_BYTES >> 20))),
        false => Ok(text),
    }
}

/// The command's stderr is dropped, as it might quote the secret.
fn run(words: &[String]) -> Result<String> {
    let (program, arguments) = words.split_first().context("the command is empty")?;
    let mut command = Command::new(crate::home::expand_tilde(Path::new(program)));
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child =
        command.spawn().context("it cannot be started; a command is a list, such as [\"pass\", \"NAME\"]")?;
    let (stdout, (sender, printed)) = (child.stdout.take().expect("stdout is piped"), mpsc::channel());
    std::thread::spawn(move || sender.send(bounded_text(stdout)));
    let printed = printed.recv_timeout(COMMAND_PATIENCE);
    if !matches!(printed, Ok(Ok(_))) {
        _ = child.kill();
    }
    let status = child.wait()?;
    let text = printed.with_context(|| format!("it took more than {} seconds", COMMAND_PATIENCE.as_secs()))??;
    ensure!(status.success(), "it ended with {status}; run it yourself to see why");
    Ok(text)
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
