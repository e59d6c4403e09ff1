//! The repository's `.env`, from which copperhead fills every variable that is not set.
//!
//! The manifest sets those that would choose an endpoint, a key or a program, mostly to nothing.

use crate::fault::{Fault, Kind};
use crate::repo::REPO;

const SECRET_SUFFIXES: [&str; 4] = ["_KEY", "_SECRET", "_TOKEN", "_PASSWORD"];
const MIN_SECRET_LENGTH: usize = 8;

pub struct Dotenv(Vec<(String, String)>);

impl Dotenv {
    /// Like copperhead, takes a file that cannot be read for an empty one.
    pub fn read() -> Self {
        let bytes = REPO.read(".env").unwrap_or_default();
        Self(String::from_utf8_lossy(&bytes).split('\n').filter_map(assignment).collect())
    }

    pub fn secrets(&self) -> impl Iterator<Item = (&str, &str)> {
        let entries = self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        entries.filter(|(name, value)| is_secret(name) && value.len() >= MIN_SECRET_LENGTH)
    }

    /// Git tells an empty variable from an unset one, so its own cannot be masked.
    pub fn require_no_git_variable(&self) -> Result<(), Fault> {
        let is_identity = |name: &str| name.starts_with("GIT_AUTHOR_") || name.starts_with("GIT_COMMITTER_");
        match self.0.iter().find(|(name, _)| name.starts_with("GIT_") && !is_identity(name) && !is_secret(name)) {
            Some((name, _)) => Err(Kind::Refusal.because(format!(
                "The repository's .env sets {name}. copperhead would pass it to git, where such a variable can choose \
                 a program or another repository. Remove that line."
            ))),
            None => Ok(()),
        }
    }
}

fn is_secret(name: &str) -> bool {
    SECRET_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// White space as JavaScript has it, which includes the byte order mark.
fn is_space(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

/// Reads a line as copperhead does: no escapes, no interpolation, and a comment only outside quotes.
fn assignment(line: &str) -> Option<(String, String)> {
    let (left, value) = line.split_once('=')?;
    let mut words = left.split(is_space).filter(|word| !word.is_empty());
    let name = match (words.next()?, words.next(), words.next()) {
        (name, None, _) | ("export", Some(name), None) => name,
        _ => return None,
    };
    let value = value.trim_matches(is_space);
    let quoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    let value = quoted.unwrap_or_else(|| value.split_once(" #").map_or(value, |(value, _)| value.trim_end()));
    let is_name = name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    is_name.then(|| (name.into(), value.into()))
}
