use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, File, Metadata, MetadataExt, Permissions, PermissionsExt};
use cap_tempfile::TempFile;
use rustix::fs::{Access, AtFlags, Gid, RenameFlags, Uid};
use rustix::io::Errno;

use super::Rights;
use crate::files;

impl Rights {
    pub fn of(file: &Metadata) -> Self {
        Self { mode: mode(file), owner: file.uid(), group: file.gid() }
    }

    pub fn of_open(file: &File) -> io::Result<Self> {
        Ok(Self::of(&file.metadata()?))
    }

    /// Only root can give a file away. Where the group cannot be kept either, the new one gets what everyone gets.
    pub fn give_to(self, file: &File) -> io::Result<()> {
        let (owner, group) = (Some(Uid::from_raw(self.owner)), Some(Gid::from_raw(self.group)));
        _ = rustix::fs::fchown(file, owner, group).or_else(|_| rustix::fs::fchown(file, None, group));
        let now = Self::of_open(file)?;
        let mode = if now.group == self.group { self.mode } else { self.mode & (0o707 | (self.mode & 0o007) << 3) };
        // Some file systems have one mode for all files, and refuse to set even that.
        if mode == now.mode { Ok(()) } else { set_mode(file, mode) }
    }
}

pub fn mode(file: &Metadata) -> u32 {
    file.mode() & 0o777
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

/// Copies the access list and the user's own attributes, as far as the file system has such things.
#[cfg(not(target_os = "macos"))]
pub fn copy_attributes(from: &impl AsFd, to: &impl AsFd) {
    /// The most that Linux allows for a list of attributes, and for one's value.
    const ATTRIBUTE_BYTES: usize = 64 << 10;

    let (mut names, mut value) = (vec![0; ATTRIBUTE_BYTES], vec![0; ATTRIBUTE_BYTES]);
    let length = rustix::fs::flistxattr(from, &mut names[..]).unwrap_or(0);
    let is_kept = |name: &&[u8]| name.starts_with(b"user.") || *name == b"system.posix_acl_access";
    for name in names[..length].split(|byte| *byte == 0).filter(is_kept) {
        if let Ok(length) = rustix::fs::fgetxattr(from, name, &mut value[..]) {
            _ = rustix::fs::fsetxattr(to, name, &value[..length], rustix::fs::XattrFlags::empty());
        }
    }
}

/// Among the attributes are the Finder's tags, and the mark on a file that was downloaded.
#[cfg(target_os = "macos")]
pub fn copy_attributes(from: &impl AsFd, to: &impl AsFd) {
    let [from, to] = [from.as_fd(), to.as_fd()].map(|file| std::os::fd::AsRawFd::as_raw_fd(&file));
    // SAFETY: both files are open, and the call needs no state.
    unsafe { libc::fcopyfile(from, to, std::ptr::null_mut(), libc::COPYFILE_ACL | libc::COPYFILE_XATTR) };
}

/// Its owner has marked it so, or this user may not write to it. A rename or a removal would heed neither.
pub fn is_read_only(folder: &Dir, name: &OsStr, file: &Metadata) -> bool {
    let access = rustix::fs::accessat(folder, name, Access::WRITE_OK, AtFlags::EACCESS);
    file.mode() & 0o200 == 0 || access == Err(Errno::ACCESS)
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

/// Makes a file, which has this name only once `fill` has succeeded.
pub fn stage<T>(folder: &Dir, name: &OsStr, fill: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
    let mut staged = TempFile::new(folder)?;
    let filled = fill(staged.as_file_mut())?;
    staged.replace(name).map(|()| filled)
}

/// Gives a file the name `to`, unless that is taken. It may keep its old name too.
pub fn rename_unless_taken(folder: &Dir, from: &OsStr, to: &OsStr) -> io::Result<()> {
    match rustix::fs::renameat_with(folder, from, folder, to, RenameFlags::NOREPLACE) {
        // Network file systems lack that kind of rename, and most have hard links instead.
        Err(Errno::INVAL | Errno::NOTSUP) => match rustix::fs::linkat(folder, from, folder, to, AtFlags::empty()) {
            Err(Errno::NOTSUP | Errno::PERM) if folder.symlink_metadata(to).is_ok() => Err(Errno::EXIST.into()),
            Err(Errno::NOTSUP | Errno::PERM) => rename(folder, from, to),
            linked => Ok(linked?),
        },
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

/// Runs something that looks up a name in the folder, and does not take an [`exchange`] for a missing file.
pub fn look_up<T>(_: &Dir, attempt: impl Fn() -> io::Result<T>) -> io::Result<T> {
    attempt()
}

pub fn is_executable(entry: &Metadata) -> bool {
    entry.is_file() && entry.mode() & 0o100 != 0
}

/// A `Dir` may be a bare path handle, which cannot be synced.
pub fn sync(folder: &Dir) -> io::Result<()> {
    files::sync(&folder.open(".")?)
}

pub fn rename(folder: &Dir, from: &OsStr, to: &OsStr) -> io::Result<()> {
    folder.rename(from, folder, to)
}

pub fn create_folder(folder: &Dir, name: &OsStr) -> io::Result<()> {
    folder.create_dir(name)
}

pub fn remove_folder(folder: &Dir, name: &OsStr) -> io::Result<()> {
    folder.remove_dir(name)
}

pub fn remove_file(folder: &Dir, name: &OsStr) -> io::Result<()> {
    folder.remove_file(name)
}

pub fn link(folder: &Dir, to: &Path, name: &OsStr) -> io::Result<()> {
    folder.symlink_contents(to, name)
}

pub fn read_link(folder: &Dir, name: &OsStr) -> io::Result<PathBuf> {
    folder.read_link_contents(name)
}

/// An entry that has gone since the listing is left out.
pub fn entries(folder: &Dir, limit: usize) -> io::Result<Vec<(OsString, Metadata)>> {
    let entries = folder.entries()?.take(limit).collect::<io::Result<Vec<_>>>()?;
    Ok(entries.iter().filter_map(|entry| Some((entry.file_name(), entry.metadata().ok()?))).collect())
}
