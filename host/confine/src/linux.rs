//! Confines a child with Landlock and seccomp. What those cannot check, a [`warden`] decides.

mod attributes;
mod filter;
mod fuses;
mod listener;
mod processes;
mod ruleset;
mod seccomp;
mod sockets;
mod usage;
mod warden;

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use procfs::{Current, LoadAverage};
use rustix::process::{Pid, Resource, Rlimit, Signal};
use rustix::thread::{CapabilitySet, CapabilitySets};

use crate::network::Network;
use crate::plan::{Plan, Reach, Usage};
use fuses::Fuses;
use sockets::Sockets;
use warden::Warden;

/// How far a fork bomb gets between two counts by the supervisor, in threads.
const SPARE_TASKS: u64 = 4096;
const PIPE_BYTES: usize = 1 << 20;

/// This very binary, even if an upgrade has replaced its file.
pub fn own_executable() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Closes what the client left open in the server. Landlock does not check files that are open already.
/// Call it before opening anything.
pub fn close_inherited_files() {
    // SAFETY: nothing in this process owns a descriptor above 2 yet.
    unsafe { libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0) };
    _ = rustix::thread::set_name(c"bulkhead");
}

/// Node drops what does not fit into a pipe when it exits.
pub fn enlarge_pipe(pipe: BorrowedFd) {
    _ = rustix::pipe::fcntl_setpipe_size(pipe, PIPE_BYTES);
}

/// Makes this process the parent of any descendant that loses its own, so that none can slip away.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

/// The child's processes are killed when this is dropped, or this process dies.
pub struct Hold(Arc<Fuses>);

impl Hold {
    /// For the child, once it has started.
    pub fn take(&self, child: Pid) {
        _ = self.0.arm(child);
    }

    /// What the run has used so far.
    pub fn usage(&self) -> Usage {
        // Without a warden, only now are new groups noticed.
        usage::of_descendants(|group| _ = self.0.arm(group))
    }
}

/// Arranges that `command` starts in a session of its own, and can reach nothing but `reach` and `scratch`.
pub fn confine(
    command: &mut Command,
    plan: &Plan,
    reach: &Reach,
    scratch: &Path,
    network: Arc<Network>,
) -> Result<Hold> {
    let (kernel, file_bytes, fuses) = (plan.kernel, plan.file_bytes, Arc::<Fuses>::default());
    // Root keeps its way into granted folders that belong to others, and no other privilege.
    let kept = rustix::thread::capabilities(None)?.effective & CapabilitySet::DAC_OVERRIDE;
    let privileges = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    let with_scratch = |places: &[PathBuf]| [places, &[scratch.into()]].concat();
    // An older Landlock lets a child carry another's socket from a folder that it writes into its scratch folder.
    let has_own_sockets = kernel.checks_unix_sockets() || reach.write.is_empty();
    let sockets = if has_own_sockets { with_scratch(&reach.sockets) } else { reach.sockets.clone() };
    let warden = kernel.supervises.then(|| Warden {
        sockets: Sockets::new(network, sockets, kernel.checks_unix_sockets()).into(),
        writable: with_scratch(&reach.write),
        fuses: fuses.clone(),
        privileges,
    });
    let handover = warden.map(Warden::start).transpose()?;
    let ruleset = (kernel.landlock > 0).then(|| ruleset::of(kernel, reach, scratch)).transpose()?;
    let mut filter = seccomp::program(kernel, reach, handover.as_ref().map(AsRawFd::as_raw_fd));
    let tasks = LoadAverage::current().map_or(u64::MAX, |load| u64::from(load.max) + SPARE_TASKS);
    let restrict = move || {
        rustix::process::setsid()?;
        for (resource, limit) in [(Resource::Fsize, file_bytes), (Resource::Nproc, tasks), (Resource::Core, 0)] {
            let limit = Some(limit.min(rustix::process::getrlimit(resource).current.unwrap_or(u64::MAX)));
            rustix::process::setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
        }
        rustix::thread::set_no_new_privs(true)?;
        rustix::thread::set_capabilities(None, privileges)?;
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if let Some(ruleset) = &ruleset {
            // SAFETY: the call takes a descriptor that this closure owns, and reads no memory.
            listener::checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })?;
        }
        seccomp::fill_in_own_id(&mut filter);
        listener::install(kernel, &filter, handover.as_ref())
    };
    // SAFETY: `restrict` only makes system calls. It neither allocates nor locks.
    unsafe { command.pre_exec(restrict) };
    Ok(Hold(fuses))
}
