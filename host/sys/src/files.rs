//! Replacing, locking and watching Bulkhead's own files.

use std::fs::{self, File, Metadata, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::private;

/// Replaces a file, so that a crash leaves the old contents or the new. Only its owner can read it.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let staged = stage(path, contents)?;
    staged.as_file().sync_all()?;
    staged.persist(path)?;
    sync_folder(&path.with_file_name(""))
}

/// Waits until the names in a folder are on disk.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Like [`write_atomically`], but does not wait for the disk, so a power cut can lose it.
pub fn write_unsynced(path: &Path, contents: &[u8]) -> io::Result<()> {
    Ok(stage(path, contents)?.persist(path).map(drop)?)
}

fn stage(path: &Path, contents: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    private::make_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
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

pub fn let_all_read(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o644))
}

/// Fails unless this folder has room for so many bytes.
pub fn check_room(folder: &Path, bytes: usize) -> io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all(&vec![0; bytes])
}

/// Waits for other processes to let go of a folder, and holds it until the result is dropped.
pub fn lock_folder(folder: &Path) -> io::Result<File> {
    private::make_folder(folder)?;
    let handle = File::open(folder)?;
    handle.lock()?;
    Ok(handle)
}

/// Like [`lock_folder`], for a server, which must outlast a process that was stopped while it held the lock.
pub fn lock_folder_within(folder: &Path, patience: Duration) -> io::Result<File> {
    private::make_folder(folder)?;
    let handle = File::open(folder)?;
    match lock_within(&handle, patience)? {
        true => Ok(handle),
        false => Err(io::Error::other(format!("another process keeps {} locked; try again", folder.display()))),
    }
}

/// Says whether it got the lock.
pub fn lock_within(file: &File, patience: Duration) -> io::Result<bool> {
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if start.elapsed() >= patience => return Ok(false),
            Err(TryLockError::WouldBlock) => std::thread::sleep((start.elapsed() / 8).min(Duration::from_millis(10))),
        }
    }
}

/// Whether an open file has lost its last name.
pub fn is_deleted(file: &Metadata) -> bool {
    file.nlink() == 0
}

/// Opening or reading one waits for another program.
pub fn is_pipe(file: &Metadata) -> bool {
    file.file_type().is_fifo()
}

pub fn is_readable_by_all(file: &Metadata) -> bool {
    file.mode() & 0o004 != 0
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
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
        let file = fs::metadata(path).ok()?;
        // Each writer changes a pipe's times, and that makes it no other pipe.
        let changed = if is_pipe(&file) { (0, 0) } else { (file.ctime(), file.ctime_nsec()) };
        Some(Self { inode: file.ino(), size: file.len(), changed })
    }

    /// It may have changed, and has not been replaced.
    pub fn is_same_file(self, other: Self) -> bool {
        self.inode == other.inode
    }
}
