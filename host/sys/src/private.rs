//! Files and folders that other users of the machine must not read, or must not change.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
pub use system::{check_not_open_to_changes, check_own, make_folder, open_or_create, temporary_file};
#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

use crate::terminal::shell_word;

/// Makes a folder if it is missing, and fails unless it is this user's alone.
pub fn ensure_folder(path: &Path) -> Result<()> {
    let entry = path.symlink_metadata().or_else(|_| make_folder(path).and_then(|()| path.symlink_metadata()));
    check_private(path, &entry.with_context(|| format!("cannot make {}", path.display()))?)
}

/// Reads a file that must be this user's alone.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let cannot_read = || format!("cannot read {}", path.display());
    check_private(path, &path.symlink_metadata().with_context(cannot_read)?)?;
    fs::read(path).with_context(cannot_read)
}

fn check_private(path: &Path, entry: &fs::Metadata) -> Result<()> {
    ensure!(
        !entry.is_symlink(),
        "{} is a symbolic link; put the real thing there",
        shell_word(&path.to_string_lossy())
    );
    system::check_private(path, entry)
}
