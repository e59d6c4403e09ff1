//! What plugins have replaced or removed, kept so that the user can have it back.

mod keeper;
mod restore;
mod shelf;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use bulkhead_policy::home::Home;
use bulkhead_sys::folder::Rights;
use bulkhead_sys::{files, paths};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use keeper::{Keeper, Refused, Shelved};
pub use restore::{Outcome, Restorer};
use shelf::Shelf;

/// One change to one path.
#[derive(Debug, Clone)]
pub struct Change {
    /// Its call's, a hyphen, and a number.
    pub id: String,
    pub call: String,
    pub time: Timestamp,
    pub plugin: String,
    pub tool: String,
    pub path: PathBuf,
    pub before: Before,
    /// The size of the copy.
    pub bytes: u64,
    /// The plugin itself had written what it replaced.
    pub is_own: bool,
}

/// How a path was before a change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Before {
    File {
        rights: Rights,
    },
    Link {
        to: Vec<u8>,
    },
    Folder {
        rights: Rights,
    },
    Nothing,
    /// A file that was appended to.
    Shorter {
        length: u64,
        grown_to: u64,
    },
    Mode {
        executable: bool,
    },
    /// A file whose copy has been erased, or had no room.
    Dropped,
}

/// Some of the changes.
#[derive(Clone, Copy)]
pub enum Choice<'a> {
    All,
    /// A change's, or a call's.
    Id(&'a str),
    /// Those to a file, or to anything in a folder.
    Under(&'a Path),
}

impl Change {
    /// The others are notes, which let a whole call be undone.
    pub fn is_copy(&self) -> bool {
        matches!(self.before, Before::File { .. } | Before::Link { .. })
    }
}

/// Of every plugin, installed or not, and oldest first.
pub fn changes(home: &Home, choice: Choice) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for plugin in plugins(home) {
        changes.extend(on_shelf(home, &plugin, |shelf| shelf.expire().and_then(|()| shelf.changes(choice)))?);
    }
    changes.sort_by_key(|change| change.time);
    Ok(changes)
}

/// Those of a plugin's copies that are still kept.
pub fn kept(home: &Home, plugin: &str, ids: &[&str]) -> Result<Vec<Change>> {
    if ids.is_empty() || !plugins(home).iter().any(|known| known == plugin) {
        return Ok(Vec::new());
    }
    let found =
        on_shelf(home, plugin, |shelf| ids.iter().map(|id| shelf.changes(Choice::Id(id))).collect::<Result<Vec<_>>>())?;
    Ok(found.into_iter().flatten().filter(Change::is_copy).collect())
}

pub fn forget(home: &Home, copies: &[Change]) -> Result<()> {
    for same in copies.chunk_by(|one, next| one.plugin == next.plugin) {
        on_shelf(home, &same[0].plugin, |shelf| shelf.forget(same))?;
    }
    Ok(())
}

/// Erases what has expired, and what a killed server left half made.
pub(crate) fn sweep(home: &Home) {
    for plugin in plugins(home) {
        _ = on_shelf(home, &plugin, Shelf::sweep).inspect_err(|fault| log::warn!("{fault:#}"));
    }
}

/// For a plugin that is gone. Its copies are the user's files and stay, and no later plugin of its name has written
/// anything yet.
pub(crate) fn disown(home: &Home, plugin: &str) -> Result<()> {
    let folder = home.undo().join(plugin);
    let has_copies = |shelf: &mut Shelf| Ok(shelf.disown()?.changes(Choice::All)?.iter().any(Change::is_copy));
    if folder.exists() && !on_shelf(home, plugin, has_copies)? {
        files::remove(&folder)?;
    }
    Ok(())
}

fn plugins(home: &Home) -> Vec<String> {
    paths::entries(&home.undo()).iter().filter(|entry| entry.is_dir()).map(|entry| paths::name(entry).into()).collect()
}

fn on_shelf<T>(home: &Home, plugin: &str, work: impl FnOnce(&mut Shelf) -> Result<T>) -> Result<T> {
    let outcome = Shelf::open(home, plugin).and_then(|mut shelf| work(&mut shelf));
    outcome.map_err(|fault| anyhow!("cannot use the copies in {}", shelf::explain(home, plugin, &fault)))
}
