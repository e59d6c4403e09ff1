//! What Landlock lets a child reach.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bulkhead_sys::destination::Destination;
use bulkhead_sys::kernel::{Gap, Kernel};
use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::plan::Reach;

/// Handles every right that the kernel knows, so that whatever no rule allows is denied.
pub fn of(kernel: Kernel, reach: &Reach, scratch: &Path) -> Result<OwnedFd> {
    let abi = ABI::from(kernel.landlock as i32);
    let mut ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset = ruleset.handle_access(AccessFs::from_all(abi))?;
    if !AccessNet::from_all(abi).is_empty() {
        ruleset = ruleset.handle_access(AccessNet::from_all(abi))?;
    }
    let scopes = [(Scope::Signal, kernel.scopes_signals), (Scope::AbstractUnixSocket, kernel.scopes_sockets)];
    for (scope, _) in scopes.into_iter().filter(|(_, is_there)| *is_there) {
        ruleset = ruleset.scope(scope)?;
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

    // A supervised child needs no port, as it makes no connection itself.
    let tcp = reach.destinations.iter().map(|destination| (destination.port, AccessNet::ConnectTcp));
    let lookups = [AccessNet::ConnectTcp, AccessNet::ConnectSendUdp].map(|access| (Destination::DNS_PORT, access));
    let lookups = lookups.into_iter().chain([(0, AccessNet::BindUdp)]).filter(|_| reach.gaps.contains(&Gap::Udp));
    for (port, access) in tcp.filter(|_| reach.gaps.contains(&Gap::Tcp)).chain(lookups) {
        if AccessNet::from_all(abi).contains(access) {
            ruleset = ruleset.add_rule(NetPort::new(port, access))?;
        }
    }
    Option::from(ruleset).context("the kernel made no Landlock ruleset")
}
