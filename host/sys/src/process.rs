//! This process, and those that it has started.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use rustix::time::{ClockId, clock_gettime};

/// The processor time that this thread has used.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// The system user that this process runs as: the name, or the number of one who has none.
pub fn user() -> String {
    whoami::username().unwrap_or_else(|_| rustix::process::geteuid().as_raw().to_string())
}

/// Where this program is installed. After an upgrade, that is the newer one.
pub fn own_file() -> io::Result<PathBuf> {
    let file = std::env::current_exe()?;
    Path::new(file.to_str().and_then(|file| file.strip_suffix(" (deleted)")).map_or(file.as_os_str(), AsRef::as_ref))
        .canonicalize()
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
#[cfg(target_os = "linux")]
pub fn descendants(ancestor: Pid) -> Vec<Pid> {
    let mut children = std::collections::HashMap::<i32, Vec<i32>>::new();
    for process in procfs::process::all_processes().into_iter().flatten().flatten().flat_map(|process| process.stat()) {
        children.entry(process.ppid).or_default().push(process.pid);
    }
    let mut found = children.remove(&ancestor.as_raw_pid()).unwrap_or_default();
    let mut visited = 0;
    while let Some(parent) = found.get(visited) {
        found.extend(children.remove(parent).unwrap_or_default());
        visited += 1;
    }
    found.into_iter().filter_map(Pid::from_raw).collect()
}

#[cfg(not(target_os = "linux"))]
pub fn descendants(_: Pid) -> Vec<Pid> {
    Vec::new()
}

/// Gives memory that has been freed back to the system.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes only a number, and locks what it touches.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Has each large buffer go back to the system when it is freed. Otherwise glibc keeps those of every thread, and the
/// server grows far past its memory budget.
pub fn keep_no_large_buffers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes only numbers, and locks what it touches.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
    }
}
