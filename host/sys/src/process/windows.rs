use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, io};

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Threading::{GetCurrentThread, GetThreadTimes};

use crate::access_list::USER;

/// As the MCP SDKs for Python and TypeScript have them both.
pub const CLIENTS_VARIABLES: &[&str] = &[
    "APPDATA",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PROCESSOR_ARCHITECTURE",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "USERNAME",
    "USERPROFILE",
];

pub fn thread_time() -> Duration {
    let [mut started, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the call fills the four times.
    unsafe { GetThreadTimes(GetCurrentThread(), &mut started, &mut ended, &mut kernel, &mut user) };
    let ticks = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    Duration::from_nanos((ticks(kernel) + ticks(user)) * 100)
}

pub fn user() -> String {
    whoami::username().unwrap_or_else(|_| USER.clone())
}

/// Windows gives a desktop program the same as a shell.
pub fn system_path() -> OsString {
    env::var_os("PATH").unwrap_or_default()
}

/// No process adopts another here.
pub fn detach(_: &mut Command) {}

pub fn replace_with(command: &mut Command) -> io::Error {
    command.status().map_or_else(|error| error, |status| std::process::exit(status.code().unwrap_or(1)))
}

pub fn kill_with_descendants(child: u32) {
    let windows = env::var_os("SYSTEMROOT").map_or(r"C:\Windows".into(), PathBuf::from);
    let mut kill = Command::new(windows.join(r"System32\taskkill.exe"));
    kill.args(["/T", "/F", "/PID", &child.to_string()]);
    _ = kill.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
}
