//! Tells an edit by hand from a command's, by keeping digests of the config as it was last accounted for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use bulkhead_signing::Digest;
use bulkhead_sys::{files, locks};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::file;
use crate::home::Home;

/// As in `plugins.NAME.dirs.SLOT`.
const KEY_DEPTH: usize = 4;
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

pub struct Edit {
    /// `found` for a config that was not known before, `edited`, `broken` or `removed`.
    pub outcome: &'static str,
    /// Those that were added, changed or removed.
    pub keys: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Known {
    /// `None` if there is no config.
    text: Option<String>,
    keys: BTreeMap<String, String>,
}

/// Hands an edit by hand to `record`, unless some process has recorded it already.
pub fn notice(home: &Home, record: impl FnOnce(Edit) -> bool) {
    if is_accounted_for(home) {
        return;
    }
    let Ok(_others_wait) = locks::lock_folder_within(&home.seen(), LOCK_PATIENCE) else { return };
    let (known, text) = (known(home), text(home));
    if known.text == digest(&text) {
        return;
    }
    let (outcome, keys) = match text.as_deref().map(keys) {
        // The edit that puts it right is then compared with what was there before.
        None => ("removed", known.keys.clone()),
        Some(None) => ("broken", known.keys.clone()),
        Some(Some(keys)) => (if known_file(home).exists() { "edited" } else { "found" }, keys),
    };
    let changed = known.keys.keys().chain(keys.keys()).filter(|key| known.keys.get(*key) != keys.get(*key));
    let changed: BTreeSet<_> = changed.collect();
    // An empty table is a key of its own only until it has others.
    let is_filled = |table: &String| changed.iter().any(|key| key.starts_with(&format!("{table}.")));
    if record(Edit { outcome, keys: changed.iter().filter(|key| !is_filled(key)).map(ToString::to_string).collect() }) {
        remember(home, &Known { text: digest(&text), keys });
    }
}

/// Has `write` replace the config with `text`, so that it is not taken for an edit by hand, and hides none.
pub(super) fn by_command(home: &Home, text: &str, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let _others_wait = locks::lock_folder_within(&home.seen(), LOCK_PATIENCE);
    let was_accounted_for = is_accounted_for(home);
    write()?;
    if was_accounted_for {
        remember(home, &Known { text: digest(&Some(text.into())), keys: keys(text.as_bytes()).unwrap_or_default() });
    }
    Ok(())
}

fn is_accounted_for(home: &Home) -> bool {
    known(home).text == digest(&text(home))
}

/// A pipe is left alone, as it can be read only once.
fn text(home: &Home) -> Option<Vec<u8>> {
    Some(home.config_file()).filter(|file| file.is_file()).and_then(|file| fs::read(file).ok())
}

fn digest(text: &Option<Vec<u8>>) -> Option<String> {
    text.as_ref().map(|text| Digest::of(text).to_string())
}

fn keys(text: &[u8]) -> Option<BTreeMap<String, String>> {
    fn collect(table: &Table, path: &[&str], keys: &mut BTreeMap<String, String>) {
        for (name, value) in table {
            let path = [path, &[name]].concat();
            match value {
                Value::Table(inner) if path.len() < KEY_DEPTH && !inner.is_empty() => collect(inner, &path, keys),
                _ => _ = keys.insert(path.join("."), Digest::of(value.to_string()).to_string()),
            }
        }
    }

    let mut keys = BTreeMap::new();
    collect(&toml::from_slice(text).ok()?, &[], &mut keys);
    Some(keys)
}

fn known(home: &Home) -> Known {
    serde_json::from_slice(&fs::read(known_file(home)).unwrap_or_default()).unwrap_or_default()
}

/// If this fails, the edit is recorded again.
fn remember(home: &Home, known: &Known) {
    _ = files::write_unsynced(&known_file(home), &serde_json::to_vec(known).unwrap_or_default());
}

fn known_file(home: &Home) -> PathBuf {
    file::in_seen(home, "audited.")
}
