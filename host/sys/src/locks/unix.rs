use std::ffi::OsStr;
use std::fs::{File, TryLockError};
use std::io;

use cap_std::fs::Dir;

/// Says whether it got the lock.
pub fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(false),
        locked => Ok(locked.map(|()| true)?),
    }
}

pub fn unlock(file: &File) -> io::Result<()> {
    file.unlock()
}

pub fn try_lock_folder(folder: &Dir) -> io::Result<Option<File>> {
    let lockable = folder.open(".")?.into_std();
    Ok(try_lock(&lockable)?.then_some(lockable))
}

/// Whether this entry is there only because its folder is locked.
pub fn is_lock_file(_name: &OsStr) -> bool {
    false
}
