//! Files in the folders that the admin granted.

use std::time::Duration;

use crate::Error;
use crate::bindings::bulkhead::plugin::files as host;
pub use crate::bindings::bulkhead::plugin::files::{Entry, EntryKind};

/// A slot in the manifest's `dirs`. Paths may be absolute, start with `~/`, or be relative to a
/// granted folder.
#[derive(Debug, Clone, Copy)]
pub struct Dir(pub &'static str);

impl Dir {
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

    /// Replaces the file atomically and durably, making missing folders.
    pub fn write(self, path: &str, data: &[u8]) -> Result<(), Error> {
        host::write(self.0, path, data)
    }

    /// Like [`write`](Self::write), but fails with `Conflict` if the file exists.
    pub fn create(self, path: &str, data: &[u8]) -> Result<(), Error> {
        host::create(self.0, path, data)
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
