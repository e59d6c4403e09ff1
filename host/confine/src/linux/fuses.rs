//! Has the kernel kill a run's processes when the supervisor dies, however it dies.
//!
//! The owner of a pipe's end is signalled when the other end closes. The supervisor holds both ends of one pipe for
//! each process group, with that group as their owner and KILL as the signal.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Mutex;

use libc::c_int;
use rustix::process::{Pid, test_kill_process, test_kill_process_group};

use super::listener::checked;

const F_GETOWN_EX: c_int = 16;
const F_SETSIG: c_int = 10;

#[derive(Default)]
pub struct Fuses(Mutex<Vec<(Pid, [OwnedFd; 2])>>);

impl Fuses {
    pub fn arm(&self, group: Pid) -> io::Result<()> {
        let mut fuses = self.0.lock().unwrap();
        fuses.retain(|(group, _)| test_kill_process_group(*group).or_else(|_| test_kill_process(*group)).is_ok());
        if fuses.iter().any(|(known, [end, _])| *known == group && has_owner(end)) {
            return Ok(());
        }
        let ends = io::pipe().map(|(reader, writer)| [OwnedFd::from(reader), OwnedFd::from(writer)])?;
        let settings =
            [(libc::F_SETOWN, -group.as_raw_pid()), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)];
        for (end, (command, value)) in ends.iter().flat_map(|end| settings.map(|setting| (end, setting))) {
            // SAFETY: these commands take a number.
            checked(unsafe { libc::fcntl(end.as_raw_fd(), command, value) }.into())?;
        }
        fuses.push((group, ends));
        Ok(())
    }
}

/// A fuse belongs to the group that it was made for, and not to a later one with the same id.
fn has_owner(end: &OwnedFd) -> bool {
    let mut kind_and_id: [c_int; 2] = [0; 2];
    // SAFETY: this command fills two numbers.
    unsafe { libc::fcntl(end.as_raw_fd(), F_GETOWN_EX, kind_and_id.as_mut_ptr()) == 0 && kind_and_id[1] != 0 }
}
