//! Modes and renames inside a folder that is open already, so that no path is looked up again.

use std::ffi::OsStr;
use std::io;

use cap_std::fs::{Dir, File, Metadata, MetadataExt, Permissions, PermissionsExt};
use rustix::fs::RenameFlags;

/// Gives a file the name `to`, unless that is taken. It may keep its old name too.
pub fn rename_unless_taken(folder: &Dir, from: &str, to: &OsStr) -> io::Result<()> {
    match rustix::fs::renameat_with(folder, from, folder, to, RenameFlags::NOREPLACE) {
        // Network file systems lack that kind of rename, and have hard links instead.
        Err(rustix::io::Errno::INVAL) => folder.hard_link(from, folder, to),
        renamed => Ok(renamed?),
    }
}

pub fn copy_mode(from: &Metadata, to: &File) -> io::Result<()> {
    to.set_permissions(Permissions::from_mode(from.mode() & 0o777))
}

pub fn is_executable(entry: &Metadata) -> bool {
    entry.is_file() && entry.mode() & 0o100 != 0
}

pub fn set_executable(file: &File, executable: bool) -> io::Result<()> {
    let plain = file.metadata()?.mode() & 0o666;
    let for_readers = (plain & 0o444) >> 2;
    file.set_permissions(Permissions::from_mode(if executable { plain | for_readers } else { plain }))
}

/// A `Dir` may be a bare path handle, which cannot be synced.
pub fn sync(folder: &Dir) -> io::Result<()> {
    folder.open(".")?.sync_all()
}
