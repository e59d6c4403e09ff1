//! Files in the folders that the admin granted.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::host::files::{self as host, Condition, Source, Version};
pub use crate::host::files::{Entry, EntryKind};

/// A slot in the manifest's `dirs`. Paths may be absolute, start with `~/`, or be relative to a
/// granted folder.
#[derive(Debug, Clone, Copy)]
pub struct Dir(pub &'static str);

/// A file as it was last read or saved. Saving through it never overwrites what someone else has saved meanwhile.
/// It can be kept in the [`store`](crate::store) for a later call.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct File {
    slot: String,
    path: String,
    sha256: String,
    stamp: Option<String>,
}

impl Dir {
    /// Reads a file that is to be saved again.
    pub fn open(self, path: &str) -> Result<(Vec<u8>, File), Error> {
        let path = self.resolve(path)?;
        let (data, version) = host::read_whole(self.0, &path)?;
        Ok((data, File::new(self.0, path, version)))
    }

    /// Replaces a file with what `change` makes of it, or fails with `Conflict` if someone else saves it meanwhile.
    pub fn update(self, path: &str, change: impl FnOnce(Vec<u8>) -> Result<Vec<u8>, Error>) -> Result<(), Error> {
        let (data, mut file) = self.open(path)?;
        file.save(&change(data)?)
    }

    /// The granted folders. There is at least one.
    pub fn roots(self) -> Result<Vec<String>, Error> {
        host::roots(self.0)
    }

    /// The absolute, link-free spelling of a path, which need not exist yet.
    pub fn resolve(self, path: &str) -> Result<String, Error> {
        host::resolve(self.0, path)
    }

    pub fn stat(self, path: &str) -> Result<Option<Entry>, Error> {
        host::stat(self.0, path)
    }

    pub fn list(self, path: &str) -> Result<Vec<Entry>, Error> {
        host::list_folder(self.0, path)
    }

    pub fn read(self, path: &str) -> Result<Vec<u8>, Error> {
        self.read_range(path, 0, None)
    }

    /// Reads from `offset` to the end, or at most `length` bytes.
    pub fn read_range(self, path: &str, offset: u64, length: Option<u64>) -> Result<Vec<u8>, Error> {
        host::read(self.0, path, offset, length)
    }

    pub fn read_to_string(self, path: &str) -> Result<String, Error> {
        String::from_utf8(self.read(path)?).map_err(|_| Error::invalid_argument(format!("{path} is not UTF-8 text")))
    }

    /// Replaces whatever is there, atomically and durably, making missing folders. To change a file that someone
    /// else may be working on, use [`update`](Self::update) or [`open`](Self::open).
    pub fn write(self, path: &str, data: &[u8]) -> Result<(), Error> {
        host::write(self.0, path, data)
    }

    /// Like [`write`](Self::write), but fails with `Conflict` if the file exists.
    pub fn create(self, path: &str, data: &[u8]) -> Result<(), Error> {
        host::create(self.0, path, data)
    }

    /// Like [`create`](Self::create), for a file that only its owner can open.
    pub fn create_private(self, path: &str, data: &[u8]) -> Result<(), Error> {
        host::write_private(self.0, path, data, &Condition::Absent).map(drop)
    }

    /// Like [`write`](Self::write), for a file that only its owner can open.
    pub fn write_private(self, path: &str, data: &[u8]) -> Result<(), Error> {
        host::write_private(self.0, path, data, &Condition::Any).map(drop)
    }

    /// Takes all rights to a file from others than its owner.
    pub fn make_private(self, path: &str) -> Result<(), Error> {
        host::make_private(self.0, path)
    }

    /// Adds to an existing file, and returns once the bytes are on disk.
    pub fn append(self, path: &str, data: &[u8]) -> Result<(), Error> {
        host::append(self.0, path, data)
    }

    pub fn truncate(self, path: &str, length: u64) -> Result<(), Error> {
        host::truncate(self.0, path, length)
    }

    /// Removes a file, a link or an empty folder.
    pub fn remove(self, path: &str) -> Result<(), Error> {
        host::remove(self.0, path)
    }

    pub fn set_executable(self, path: &str, executable: bool) -> Result<(), Error> {
        host::set_executable(self.0, path, executable)
    }

    /// Locks a file or folder against other calls and servers, until this call ends.
    pub fn lock(self, path: &str, wait: Duration) -> Result<(), Error> {
        host::lock(self.0, path, crate::call::milliseconds(wait))
    }
}

impl File {
    fn new(slot: &str, path: String, Version { sha256, stamp }: Version) -> Self {
        Self { slot: slot.into(), path, sha256, stamp }
    }

    /// Absolute, and free of links.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Of the contents as they were last read or saved, in hex.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    /// Whether its contents differ by now, or it is gone. Asking again about an untouched file reads nothing.
    pub fn has_changed(&mut self) -> Result<bool, Error> {
        let same =
            host::version_of(&self.slot, &self.path, Some(&self.version()))?.filter(|now| now.sha256 == self.sha256);
        Ok(same.map(|same| self.stamp = same.stamp).is_none())
    }

    /// Fails with `Conflict` if it has changed.
    pub fn save(&mut self, data: &[u8]) -> Result<(), Error> {
        let saved = host::write_if(&self.slot, &self.path, data, &Condition::Unchanged(self.version()), None)?;
        (self.sha256, self.stamp) = (saved.sha256, saved.stamp);
        Ok(())
    }

    /// Makes a new file that is as private as this one. Fails with `Conflict` if `path` exists.
    pub fn save_as(&self, dir: Dir, path: &str, data: &[u8]) -> Result<Self, Error> {
        self.save_copy(dir, path, data, &Condition::Absent)
    }

    /// Like [`save_as`](Self::save_as), in the place of an earlier copy. Fails with `Conflict` if that has changed.
    pub fn save_over(&self, dir: Dir, copy: &Self, data: &[u8]) -> Result<Self, Error> {
        self.save_copy(dir, &copy.path, data, &Condition::Unchanged(copy.version()))
    }

    /// Like [`save_as`](Self::save_as), whatever is at `path`.
    pub fn overwrite(&self, dir: Dir, path: &str, data: &[u8]) -> Result<Self, Error> {
        self.save_copy(dir, path, data, &Condition::Any)
    }

    fn save_copy(&self, dir: Dir, path: &str, data: &[u8], condition: &Condition) -> Result<Self, Error> {
        let (path, like) = (dir.resolve(path)?, Source { slot: self.slot.clone(), path: self.path.clone() });
        let version = host::write_if(dir.0, &path, data, condition, Some(&like))?;
        Ok(Self::new(dir.0, path, version))
    }

    /// Fails with `Conflict` if it has changed.
    pub fn remove(self) -> Result<(), Error> {
        host::remove_if(&self.slot, &self.path, &self.version())
    }

    fn version(&self) -> Version {
        Version { sha256: self.sha256.clone(), stamp: self.stamp.clone() }
    }
}
