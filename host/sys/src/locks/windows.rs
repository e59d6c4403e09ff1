//! Windows keeps everyone from the bytes that are locked, so a lock takes one that no file has. It locks no folder,
//! so a file in the folder stands in, which goes when its holder does.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::PathBuf;

use cap_std::fs::Dir;
use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_LOCK_VIOLATION};
use windows_sys::Win32::Storage::FileSystem::{FILE_ATTRIBUTE_HIDDEN, FILE_FLAG_DELETE_ON_CLOSE, LockFile, UnlockFile};

use crate::win32::{checked, has_code, is_in_use, path_of, patiently, raw};

/// The upper half of that byte's offset.
const FAR: u32 = 1 << 30;
const LOCK_FILE: &str = ".bulkhead-lock";

pub fn try_lock(file: &File) -> io::Result<bool> {
    // SAFETY: the handle is open, and the rest are numbers.
    match checked(unsafe { LockFile(raw(file), 0, FAR, 1, 0) }) {
        Err(error) if has_code(&error, &[ERROR_LOCK_VIOLATION]) => Ok(false),
        locked => locked.map(|()| true),
    }
}

pub fn unlock(file: &File) -> io::Result<()> {
    // SAFETY: the handle is open, and the rest are numbers.
    checked(unsafe { UnlockFile(raw(file), 0, FAR, 1, 0) })
}

pub fn try_lock_folder(folder: &Dir) -> io::Result<Option<File>> {
    try_lock_for(folder, "")
}

/// A folder has one lock for each purpose.
pub(crate) fn try_lock_for(folder: &Dir, purpose: &str) -> io::Result<Option<File>> {
    let (path, mut options) = (lock_file(folder, purpose)?, File::options());
    options.write(true).create(true).share_mode(0);
    options.attributes(FILE_ATTRIBUTE_HIDDEN).custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
    // The last holder's file is denied to all while it is being deleted.
    match patiently(|error| has_code(error, &[ERROR_ACCESS_DENIED]), || options.open(&path)) {
        Err(error) if is_in_use(&error) => Ok(None),
        opened => opened.map(Some),
    }
}

/// This needs no right to write there.
pub(crate) fn is_locked_for(folder: &Dir, purpose: &str) -> bool {
    lock_file(folder, purpose).and_then(File::open).is_err_and(|error| is_in_use(&error))
}

pub fn is_lock_file(name: &OsStr) -> bool {
    name.to_string_lossy().starts_with(LOCK_FILE)
}

fn lock_file(folder: &Dir, purpose: &str) -> io::Result<PathBuf> {
    Ok(path_of(folder)?.join(format!("{LOCK_FILE}{purpose}")))
}
