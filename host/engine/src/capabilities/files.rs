//! Files in granted folders. Policy decides what a path may reach, and [`target`] touches it.

mod target;

use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bulkhead_manifest::Access;
use bulkhead_policy::places::{Intent, LastLink};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::call::Call;
use crate::wit::files::{Entry, EntryKind, Host};
use crate::wit::{Error, ErrorKind};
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

pub struct Files<'a> {
    pub call: &'a mut Call,
    pub usage: &'a mut Usage,
    pub locks: &'a Locks,
}

impl Files<'_> {
    fn locate_to_read(&mut self, slot: &str, path: &str, intent: Intent) -> Result<Target, Error> {
        let place = self.call.with_places(|places| places.locate(slot, path, Access::Read, intent, LastLink::Follow));
        self.call.audited("files", place).map(Target::from)
    }

    fn locate_to_change(
        &mut self,
        slot: &str,
        path: &str,
        intent: Intent,
        last: LastLink,
        bytes: usize,
    ) -> Result<Target, Error> {
        let place = self.call.with_places(|places| places.locate(slot, path, Access::Write, intent, last));
        let place = place.and_then(|place| self.may_write(slot).map(|()| place));
        let target = Target::from(self.call.audited("files", place)?);
        self.usage.changes += 1 + target.missing_folders();
        self.usage.written_bytes += bytes as u64;
        let limit = self.call.plugin.limits.written_mb();
        let message = if self.usage.changes > MAX_CHANGES {
            format!("a call can make at most {MAX_CHANGES} changes to files")
        } else if self.usage.written_bytes > limit << 20 {
            self.call.plugin.advisor.over_limit("the call wrote too much", "written_mb", limit)
        } else {
            return Ok(target);
        };
        Err(Error::new(ErrorKind::LimitExceeded, message))
    }

    fn may_write(&self, slot: &str) -> Result<(), Error> {
        if self.call.plugin.manifest().dirs[slot].programs_write {
            let message = format!("only the plugin's programs may write to `dirs.{slot}`");
            return Err(Error::new(ErrorKind::Forbidden, message));
        }
        self.call.may_write()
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

impl Host for Files<'_> {
    fn roots(&mut self, slot: String) -> Result<Vec<String>, Error> {
        let roots = self.call.with_places(|places| places.roots(&slot))?;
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
        let declared = &self.call.plugin.manifest().dirs[&slot];
        entries.retain(|entry| entry.kind == EntryKind::Folder || declared.covers_file(&entry.name));
        entries.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(entries)
    }

    fn read(&mut self, slot: String, path: String, offset: u64, length: Option<u64>) -> Result<Vec<u8>, Error> {
        let target = self.locate_to_read(&slot, &path, Intent::File)?;
        let mut part = target.open_part(offset, length).map_err(|error| explain(&path, error))?;
        let (plugin, bytes) = (&self.call.plugin, part.limit());
        if bytes > plugin.limits.memory_mb() << 20 {
            let what = format!("{path} is larger than the plugin's memory");
            let message = plugin.advisor.over_limit(&what, "memory_mb", plugin.limits.memory_mb());
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        self.call.reserve_memory(bytes as usize)?;
        let mut data = Vec::with_capacity(bytes as usize);
        part.read_to_end(&mut data).map_err(|error| explain(&path, error))?;
        Ok(data)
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
        let locks = &mut self.usage.locks;
        if locks.iter().any(|(held, ..)| held.path() == target.path()) {
            return Ok(());
        }
        if locks.len() == MAX_LOCKS {
            return Err(Error::new(ErrorKind::LimitExceeded, format!("a call can hold at most {MAX_LOCKS} locks")));
        }
        let permit = self.locks.0.clone().try_acquire_owned().map_err(|_| {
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
