//! Replacing and watching Bulkhead's own files.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
pub use system::{
    is_deleted, is_in_use, is_pipe, is_readable_by_all, let_all_read, link, make_executable, persist, read_at, sync,
    sync_folder, truncate, write_at,
};
#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

use crate::private;

/// Replaces a file, so that a crash leaves the old contents or the new. Only its owner can read it.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let staged = stage(path, contents)?;
    sync(staged.as_file())?;
    persist(staged, path)?;
    sync_folder(&path.with_file_name(""))
}

/// Like [`write_atomically`], but does not wait for the disk, so a power cut can lose it.
pub fn write_unsynced(path: &Path, contents: &[u8]) -> io::Result<()> {
    persist(stage(path, contents)?, path)
}

fn stage(path: &Path, contents: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    private::make_folder(folder)?;
    let mut file = private::temporary_file(folder)?;
    file.write_all(contents)?;
    Ok(file)
}

/// Removes a file, or a folder with all that it holds. It need not exist.
pub fn remove(path: &Path) -> io::Result<()> {
    let is_folder = path.symlink_metadata().is_ok_and(|entry| entry.is_dir());
    match if is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// Fails unless this folder has room for so many bytes.
pub fn check_room(folder: &Path, bytes: usize) -> io::Result<()> {
    nameless_in(folder)?.write_all(&vec![0; bytes])
}

/// A file that is gone once it is closed.
pub fn nameless_in(folder: &Path) -> io::Result<fs::File> {
    tempfile::tempfile_in(folder)
}

/// Differs whenever a file has been replaced or changed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        system::stamp(path).ok()
    }

    /// It may have changed, and has not been replaced.
    pub fn is_same_file(self, other: Self) -> bool {
        self.inode == other.inode
    }
}
