//! Modes and renames inside a folder that is open already, so that no path is looked up again.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;

use cap_std::fs::{Dir, File, Metadata, MetadataExt, Permissions, PermissionsExt};
use rustix::fs::{Access, AtFlags, Gid, RenameFlags, Uid, XattrFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

/// The most that Linux allows for a list of attributes, and for one's value.
const ATTRIBUTE_BYTES: usize = 64 << 10;

/// Who may do what with a file.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rights {
    mode: u32,
    owner: u32,
    group: u32,
}

impl Rights {
    pub fn of(file: &Metadata) -> Self {
        Self { mode: file.mode() & 0o777, owner: file.uid(), group: file.gid() }
    }

    /// These rights, without what `other` withholds from other users.
    pub fn as_private_as(self, other: Self) -> Self {
        Self { mode: self.mode & (other.mode | 0o700), group: other.group, ..self }
    }

    pub fn for_owner_only(self) -> Self {
        Self { mode: self.mode & 0o700, ..self }
    }

    pub fn with_executable(self, executable: bool) -> Self {
        let plain = self.mode & 0o666;
        let for_readers = (plain & 0o444) >> 2;
        Self { mode: if executable { plain | for_readers } else { plain }, ..self }
    }

    /// Only root can give a file away. Where the group cannot be kept either, the new one gets what everyone gets.
    pub fn give_to(self, file: &File) -> io::Result<()> {
        let (owner, group) = (Some(Uid::from_raw(self.owner)), Some(Gid::from_raw(self.group)));
        _ = rustix::fs::fchown(file, owner, group).or_else(|_| rustix::fs::fchown(file, None, group));
        let now = Self::of(&file.metadata()?);
        let mode = if now.group == self.group { self.mode } else { self.mode & (0o707 | (self.mode & 0o007) << 3) };
        // Some file systems have one mode for all files, and refuse to set even that.
        if mode == now.mode { Ok(()) } else { file.set_permissions(Permissions::from_mode(mode)) }
    }
}

/// Copies the access list and the user's own attributes, as far as the file system has such things.
pub fn copy_attributes(from: &impl AsFd, to: &impl AsFd) {
    let (mut names, mut value) = (vec![0; ATTRIBUTE_BYTES], vec![0; ATTRIBUTE_BYTES]);
    let length = rustix::fs::flistxattr(from, &mut names[..]).unwrap_or(0);
    let is_kept = |name: &&[u8]| name.starts_with(b"user.") || *name == b"system.posix_acl_access";
    for name in names[..length].split(|byte| *byte == 0).filter(is_kept) {
        if let Ok(length) = rustix::fs::fgetxattr(from, name, &mut value[..]) {
            _ = rustix::fs::fsetxattr(to, name, &value[..length], XattrFlags::empty());
        }
    }
}

/// Its owner has marked it so, or this user may not write to it. A rename or a removal would heed neither.
pub fn is_read_only(folder: &Dir, name: &OsStr, file: &Metadata) -> bool {
    let access = rustix::fs::accessat(folder, name, Access::WRITE_OK, AtFlags::EACCESS);
    file.mode() & 0o200 == 0 || access == Err(Errno::ACCESS)
}

pub fn is_same_file(one: &impl AsFd, other: &impl AsFd) -> bool {
    let number = |file| rustix::fs::fstat(file).ok().map(|stat| (stat.st_dev, stat.st_ino));
    number(one.as_fd()) == number(other.as_fd())
}

/// Differs when a file has been replaced or written to, and stays when it is renamed.
pub fn identity(file: &Metadata) -> String {
    format!("{}-{}-{}.{}", file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

/// Like [`identity`], with a time that no program can set back. It is `None` for a file that changed a moment ago,
/// as clocks are coarse and the next change could leave the same times.
pub fn settled_stamp(file: &Metadata) -> Option<String> {
    let now = std::time::UNIX_EPOCH.elapsed().ok()?.as_secs() as i64;
    (now - file.ctime() > 2).then(|| format!("{}-{}.{}", identity(file), file.ctime(), file.ctime_nsec()))
}

/// Gives a file the name `to`, unless that is taken. It may keep its old name too.
pub fn rename_unless_taken(folder: &Dir, from: &OsStr, to: &OsStr) -> io::Result<()> {
    match rustix::fs::renameat_with(folder, from, folder, to, RenameFlags::NOREPLACE) {
        // Network file systems lack that kind of rename, and have hard links instead.
        Err(Errno::INVAL) => folder.hard_link(from, folder, to),
        renamed => Ok(renamed?),
    }
}

/// Gives each of two files the other's name, in one step. Says false if the file system cannot.
pub fn exchange(folder: &Dir, one: &OsStr, other: &OsStr) -> io::Result<bool> {
    match rustix::fs::renameat_with(folder, one, folder, other, RenameFlags::EXCHANGE) {
        Err(Errno::INVAL | Errno::NOTSUP) => Ok(false),
        exchanged => Ok(exchanged.map(|()| true)?),
    }
}

pub fn is_executable(entry: &Metadata) -> bool {
    entry.is_file() && entry.mode() & 0o100 != 0
}

/// A `Dir` may be a bare path handle, which cannot be synced.
pub fn sync(folder: &Dir) -> io::Result<()> {
    folder.open(".")?.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_private_source_closes_a_file_to_others_and_never_to_its_owner() {
        let rights = |mode| Rights { mode, owner: 1, group: 1 };
        assert_eq!(rights(0o644).as_private_as(rights(0o400)), rights(0o600));
        assert_eq!(rights(0o640).as_private_as(rights(0o777)), rights(0o640));
    }
}
