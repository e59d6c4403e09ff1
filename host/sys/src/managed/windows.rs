use std::ffi::OsString;
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut, without_provenance_mut};

use anyhow::{Result, ensure};
use windows_sys::Win32::Storage::FileSystem::{FILE_APPEND_DATA, FILE_WRITE_DATA, READ_CONTROL};
use windows_sys::Win32::System::EventLog::{
    DeregisterEventSource, EVENTLOG_INFORMATION_TYPE, RegisterEventSourceW, ReportEventW,
};
use windows_sys::Win32::System::SystemInformation::GetSystemWindowsDirectoryW;
use windows_sys::Win32::UI::Shell::GetUserProfileDirectoryW;

use crate::access_list::{AccessList, RIGHTS_TO_CHANGE};
use crate::terminal::shell_word;
use crate::win32::{checked, open_entry, wide};

const PATH_UNITS: usize = 1024;
/// What `GetCurrentProcessToken` stands for.
const OWN_TOKEN: isize = -4;

/// The Application log.
pub struct SystemLog;

impl SystemLog {
    pub fn open() -> io::Result<Self> {
        Ok(Self)
    }

    pub fn send(&self, line: &str) -> io::Result<()> {
        let (name, line) = (wide("Bulkhead"), wide(line));
        // SAFETY: both texts end in NUL and outlive the calls, and the handle is closed once.
        unsafe {
            let log = RegisterEventSourceW(null(), name.as_ptr());
            checked((!log.is_null()).into())?;
            let sent =
                checked(ReportEventW(log, EVENTLOG_INFORMATION_TYPE, 0, 0, null_mut(), 1, 0, &line.as_ptr(), null()));
            DeregisterEventSource(log);
            sent
        }
    }
}

/// Windows itself would find `ProgramData` through a variable.
pub fn config_folder() -> PathBuf {
    let mut windows = [0; PATH_UNITS];
    // SAFETY: the buffer has the length that is given.
    unsafe { GetSystemWindowsDirectoryW(windows.as_mut_ptr(), PATH_UNITS as u32) };
    path_in(&windows).with_file_name(r"ProgramData\Bulkhead")
}

pub fn check_administrators_own(path: &Path) -> Result<()> {
    // Any user may add files to a folder in `ProgramData`. Those are their own, and so are no policy.
    let adding = if path.is_dir() { FILE_WRITE_DATA | FILE_APPEND_DATA } else { 0 };
    let name = shell_word(&path.to_string_lossy());
    ensure!(
        AccessList::of(&open_entry(path, READ_CONTROL)?)?.is_for_administrators(RIGHTS_TO_CHANGE & !adding),
        "{name} can be changed by a user; an administrator must run: icacls {name} /setowner *S-1-5-32-544, and \
         then: icacls {name} /reset"
    );
    Ok(())
}

pub fn account_folder() -> Option<PathBuf> {
    let (mut folder, mut length) = ([0; PATH_UNITS], PATH_UNITS as u32);
    // SAFETY: the token is this process's own, and the buffer has the length that is given.
    let found = unsafe {
        GetUserProfileDirectoryW(without_provenance_mut(OWN_TOKEN as usize), folder.as_mut_ptr(), &mut length)
    };
    checked(found).ok().map(|()| path_in(&folder))
}

fn path_in(buffer: &[u16]) -> PathBuf {
    OsString::from_wide(buffer.split(|unit| *unit == 0).next().unwrap_or_default()).into()
}
