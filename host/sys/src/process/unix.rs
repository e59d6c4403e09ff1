use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use rustix::time::{ClockId, clock_gettime};

/// What every client passes on to its servers, apart from `PATH`.
pub const CLIENTS_VARIABLES: &[&str] = &["HOME", "LANG", "LOGNAME", "SHELL", "TERM", "TMPDIR", "USER"];

/// The processor time that this thread has used.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// The system user that this process runs as: the name, or the number of one who has none.
pub fn user() -> String {
    whoami::username().unwrap_or_else(|_| rustix::process::geteuid().as_raw().to_string())
}

/// The `PATH` that a desktop client starts from.
pub fn system_path() -> OsString {
    "/usr/local/bin:/usr/bin:/bin".into()
}

/// Has `command` start as a process that is no descendant of this one, unless this one adopts orphans.
pub fn detach(command: &mut Command) {
    // SAFETY: it only makes system calls.
    let leave_to_own_child = || match unsafe { libc::fork() } {
        0 => Ok(()),
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: likewise.
        _ => unsafe { libc::_exit(0) },
    };
    // SAFETY: it neither allocates nor locks.
    unsafe { command.pre_exec(leave_to_own_child) };
}

/// Goes on as `command`, and returns only if that cannot be started.
pub fn replace_with(command: &mut Command) -> io::Error {
    command.exec()
}

/// Kills a child that has not been waited for yet, and all that it has started.
pub fn kill_with_descendants(child: u32) {
    let Some(child) = child.try_into().ok().and_then(Pid::from_raw) else { return };
    for pid in [vec![child], descendants(child)].concat() {
        _ = rustix::process::kill_process(pid, Signal::KILL);
    }
}

/// Every process below `ancestor`, parents first.
pub fn descendants(ancestor: Pid) -> Vec<Pid> {
    let mut children = HashMap::<i32, Vec<i32>>::new();
    for (process, parent) in parents() {
        children.entry(parent).or_default().push(process);
    }
    let mut found = children.remove(&ancestor.as_raw_pid()).unwrap_or_default();
    let mut visited = 0;
    while let Some(parent) = found.get(visited) {
        found.extend(children.remove(parent).unwrap_or_default());
        visited += 1;
    }
    found.into_iter().filter_map(Pid::from_raw).collect()
}

/// Each process, and its parent.
#[cfg(target_os = "linux")]
fn parents() -> impl Iterator<Item = (i32, i32)> {
    let processes = procfs::process::all_processes().into_iter().flatten().flatten();
    processes.flat_map(|process| process.stat()).map(|process| (process.pid, process.ppid))
}

#[cfg(not(target_os = "linux"))]
fn parents() -> Vec<(i32, i32)> {
    let mut system = sysinfo::System::new();
    system.refresh_processes_specifics(sysinfo::ProcessesToUpdate::All, true, sysinfo::ProcessRefreshKind::nothing());
    let number = |process: sysinfo::Pid| process.as_u32().cast_signed();
    system.processes().values().filter_map(|process| Some((number(process.pid()), number(process.parent()?)))).collect()
}
