//! Files in granted folders. [`grant`] decides what a path may reach, and [`target`] touches it.

mod grant;
mod target;

use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bulkhead_manifest::Access;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::wit::files::{Entry, EntryKind, Host};
use super::{Error, ErrorKind};
use crate::plugin::Plugin;
use crate::runtime::State;
pub use grant::{DirGrant, Dirs, confine, roots};
use grant::{Intent, LastLink};
use target::Target;

const MAX_CHANGES: usize = 10_000;
const MAX_LOCKS: usize = 16;
/// Each lock takes a descriptor, of which the whole server may have no more than 1,024.
const MAX_LOCKS_OF_PLUGIN: usize = 128;
const MAX_LISTED_ENTRIES: usize = 100_000;
const LOCK_RETRY: Duration = Duration::from_millis(5);

/// What one call has done to files so far. Dropping it releases the locks.
#[derive(Default)]
pub struct Usage {
    changes: usize,
    written_bytes: u64,
    locks: Vec<(Target, File, OwnedSemaphorePermit)>,
}

/// The locks that all of a plugin's calls can hold together.
pub struct Locks(Arc<Semaphore>);

impl Default for Locks {
    fn default() -> Self {
        Self(Semaphore::new(MAX_LOCKS_OF_PLUGIN).into())
    }
}

impl State {
    fn locate_to_read(&mut self, slot: &str, path: &str, intent: Intent) -> Result<Target, Error> {
        let call = self.call();
        let target =
            call.granted().and_then(|plugin| grant::locate(plugin, slot, path, Access::Read, intent, LastLink::Follow));
        call.audited("files", target)
    }

    fn locate_to_change(
        &mut self,
        slot: &str,
        path: &str,
        intent: Intent,
        last: LastLink,
        bytes: usize,
    ) -> Result<Target, Error> {
        let call = self.call();
        let target = call.granted().and_then(|plugin| grant::locate(plugin, slot, path, Access::Write, intent, last));
        let target = target.and_then(|target| may_write_itself(&call.plugin, slot).map(|()| target));
        let target = call.audited("files", target.and_then(|target| call.may_write().map(|()| target)))?;
        call.files.changes += 1 + target.missing_folders();
        call.files.written_bytes += bytes as u64;
        let limit = call.plugin.limits.written_mb();
        if call.files.changes > MAX_CHANGES {
            return Err(Error::new(
                ErrorKind::LimitExceeded,
                format!("a call can make at most {MAX_CHANGES} changes to files"),
            ));
        }
        if call.files.written_bytes > limit << 20 {
            return Err(Error::new(
                ErrorKind::LimitExceeded,
                call.plugin.over_limit("the call wrote too much", "written_mb", limit),
            ));
        }
        Ok(target)
    }

    fn change_file(
        &mut self,
        slot: &str,
        path: &str,
        bytes: usize,
        change: impl FnOnce(&Target) -> io::Result<()>,
    ) -> Result<(), Error> {
        let target = self.locate_to_change(slot, path, Intent::File, LastLink::Follow, bytes)?;
        change(&target).map_err(|error| explain(path, error))
    }
}

impl Host for State {
    fn roots(&mut self, slot: String) -> Result<Vec<String>, Error> {
        let roots = grant::roots(self.call().granted()?, &slot)?;
        Ok(roots.iter().map(|root| root.path.to_string_lossy().into()).collect())
    }

    fn resolve(&mut self, slot: String, path: String) -> Result<String, Error> {
        Ok(self.locate_to_read(&slot, &path, Intent::Name)?.path().to_string_lossy().into())
    }

    fn stat(&mut self, slot: String, path: String) -> Result<Option<Entry>, Error> {
        match self.locate_to_read(&slot, &path, Intent::FileOrFolder)?.stat() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            entry => entry.map(Some).map_err(|error| explain(&path, error)),
        }
    }

    fn list_folder(&mut self, slot: String, path: String) -> Result<Vec<Entry>, Error> {
        let target = self.locate_to_read(&slot, &path, Intent::FileOrFolder)?;
        let mut entries = target.list(MAX_LISTED_ENTRIES + 1).map_err(|error| explain(&path, error))?;
        if entries.len() > MAX_LISTED_ENTRIES {
            return Err(Error::new(
                ErrorKind::LimitExceeded,
                format!("{path} has more than {MAX_LISTED_ENTRIES} entries"),
            ));
        }
        let declared = &self.call().plugin.package.manifest.dirs[&slot];
        entries.retain(|entry| entry.kind == EntryKind::Folder || declared.covers_file(&entry.name));
        entries.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(entries)
    }

    fn read(&mut self, slot: String, path: String, offset: u64, length: Option<u64>) -> Result<Vec<u8>, Error> {
        let target = self.locate_to_read(&slot, &path, Intent::File)?;
        let plugin = &self.call().plugin;
        let limit = plugin.limits.memory_mb();
        target.read(offset, length, limit << 20).map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => {
                let what = format!("{path} is larger than the plugin's memory");
                Error::new(ErrorKind::LimitExceeded, plugin.over_limit(&what, "memory_mb", limit))
            }
            _ => explain(&path, error),
        })
    }

    fn write(&mut self, slot: String, path: String, data: Vec<u8>) -> Result<(), Error> {
        self.change_file(&slot, &path, data.len(), |target| target.replace(&data))
    }

    fn create(&mut self, slot: String, path: String, data: Vec<u8>) -> Result<(), Error> {
        self.change_file(&slot, &path, data.len(), |target| target.create(&data))
    }

    fn append(&mut self, slot: String, path: String, data: Vec<u8>) -> Result<(), Error> {
        self.change_file(&slot, &path, data.len(), |target| target.append(&data))
    }

    fn truncate(&mut self, slot: String, path: String, length: u64) -> Result<(), Error> {
        self.change_file(&slot, &path, 0, |target| target.truncate(length))
    }

    fn remove(&mut self, slot: String, path: String) -> Result<(), Error> {
        let target = self.locate_to_change(&slot, &path, Intent::FileOrFolder, LastLink::Keep, 0)?;
        target.remove().map_err(|error| explain(&path, error))
    }

    fn set_executable(&mut self, slot: String, path: String, executable: bool) -> Result<(), Error> {
        self.change_file(&slot, &path, 0, |target| target.set_executable(executable))
    }

    async fn lock(&mut self, slot: String, path: String, wait_milliseconds: u64) -> Result<(), Error> {
        let target = self.locate_to_read(&slot, &path, Intent::FileOrFolder)?;
        let call = self.call();
        let locks = &mut call.files.locks;
        if locks.iter().any(|(held, ..)| held.path() == target.path()) {
            return Ok(());
        }
        if locks.len() == MAX_LOCKS {
            return Err(Error::new(ErrorKind::LimitExceeded, format!("a call can hold at most {MAX_LOCKS} locks")));
        }
        let permit = call.plugin.locks.0.clone().try_acquire_owned().map_err(|_| {
            let message = format!("a plugin's calls can hold at most {MAX_LOCKS_OF_PLUGIN} locks together; try again");
            Error::new(ErrorKind::LimitExceeded, message)
        })?;
        let file = target.open_to_lock().map_err(|error| explain(&path, error))?;
        let start = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(explain(&path, error)),
                Err(TryLockError::WouldBlock) if start.elapsed() >= Duration::from_millis(wait_milliseconds) => {
                    return Err(Error::new(
                        ErrorKind::Conflict,
                        format!("another call is working on {path}; try again"),
                    ));
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_RETRY).await,
            }
        }
        locks.push((target, file, permit));
        Ok(())
    }
}

/// Where `name` is in a granted folder, whatever the slot's suffixes. A link there is not followed.
pub fn entry_of_root(plugin: &Plugin, slot: &str, name: &str) -> Result<PathBuf, Error> {
    Ok(grant::locate(plugin, slot, name, Access::Read, Intent::Name, LastLink::Keep)?.path().into())
}

fn may_write_itself(plugin: &Plugin, slot: &str) -> Result<(), Error> {
    match plugin.package.manifest.dirs[slot].programs_write {
        true => Err(Error::new(ErrorKind::Forbidden, format!("only the plugin's programs may write to `dirs.{slot}`"))),
        false => Ok(()),
    }
}

fn explain(path: &str, error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => Error::new(ErrorKind::NotFound, format!("{path} does not exist")),
        io::ErrorKind::AlreadyExists => Error::new(ErrorKind::Conflict, format!("{path} exists already")),
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::new(
            ErrorKind::Failed,
            format!("cannot write {path}: the disk is full. Nothing was changed; free some space and try again"),
        ),
        io::ErrorKind::InvalidInput | io::ErrorKind::IsADirectory | io::ErrorKind::NotADirectory => {
            Error::new(ErrorKind::InvalidArgument, format!("cannot use {path}: {error}"))
        }
        _ => Error::new(ErrorKind::Failed, format!("cannot use {path}: {error}")),
    }
}
