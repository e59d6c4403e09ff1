//! Lets a child signal, renice and limit the processes of its own run, and no others.

use bulkhead_sys::process::descendants;
use libc::{c_int, c_long};
use procfs::process::Process;
use rustix::io::Errno;
use rustix::process::{Pid, getpgid, getpid};

use super::fuses::Fuses;
use super::listener::{Answer, Call, Outcome};

/// The first argument of each names a process or a thread, or for `kill` a group.
pub const SIGNALLING: [c_long; 5] =
    [libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill, libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo];
pub const SCHEDULING: [c_long; 5] = [
    libc::SYS_prlimit64,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];
pub const IOPRIO_WHO_PROCESS: c_int = 1;

pub fn decide(call: &Call) -> Outcome {
    let (first, second) = (call.integer(0), call.integer(1));
    // After a process come its group and its user.
    let of_kind = |kind| match kind {
        0 => check_process(second),
        1 => check_group(second),
        _ => Err(Errno::PERM),
    };
    match call.number() {
        libc::SYS_kill if first == -1 => Err(Errno::PERM),
        libc::SYS_kill if first <= 0 => check_group(first.wrapping_neg()),
        libc::SYS_setpriority => of_kind(first),
        libc::SYS_ioprio_set => of_kind(first.wrapping_sub(IOPRIO_WHO_PROCESS)),
        _ => check_process(first),
    }?;
    Ok(Answer::GoOn)
}

/// A new process group gets its fuse before it exists.
pub fn regroup(call: &Call, fuses: &Fuses) -> Outcome {
    let named =
        [call.integer(1), call.integer(0)].into_iter().find(|id| *id != 0 && call.number() == libc::SYS_setpgid);
    let leader = named.or_else(|| Some(Process::new(call.thread()).ok()?.status().ok()?.tgid));
    if let Some(leader) = leader.filter(|leader| check_process(*leader).is_ok()).and_then(Pid::from_raw) {
        fuses.arm(leader).map_err(|_| Errno::AGAIN)?;
    }
    Ok(Answer::GoOn)
}

/// Orphans are adopted, so every process of the run has the supervisor above it.
fn check_process(id: c_int) -> Result<(), Errno> {
    let parent = |id| Some(Process::new(id).ok()?.stat().ok()?.ppid);
    // An ancestor may end during the walk.
    for _ in 0..3 {
        let ancestors = std::iter::successors(Some(parent(id).ok_or(Errno::SRCH)?), |id| parent(*id));
        if ancestors.take_while(|id| *id > 1 || getpid().is_init()).any(|id| id == getpid().as_raw_pid()) {
            return Ok(());
        }
    }
    Err(Errno::PERM)
}

/// The child has a session of its own, so a group with one process of the run has no others. 0 is the caller's.
fn check_group(id: c_int) -> Result<(), Errno> {
    let is_member = |pid| getpgid(Some(pid)).is_ok_and(|group| group.as_raw_pid() == id);
    match Pid::from_raw(id.max(0)) {
        _ if id == 0 || descendants(getpid()).into_iter().any(is_member) => Ok(()),
        Some(group) => rustix::process::test_kill_process_group(group).and(Err(Errno::PERM)),
        None => Err(Errno::SRCH),
    }
}
