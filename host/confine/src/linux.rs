//! Confines a child with Landlock and seccomp.

mod loopback;
mod seccomp;

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use bulkhead_sys::kernel::Kernel;
use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope,
};
use procfs::{Current, LoadAverage};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, Signal};
use rustix::thread::{CapabilitySet, CapabilitySets};

use crate::plan::Reach;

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

/// Arranges that `command` starts in a session of its own, and can reach nothing but `reach` and `scratch`.
pub fn confine(command: &mut Command, reach: &Reach, scratch: &Path, file_bytes: u64) -> Result<()> {
    let kernel = Kernel::current();
    let ruleset = if kernel.landlock > 0 { Some(ruleset(kernel, reach, scratch)?) } else { None };
    let filters = seccomp::filters(kernel, reach)?;
    let handover = reach.stays_on_loopback.then(loopback::Handover::new).transpose()?;
    let tasks = LoadAverage::current().map_or(u64::MAX, |load| u64::from(load.max) + SPARE_TASKS);
    // Root keeps its way into granted folders that belong to others, and no other privilege.
    let kept = rustix::thread::capabilities(None)?.effective & CapabilitySet::DAC_OVERRIDE;
    let restrict = move || {
        rustix::process::setsid()?;
        for (resource, limit) in [(Resource::Fsize, file_bytes), (Resource::Nproc, tasks), (Resource::Core, 0)] {
            let limit = Some(limit.min(rustix::process::getrlimit(resource).current.unwrap_or(u64::MAX)));
            rustix::process::setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
        }
        rustix::thread::set_no_new_privs(true)?;
        let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
        rustix::thread::set_capabilities(None, sets)?;
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if let Some(ruleset) = &ruleset {
            // SAFETY: the call takes a descriptor that this closure owns, and reads no memory.
            if unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) } != 0 {
                return Err(io::Error::last_os_error());
            }
        }
        handover.iter().try_for_each(loopback::Handover::complete)?;
        filters.iter().try_for_each(|filter| seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error()))
    };
    // SAFETY: `restrict` only makes system calls. It neither allocates nor locks.
    unsafe { command.pre_exec(restrict) };
    Ok(())
}

/// Handles every right that the kernel knows, so that whatever no rule allows is denied.
fn ruleset(kernel: Kernel, reach: &Reach, scratch: &Path) -> Result<OwnedFd> {
    let abi = ABI::from(kernel.landlock as i32);
    let mut ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset = ruleset.handle_access(AccessFs::from_all(abi))?;
    if !AccessNet::from_all(abi).is_empty() {
        ruleset = ruleset.handle_access(AccessNet::from_all(abi))?;
    }
    if !Scope::from_all(abi).is_empty() {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    let mut ruleset = ruleset.create()?;

    let read = AccessFs::ReadFile | AccessFs::ReadDir;
    let special = AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev | AccessFs::ResolveUnix;
    let write = read | (AccessFs::from_write(abi) & !special);
    let scratch_execute = if reach.executes_scratch { AccessFs::Execute.into() } else { BitFlags::EMPTY };
    let rules: [(&[PathBuf], BitFlags<AccessFs>); 6] = [
        (&reach.read, read),
        (&reach.write, write),
        (&reach.execute, read | AccessFs::Execute),
        (&reach.sockets, AccessFs::ResolveUnix.into()),
        (&[scratch.into()], write | AccessFs::ResolveUnix | scratch_execute),
        (&["/dev/null".into()], write | AccessFs::IoctlDev),
    ];
    for (path, access) in rules.iter().flat_map(|(paths, access)| paths.iter().map(|path| (path, *access))) {
        // The path was free of links when it was checked, so one that has been swapped in since is refused.
        let opened =
            rustix::fs::openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS);
        let place = match opened {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => continue,
            opened => opened.with_context(|| format!("cannot open {}", path.display()))?,
        };
        let is_folder = FileType::from_raw_mode(rustix::fs::fstat(&place)?.st_mode).is_dir();
        let access = access & if is_folder { AccessFs::from_all(abi) } else { AccessFs::from_file(abi) };
        if !access.is_empty() {
            ruleset = ruleset.add_rule(PathBeneath::new(place, access))?;
        }
    }

    let tcp = reach.tcp_ports.iter().map(|port| (*port, AccessNet::ConnectTcp));
    let udp = [(Reach::DNS_PORT, AccessNet::ConnectSendUdp), (0, AccessNet::BindUdp)];
    for (port, access) in tcp.chain(udp.into_iter().filter(|_| reach.looks_up_names())) {
        if AccessNet::from_all(abi).contains(access) {
            ruleset = ruleset.add_rule(NetPort::new(port, access))?;
        }
    }
    Option::from(ruleset).context("the kernel made no Landlock ruleset")
}
