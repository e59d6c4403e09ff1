//! Systems without Landlock. A program runs here only if the admin accepts that it is not confined.

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use rustix::process::Pid;

use crate::network::Network;
use crate::plan::{Plan, Reach, Usage};

pub fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn close_inherited_files() {}

pub fn enlarge_pipe(_: BorrowedFd) {}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub struct Hold;

impl Hold {
    pub fn take(&self, _child: Pid) {}

    pub fn usage(&self) -> Usage {
        Usage::default()
    }
}

pub fn confine(command: &mut Command, _: &Plan, _: &Reach, _scratch: &Path, _: Arc<Network>) -> anyhow::Result<Hold> {
    command.process_group(0);
    Ok(Hold)
}
