//! Entries that are on disk but not yet in the chain, as another process kept its lock.

use std::path::{Path, PathBuf};
use std::{fs, io};

use bulkhead_sys::{files, paths};

use super::record::Entry;

const FOLDER: &str = "waiting";

pub fn leave(audit: &Path, entries: &[Entry]) -> io::Result<()> {
    let Some(first) = entries.first() else { return Ok(()) };
    let unique = hex::encode(bulkhead_signing::random_bytes::<8>());
    let file = audit.join(FOLDER).join(format!("{:020}-{unique}.json", first.time.as_nanosecond()));
    files::write_atomically(&file, &serde_json::to_vec(entries)?)
}

/// Oldest first.
pub fn files(audit: &Path) -> Vec<PathBuf> {
    let mut files = paths::entries(&audit.join(FOLDER));
    files.retain(|file| paths::name(file).ends_with(".json"));
    files.sort();
    files
}

pub fn read(file: &Path) -> Vec<Entry> {
    serde_json::from_slice(&fs::read(file).unwrap_or_default()).unwrap_or_default()
}
