//! Tells files apart by their numbers on disk, which no spelling of a path changes.

use std::path::Path;

use crate::Handle;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FileId {
    pub(crate) disk: u64,
    pub(crate) number: u64,
}

#[cfg(unix)]
impl FileId {
    /// Of a link itself, not of what it leads to.
    pub fn at(path: &Path) -> Option<Self> {
        rustix::fs::lstat(path).ok().map(Self::from_status)
    }

    pub fn of(file: &impl Handle) -> Option<Self> {
        rustix::fs::fstat(file).ok().map(Self::from_status)
    }

    fn from_status(status: rustix::fs::Stat) -> Self {
        Self { disk: status.st_dev as _, number: status.st_ino }
    }
}

#[cfg(windows)]
impl FileId {
    /// Of a link itself, not of what it leads to.
    pub fn at(path: &Path) -> Option<Self> {
        Self::of(&crate::win32::open_entry(path, 0).ok()?)
    }

    /// Some network drives give every file the number 0, which is none.
    pub fn of(file: &impl Handle) -> Option<Self> {
        use windows_sys::Win32::Storage::FileSystem::{BY_HANDLE_FILE_INFORMATION, GetFileInformationByHandle};

        let mut file_information = BY_HANDLE_FILE_INFORMATION::default();
        // SAFETY: the handle is open, and the call fills the structure.
        crate::win32::checked(unsafe { GetFileInformationByHandle(crate::win32::raw(file), &mut file_information) })
            .ok()?;
        let BY_HANDLE_FILE_INFORMATION { dwVolumeSerialNumber, nFileIndexHigh, nFileIndexLow, .. } = file_information;
        let number = u64::from(nFileIndexHigh) << 32 | u64::from(nFileIndexLow);
        (number != 0).then_some(Self { disk: dwVolumeSerialNumber.into(), number })
    }
}
