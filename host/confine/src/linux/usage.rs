//! Adds up what the supervisor's descendants use. What one has used when it ends passes to whoever waits for it.

use bulkhead_sys::process::descendants;
use procfs::process::Process;
use rustix::process::{Pid, getpid};

use crate::plan::Usage;

/// `in_group` is told each one's process group.
pub fn of_descendants(mut in_group: impl FnMut(Pid)) -> Usage {
    let (mut usage, mut ticks, mut sent, mut dirtied) = (Usage::default(), 0, 0, 0);
    // Parents come first, so that none is counted twice.
    for pid in [getpid()].into_iter().chain(descendants(getpid())) {
        let Ok((stat, process)) = Process::new(pid.as_raw_pid()).and_then(|process| Ok((process.stat()?, process)))
        else {
            continue;
        };
        ticks += (stat.cutime + stat.cstime) as u64;
        if let Ok(io) = process.io() {
            (sent, dirtied) = (sent + io.wchar, dirtied + io.write_bytes);
        }
        if pid == getpid() {
            continue;
        }
        Pid::from_raw(stat.pgrp.max(0)).into_iter().for_each(&mut in_group);
        ticks += stat.utime + stat.stime;
        usage.processes += 1;
        // The pages of programs and libraries are shared, and the kernel can drop them.
        let own_kilobytes =
            process.status().into_iter().flat_map(|status| [status.rssanon, status.rssshmem, status.vmswap]);
        usage.memory_bytes += own_kilobytes.flatten().sum::<u64>() << 10;
    }
    // The first misses what is written through memory, and the second what goes to a tmpfs.
    Usage { processor_seconds: ticks / procfs::ticks_per_second(), written_bytes: sent.max(dirtied), ..usage }
}
