//! What the calls to Windows have in common.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle, HandleOrInvalid, OwnedHandle, RawHandle};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_LOCK_VIOLATION, ERROR_SHARING_VIOLATION};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_INFO_BY_HANDLE_CLASS, FILE_SHARE_DELETE,
    FILE_SHARE_READ, FILE_SHARE_WRITE, GetFileInformationByHandleEx, GetFinalPathNameByHandleW, ReOpenFile,
};

pub const SHARE_ALL: u32 = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
/// Virus scanners, indexers and sync clients hold each new file open for a moment.
const SCANNER_PATIENCE: Duration = Duration::from_secs(1);

pub fn checked(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub fn has_code(error: &io::Error, codes: &[u32]) -> bool {
    error.raw_os_error().is_some_and(|code| codes.contains(&code.cast_unsigned()))
}

pub fn is_in_use(error: &io::Error) -> bool {
    has_code(error, &[ERROR_SHARING_VIOLATION, ERROR_LOCK_VIOLATION])
}

/// Replacing a file that is open, or opening one that is being deleted, counts as denied.
pub fn may_be_in_use(error: &io::Error) -> bool {
    is_in_use(error) || has_code(error, &[ERROR_ACCESS_DENIED])
}

pub fn patiently<T>(is_passing: fn(&io::Error) -> bool, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(error) if is_passing(&error) && start.elapsed() < SCANNER_PATIENCE => {
                std::thread::sleep(Duration::from_millis(1) + start.elapsed() / 8);
            }
            outcome => return outcome,
        }
    }
}

pub fn raw(file: &impl AsHandle) -> RawHandle {
    file.as_handle().as_raw_handle()
}

pub fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// Only the form with `\\?\` may be longer than 260 characters.
pub fn wide_path(path: &Path) -> io::Result<Vec<u16>> {
    let path = std::path::absolute(path)?;
    Ok(match path.parent().zip(path.file_name()) {
        Some((folder, name)) => wide(folder.canonicalize()?.join(name)),
        None => wide(path),
    })
}

/// A file, a folder or a link itself, to ask about it. This disturbs nobody who has it open.
pub fn open_entry(path: &Path, access: u32) -> io::Result<File> {
    let flags = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;
    File::options().access_mode(access).custom_flags(flags).open(path)
}

/// The same file, with other rights.
pub fn reopen(file: &impl AsHandle, access: u32) -> io::Result<File> {
    // SAFETY: the handle is open, and the call gives a new one or an invalid one.
    let reopened = unsafe {
        HandleOrInvalid::from_raw_handle(ReOpenFile(raw(file), access, SHARE_ALL, FILE_FLAG_BACKUP_SEMANTICS))
    };
    OwnedHandle::try_from(reopened).map(File::from).map_err(|_| io::Error::last_os_error())
}

/// # Safety
/// `T` must be the structure that `class` names.
pub unsafe fn information<T: Default>(file: &impl AsHandle, class: FILE_INFO_BY_HANDLE_CLASS) -> io::Result<T> {
    let mut information = T::default();
    let (buffer, size) = ((&raw mut information).cast(), size_of::<T>() as u32);
    // SAFETY: the call fills `size` bytes.
    checked(unsafe { GetFileInformationByHandleEx(raw(file), class, buffer, size) }).map(|()| information)
}

/// Where an open file is now, in the form with `\\?\`.
pub fn path_of(file: &impl AsHandle) -> io::Result<PathBuf> {
    let mut path = vec![0; usize::from(i16::MAX.cast_unsigned()) + 1];
    // SAFETY: the call fills no more than the given length.
    match unsafe { GetFinalPathNameByHandleW(raw(file), path.as_mut_ptr(), path.len() as u32, 0) } as usize {
        0 => Err(io::Error::last_os_error()),
        length => Ok(OsString::from_wide(path.get(..length).ok_or(io::ErrorKind::InvalidFilename)?).into()),
    }
}
