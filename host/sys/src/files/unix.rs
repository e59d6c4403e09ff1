use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::path::Path;

use tempfile::NamedTempFile;

use super::Stamp;

pub fn persist(staged: NamedTempFile, path: &Path) -> io::Result<()> {
    Ok(staged.persist(path).map(drop)?)
}

/// Waits until a file is on disk.
pub fn sync(file: &impl AsFd) -> io::Result<()> {
    // A Mac's plain call stops at the drive's cache, and its network drives have no other.
    #[cfg(target_os = "macos")]
    if rustix::fs::fcntl_fullfsync(file).is_ok() {
        return Ok(());
    }
    Ok(rustix::io::retry_on_intr(|| rustix::fs::fsync(file))?)
}

/// Waits until the names in a folder are on disk.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    sync(&File::open(folder)?)
}

/// Also for a file that was opened to append.
pub fn truncate(file: &impl AsFd, length: u64) -> io::Result<()> {
    Ok(rustix::fs::ftruncate(file, length)?)
}

pub fn let_all_read(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o644))
}

/// For its owner alone, who can no longer write it.
pub fn make_executable(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o500))
}

pub fn link(to: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(to, path)
}

/// Whether an open file has lost its last name.
pub fn is_deleted(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.nlink() == 0)
}

/// Whether this failed only because another program has the file open.
pub fn is_in_use(_: &io::Error) -> bool {
    false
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

pub(super) fn stamp(path: &Path) -> io::Result<Stamp> {
    let file = fs::metadata(path)?;
    // Each writer changes a pipe's times, and that makes it no other pipe.
    let changed = if is_pipe(&file) { (0, 0) } else { (file.ctime(), file.ctime_nsec()) };
    Ok(Stamp { inode: file.ino(), size: file.len(), changed })
}
