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

use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use bulkhead_sys::process::descendants;
use procfs::{Current, LoadAverage};
use rustix::process::{Pid, Resource, Signal};
use rustix::thread::{CapabilitySet, CapabilitySets};

use crate::hold::{Hold, lower_limit};
use crate::network::Network;
use crate::plan::{Plan, Reach, Usage};
use fuses::Fuses;
use sockets::Sockets;
use warden::Warden;

/// How far a fork bomb gets between two counts by the supervisor, in threads.
const SPARE_TASKS: u64 = 4096;

/// The child's processes are killed when this is dropped, or this process dies.
struct Descendants(Arc<Fuses>);

impl Hold for Descendants {
    fn take(&mut self, child: Pid) {
        _ = self.0.arm(child);
    }

    fn usage(&mut self) -> Usage {
        // Without a warden, only now are new groups noticed.
        usage::of_descendants(|group| _ = self.0.arm(group))
    }

    fn members(&mut self) -> Vec<Pid> {
        descendants(rustix::process::getpid())
    }

    /// They become the supervisor's children.
    fn has_orphans(&mut self) -> bool {
        false
    }
}

/// A command that starts `program` in a session of its own, and can reach nothing but `reach` and `scratch`.
pub fn confine(
    program: &Path,
    plan: &Plan,
    reach: &Reach,
    scratch: &Path,
    network: Arc<Network>,
) -> Result<(Command, Box<dyn Hold>)> {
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
            lower_limit(resource, limit)?;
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
    let mut command = Command::new(program);
    command.env_clear();
    // SAFETY: `restrict` only makes system calls. It neither allocates nor locks.
    unsafe { command.pre_exec(restrict) };
    Ok((command, Box::new(Descendants(fuses))))
}
