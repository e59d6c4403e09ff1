//! Confines a child on macOS, by starting it under a [`profile`]. No program runs before the [`trial`] is passed.
//!
//! It is built on Linux too, where its tests run.

mod profile;
mod proxy;
mod session;
pub mod trial;

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use rustix::process::Resource;

use crate::hold::{Hold, lower_limit};
use crate::network::Network;
use crate::plan::{Plan, Reach};
use profile::Profile;
use proxy::Proxy;
use session::Session;

/// A command that starts `program` in a session of its own, where it can reach nothing but `reach` and `scratch`.
pub(crate) fn confine(
    program: &Path,
    plan: &Plan,
    reach: &Reach,
    scratch: &Path,
    network: Arc<Network>,
) -> Result<(Command, Box<dyn Hold>)> {
    let is_proxied = reach.destinations.iter().any(|destination| !destination.host.is_loopback());
    let proxy = is_proxied.then(|| Proxy::start(network)).transpose()?;
    let mut command = Profile::of(reach, scratch, proxy.as_ref().map(|proxy| proxy.port)).command(program)?;
    command.envs(proxy.iter().flat_map(Proxy::variables));
    let file_bytes = plan.file_bytes;
    let restrict = move || {
        rustix::process::setsid()?;
        lower_limit(Resource::Fsize, file_bytes).and_then(|()| lower_limit(Resource::Core, 0))
    };
    // SAFETY: `restrict` only makes system calls. It neither allocates nor locks.
    unsafe { command.pre_exec(restrict) };
    Ok((command, Box::new(Session::new(proxy))))
}
