//! Makes every change to a file in one order: a copy of what is there, a record of what is about to happen, and
//! then the change.

use std::io;
use std::path::Path;
use std::sync::Mutex;

use bulkhead_policy::home::Home;
use bulkhead_sys::folder::{self, Rights, identity};
use bulkhead_sys::paths;
use cap_std::fs::{File, Metadata};
use jiff::Timestamp;

use super::shelf::{self, Shelf, Written};
use super::{Before, Change};
use crate::audit::{self, Action, Ending, Touch, Witness};
use crate::target::{Fault, Found, Kind, Target, sha256};
use crate::wit::Error;

/// A plugin's shelf, which is opened on first use and stays open between its calls.
pub struct Shelved {
    home: Home,
    plugin: String,
    shelf: Mutex<Option<Shelf>>,
}

/// The changes of one call.
pub struct Keeper<'a> {
    pub shelved: &'a Shelved,
    pub witness: &'a Witness,
    /// In bytes. The user's own `undo` has none.
    pub quota: Option<u64>,
    /// The number in the last id.
    pub count: &'a mut u32,
}

#[derive(Debug, thiserror::Error)]
pub enum Refused {
    #[error("it is marked read-only")]
    ReadOnly,
    #[error("there is no room for a copy of it")]
    NoRoom,
    #[error("no copy of it can be kept: {0}")]
    NoCopy(String),
    #[error("{}", .0.message)]
    Unrecorded(Error),
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// What is known of a place that is about to be replaced or removed.
struct Old<'a> {
    found: &'a Found,
    is_own: bool,
}

impl From<io::Error> for Refused {
    fn from(error: io::Error) -> Self {
        Self::Fault(error.into())
    }
}

impl Shelved {
    pub fn new(home: &Home, plugin: &str) -> Self {
        Self { home: home.clone(), plugin: plugin.into(), shelf: Mutex::default() }
    }

    fn with<T>(&self, work: impl FnOnce(&mut Shelf) -> anyhow::Result<T>) -> Result<T, Refused> {
        let mut shelf = self.shelf.lock().unwrap();
        shelf.take_if(|shelf| !shelf.is_still_there());
        let outcome = match &mut *shelf {
            Some(shelf) => work(shelf),
            closed => Shelf::open(&self.home, &self.plugin).and_then(|shelf| work(closed.insert(shelf))),
        };
        outcome.map_err(|fault| Refused::NoCopy(shelf::explain(&self.home, &self.plugin, &fault)))
    }
}

impl Keeper<'_> {
    /// `hash` is that of the new contents, if the plugin has written them.
    pub fn put_file(
        &mut self,
        target: &Target,
        found: Option<&Found>,
        hash: Option<&str>,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<(), Refused> {
        let old = found.map(|found| self.old(target, found)).transpose()?;
        // Writing the user's file back as it is does not make it the plugin's.
        let is_still_users = old.as_ref().filter(|old| !old.is_own).is_some_and(|Old { found, .. }| {
            hash.is_some_and(|new| found.file().and_then(sha256).is_ok_and(|old| old == new))
        });
        let made = self.replace(target, old, || target.put_file(found, fill))?;
        let written = |hash: &str| Written { identity: identity(&made), sha256: Some(hash.into()) };
        self.set_written(target, hash.filter(|_| !is_still_users).map(written));
        Ok(())
    }

    pub fn put_link(&mut self, target: &Target, found: Option<&Found>, to: &Path) -> Result<(), Refused> {
        let old = found.map(|found| self.old(target, found)).transpose()?;
        self.replace(target, old, || target.put_link(found, to))
    }

    pub fn make_folder(&mut self, target: &Target, rights: Rights) -> Result<(), Refused> {
        self.replace(target, None, || target.make_folder(rights))
    }

    pub fn remove(&mut self, target: &Target, found: &Found) -> Result<(), Refused> {
        let kept = self.keep(target, self.old(target, found)?)?;
        self.change(target, Action::Removed, kept, || target.remove(found))?;
        self.set_written(target, None);
        Ok(())
    }

    pub fn append(&mut self, target: &Target, found: &Found, data: &[u8]) -> Result<(), Refused> {
        writable(found)?.file()?;
        let length = found.metadata.len();
        let kept = self.note(target.path(), Before::Shorter { length, grown_to: length + data.len() as u64 });
        let (before, after) = self.change(target, Action::Written, vec![kept], || target.append(data))?;
        if self.written(target).is_some_and(|written| written.identity == identity(&before)) {
            self.stays_own(target, &after);
        }
        Ok(())
    }

    pub fn truncate(&mut self, target: &Target, found: &Found, length: u64) -> Result<(), Refused> {
        found.file()?;
        let old = self.old(target, found)?;
        if length < found.metadata.len() {
            let is_own = old.is_own;
            let after = self.replace(target, Some(old), || target.truncate(found, length))?;
            if is_own {
                self.stays_own(target, &after);
            }
        }
        Ok(())
    }

    /// Nothing is kept, as undoing this could only open the file to others.
    pub fn make_private(&mut self, target: &Target, found: &Found) -> Result<(), Refused> {
        let (file, rights) = (found.file()?, found.rights);
        if rights.for_owner_only() == rights {
            return Ok(());
        }
        self.change(target, Action::Written, Vec::new(), || Ok(rights.for_owner_only().give_to(file)?))
    }

    pub fn set_executable(&mut self, target: &Target, found: &Found, executable: bool) -> Result<(), Refused> {
        let (file, rights) = (found.file()?, found.rights);
        if rights.with_executable(executable) == rights {
            return Ok(());
        }
        let before = Before::Mode { executable: folder::is_executable(&writable(found)?.metadata) };
        let kept = vec![self.note(target.path(), before)];
        self.change(target, Action::Written, kept, || Ok(rights.with_executable(executable).give_to(file)?))
    }

    fn replace<T>(
        &mut self,
        target: &Target,
        old: Option<Old>,
        deed: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<T, Refused> {
        let kept = match old {
            Some(old) => self.keep(target, old)?,
            None => {
                let made = target.missing_folders().into_iter().rev().chain([target.path()]);
                made.map(|path| self.note(path, Before::Nothing)).collect()
            }
        };
        self.change(target, Action::Written, kept, deed)
    }

    fn change<T>(
        &self,
        target: &Target,
        action: Action,
        kept: Vec<Change>,
        deed: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<T, Refused> {
        let undo = kept.iter().find(|kept| kept.is_copy()).map(|copy| copy.id.clone());
        let touch = Touch::new(audit::Target::file(target.path(), action, undo), true);
        let outcome = self.witness.begin(vec![touch]).map_err(Refused::Unrecorded).and_then(|begun| {
            let outcome = deed();
            let ending = match outcome {
                Ok(_) => Ending::Done(None),
                Err(Fault::Unsynced(_)) => Ending::Unknown,
                Err(_) => Ending::Failed,
            };
            self.witness.end(begun, ending);
            Ok(outcome?)
        });
        if !matches!(outcome, Ok(_) | Err(Refused::Fault(Fault::Unsynced(_)))) {
            _ = self.shelved.with(|shelf| kept.iter().try_for_each(|kept| shelf.discard(&kept.id)));
        }
        outcome
    }

    fn old<'f>(&self, target: &Target, found: &'f Found) -> Result<Old<'f>, Refused> {
        writable(found)?;
        let is_own = self.written(target).is_some_and(|Written { identity, sha256: written }| {
            identity == found.identity()
                && written.is_none_or(|written| found.file().and_then(sha256).is_ok_and(|now| now == written))
        });
        Ok(Old { found, is_own })
    }

    fn keep(&mut self, target: &Target, Old { found, is_own }: Old) -> Result<Vec<Change>, Refused> {
        let rights = found.rights;
        let (before, contents, bytes) = match &found.kind {
            Kind::File(file) => (Before::File { rights }, Some(file.try_clone()?.into_std()), found.metadata.len()),
            Kind::Link(to) => (Before::Link { to: paths::to_bytes(to).into() }, None, 0),
            Kind::Folder => return Ok(vec![self.note(target.path(), Before::Folder { rights })]),
        };
        let copy = Change { bytes, is_own, ..self.next(target.path(), before) };
        match self.shelved.with(|shelf| shelf.keep(&copy, contents.as_ref(), self.quota))? {
            true => Ok(vec![copy]),
            false if is_own => Ok(vec![self.note(target.path(), Before::Dropped)]),
            false => Err(Refused::NoRoom),
        }
    }

    /// Nothing is lost without a note, so a change never waits for one.
    fn note(&mut self, path: &Path, before: Before) -> Change {
        let note = self.next(path, before);
        _ = self.shelved.with(|shelf| shelf.keep(&note, None, self.quota));
        note
    }

    fn next(&mut self, path: &Path, before: Before) -> Change {
        *self.count += 1;
        let (call, tool) = (self.witness.id().to_owned(), self.witness.name().into());
        let (id, plugin) = (format!("{call}-{}", self.count), self.shelved.plugin.clone());
        Change { id, call, time: Timestamp::now(), plugin, tool, path: path.into(), before, bytes: 0, is_own: false }
    }

    fn written(&self, target: &Target) -> Option<Written> {
        self.shelved.with(|shelf| shelf.written(target.path())).ok()?
    }

    fn stays_own(&self, target: &Target, now: &Metadata) {
        self.set_written(target, Some(Written { identity: identity(now), sha256: None }));
    }

    /// If this fails the file counts as the user's, which is the safe side.
    fn set_written(&self, target: &Target, written: Option<Written>) {
        _ = self.shelved.with(|shelf| shelf.set_written(target.path(), written));
    }
}

fn writable(found: &Found) -> Result<&Found, Refused> {
    if found.is_read_only { Err(Refused::ReadOnly) } else { Ok(found) }
}
