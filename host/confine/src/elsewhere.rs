//! Systems without Landlock. A program runs here only if the admin accepts that it is not confined.

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::plan::Reach;

pub fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn close_inherited_files() {}

pub fn enlarge_pipe(_: BorrowedFd) {}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn confine(command: &mut Command, _: &Reach, _scratch: &Path, _file_bytes: u64) -> anyhow::Result<()> {
    command.process_group(0);
    Ok(())
}
