use std::fs::{self, File, Metadata};
use std::io;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::AsHandle;
use std::path::Path;

use tempfile::NamedTempFile;
use windows_sys::Win32::Foundation::GENERIC_WRITE;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS, FILE_READ_ATTRIBUTES, FILE_STANDARD_INFO, FileBasicInfo,
    FileStandardInfo, FlushFileBuffers,
};

use super::Stamp;
use crate::access_list::AccessList;
use crate::identity::FileId;
pub use crate::win32::is_in_use;
use crate::win32::{checked, information, may_be_in_use, open_entry, patiently, raw, reopen};

/// Other servers open the old file all the time, to see whether it has changed.
pub fn persist(staged: NamedTempFile, path: &Path) -> io::Result<()> {
    let (_, staged) = staged.keep()?;
    patiently(may_be_in_use, || fs::rename(&staged, path)).inspect_err(|_| _ = fs::remove_file(&staged))
}

pub fn sync(file: &impl AsHandle) -> io::Result<()> {
    // SAFETY: the handle is open.
    checked(unsafe { FlushFileBuffers(raw(file)) })
}

/// Shares and FAT cannot do this, and have no need of it.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    _ = open_entry(folder, GENERIC_WRITE).and_then(|folder| sync(&folder));
    Ok(())
}

pub fn truncate(file: &impl AsHandle, length: u64) -> io::Result<()> {
    reopen(file, GENERIC_WRITE)?.set_len(length)
}

/// As many as can read the folder's other files.
pub fn let_all_read(path: &Path) -> io::Result<()> {
    AccessList::inherited()?.give_to(&File::open(path)?)
}

pub fn make_executable(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn link(to: &Path, path: &Path) -> io::Result<()> {
    match path.with_file_name("").join(to).is_dir() {
        true => std::os::windows::fs::symlink_dir(to, path),
        false => std::os::windows::fs::symlink_file(to, path),
    }
}

pub fn is_deleted(file: &File) -> io::Result<bool> {
    // SAFETY: that is this class's structure.
    let file: FILE_STANDARD_INFO = unsafe { information(file, FileStandardInfo) }?;
    Ok(file.DeletePending || file.NumberOfLinks == 0)
}

pub fn is_pipe(_: &Metadata) -> bool {
    false
}

/// Without its access list, that is not known.
pub fn is_readable_by_all(_: &Metadata) -> bool {
    false
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    if file.seek_write(bytes, offset)? == bytes.len() { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
}

pub(super) fn stamp(path: &Path) -> io::Result<Stamp> {
    let file = File::options().access_mode(FILE_READ_ATTRIBUTES).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)?;
    // SAFETY: that is this class's structure.
    let times: FILE_BASIC_INFO = unsafe { information(&file, FileBasicInfo) }?;
    let inode = FileId::of(&file).map_or(0, |id| id.number);
    Ok(Stamp { inode, size: file.metadata()?.len(), changed: (times.ChangeTime, times.LastWriteTime) })
}
