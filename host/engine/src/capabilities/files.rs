//! Files in granted folders. Policy decides what a path may reach, and a [`Target`] touches it.

mod changes;
mod locks;
mod transfers;
mod versions;

use std::io::{self, Read};

use bulkhead_manifest::Access;
use bulkhead_policy::places::{Intent, LastLink};
use bulkhead_sys::files::is_in_use;
use bulkhead_sys::paths::with_slashes;
use cap_std::fs::File;

use crate::audit::{self, Action};
use crate::call::Call;
use crate::target::Target;
use crate::undo::Shelved;
use crate::wit::files::{Condition, Entry, EntryKind, Host, Source, Version};
use crate::wit::{Error, ErrorKind};
use changes::Privacy;
pub use locks::Locks;

const MAX_LISTED_ENTRIES: usize = 100_000;

/// What one call has done to files so far. Dropping it releases the locks.
#[derive(Default)]
pub struct Usage {
    changes: usize,
    written_bytes: u64,
    undo_ids: u32,
    locks: Vec<locks::Held>,
}

pub struct Files<'a> {
    pub call: &'a mut Call,
    pub usage: &'a mut Usage,
    pub locks: &'a Locks,
    pub shelved: &'a Shelved,
}

impl Files<'_> {
    fn locate_to_read(&self, slot: &str, path: &str, intent: Intent) -> Result<Target, Error> {
        let place = self.call.with_places(|places| places.locate(slot, path, Access::Read, intent, LastLink::Follow));
        place.map(Target::from).inspect_err(|error| self.refuse(error, slot, path, Action::Read))
    }

    fn refuse(&self, error: &Error, slot: &str, path: &str, action: Action) {
        self.call.witness().refusal("files", error, || {
            let meant = self.call.with_places(|places| Ok::<_, Error>(places.meant_by(slot, path)));
            vec![audit::Target::file(&meant.unwrap_or_else(|_| path.into()), action, None)]
        });
    }

    fn note_read(&self, target: &Target) {
        self.call.witness().read(audit::Target::file(target.path(), Action::Read, None));
    }

    fn check_size(&self, path: &str, bytes: u64) -> Result<(), Error> {
        let (plugin, limit) = (&self.call.plugin, self.call.plugin.limits.memory_mb());
        if bytes > limit << 20 {
            let what = format!("{path} is larger than the plugin's memory");
            return Err(Error::new(ErrorKind::LimitExceeded, plugin.advisor.over_limit(&what, "memory_mb", limit)));
        }
        Ok(())
    }

    fn read_part(&self, path: &str, target: &Target, part: &mut io::Take<File>) -> Result<Vec<u8>, Error> {
        self.check_size(path, part.limit())?;
        self.call.reserve_memory(part.limit() as usize)?;
        let mut data = Vec::with_capacity(part.limit() as usize);
        part.read_to_end(&mut data).map_err(|error| explain(path, error))?;
        self.note_read(target);
        Ok(data)
    }
}

impl Host for Files<'_> {
    fn roots(&mut self, slot: String) -> Result<Vec<String>, Error> {
        let roots = self.call.with_places(|places| places.roots(&slot))?;
        Ok(roots.iter().map(|root| with_slashes(&root.path)).collect())
    }

    fn resolve(&mut self, slot: String, path: String) -> Result<String, Error> {
        Ok(with_slashes(self.locate_to_read(&slot, &path, Intent::Name)?.path()))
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
        self.note_read(&target);
        let declared = &self.call.plugin.manifest().dirs[&slot];
        entries.retain(|entry| entry.kind == EntryKind::Folder || declared.covers_file(&entry.name));
        entries.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(entries)
    }

    fn read(&mut self, slot: String, path: String, offset: u64, length: Option<u64>) -> Result<Vec<u8>, Error> {
        let target = self.locate_to_read(&slot, &path, Intent::File)?;
        self.read_part(&path, &target, &mut target.open_part(offset, length).map_err(|error| explain(&path, error))?)
    }

    fn read_whole(&mut self, slot: String, path: String) -> Result<(Vec<u8>, Version), Error> {
        self.read_with_version(&path, &self.locate_to_read(&slot, &path, Intent::File)?)
    }

    fn version_of(&mut self, slot: String, path: String, known: Option<Version>) -> Result<Option<Version>, Error> {
        let target = self.locate_to_read(&slot, &path, Intent::File)?;
        let found = target.look().map_err(|error| explain(&path, error))?;
        found.map(|found| self.version(&path, &target, &found, known.as_ref())).transpose()
    }

    fn write(&mut self, slot: String, path: String, data: Vec<u8>) -> Result<(), Error> {
        self.write_if(slot, path, data, Condition::Any, None).map(drop)
    }

    fn create(&mut self, slot: String, path: String, data: Vec<u8>) -> Result<(), Error> {
        self.write_if(slot, path, data, Condition::Absent, None).map(drop)
    }

    fn write_if(
        &mut self,
        slot: String,
        path: String,
        data: Vec<u8>,
        condition: Condition,
        like: Option<Source>,
    ) -> Result<Version, Error> {
        self.put(&slot, &path, &data, &condition, like.map_or(Privacy::Usual, Privacy::Like))
    }

    fn write_private(
        &mut self,
        slot: String,
        path: String,
        data: Vec<u8>,
        condition: Condition,
    ) -> Result<Version, Error> {
        self.put(&slot, &path, &data, &condition, Privacy::Owner)
    }

    fn make_private(&mut self, slot: String, path: String) -> Result<(), Error> {
        self.edit(&slot, &path, 0, |keeper, target, found| keeper.make_private(target, found))
    }

    fn append(&mut self, slot: String, path: String, data: Vec<u8>) -> Result<(), Error> {
        self.edit(&slot, &path, data.len(), |keeper, target, found| keeper.append(target, found, &data))
    }

    fn truncate(&mut self, slot: String, path: String, length: u64) -> Result<(), Error> {
        self.edit(&slot, &path, 0, |keeper, target, found| keeper.truncate(target, found, length))
    }

    fn set_executable(&mut self, slot: String, path: String, executable: bool) -> Result<(), Error> {
        self.edit(&slot, &path, 0, |keeper, target, found| keeper.set_executable(target, found, executable))
    }

    fn remove(&mut self, slot: String, path: String) -> Result<(), Error> {
        self.take_away(&slot, &path, &Condition::Any)
    }

    fn remove_if(&mut self, slot: String, path: String, unchanged: Version) -> Result<(), Error> {
        self.take_away(&slot, &path, &Condition::Unchanged(unchanged))
    }

    async fn lock(&mut self, slot: String, path: String, wait_milliseconds: u64) -> Result<(), Error> {
        let target = self.locate_to_read(&slot, &path, Intent::FileOrFolder)?;
        self.locks.take(&mut self.usage.locks, &path, target, wait_milliseconds).await
    }
}

pub fn explain(path: &str, error: io::Error) -> Error {
    match error.kind() {
        _ if is_in_use(&error) => Error::new(
            ErrorKind::Failed,
            format!("another program keeps {path} to itself; close it there, and try again"),
        ),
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
