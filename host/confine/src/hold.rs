use std::io;

use rustix::process::{Pid, Resource, Rlimit};

use crate::plan::Usage;

/// A system's grip on a child and all that the child starts.
pub trait Hold {
    /// For the child, once it has started.
    fn take(&mut self, child: Pid);

    /// What the run has used so far.
    fn usage(&mut self) -> Usage;

    /// The run's processes, as they are now.
    fn members(&mut self) -> Vec<Pid>;

    /// Whether any is left, once the supervisor has no child.
    fn has_orphans(&mut self) -> bool;
}

/// For a child between fork and exec. A limit that is lower already stays.
pub fn lower_limit(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = Some(limit.min(rustix::process::getrlimit(resource).current.unwrap_or(u64::MAX)));
    Ok(rustix::process::setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}
