//! Files and folders that other users of the machine must not read, or must not change.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustix::process::{getegid, geteuid};

use crate::terminal::shell_word;

pub fn make_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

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

/// Opens a file without following a link, and makes it for its owner alone if it is missing.
pub fn open_or_create(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.read(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(path)
}

/// Fails unless only this user, or root, can change it.
pub fn check_own(path: &Path, entry: &Metadata) -> Result<()> {
    let name = shell_word(&path.to_string_lossy());
    ensure!([0, geteuid().as_raw()].contains(&entry.uid()), "{name} belongs to another user");
    ensure!(entry.mode() & 0o022 == 0, "{name} can be changed by other users; run: chmod go-w {name}");
    Ok(())
}

/// Like [`check_own`], for what people make by hand or share. Another owner may have written it, and so may
/// the user's own group, as many systems give each user one and let it write by default.
pub fn check_not_open_to_changes(path: &Path, entry: &Metadata) -> Result<()> {
    let name = shell_word(&path.to_string_lossy());
    let others = if entry.gid() == getegid().as_raw() { 0o002 } else { 0o022 };
    ensure!(entry.mode() & others == 0, "{name} can be changed by other users; run: chmod go-w {name}");
    Ok(())
}

fn check_private(path: &Path, entry: &Metadata) -> Result<()> {
    let name = shell_word(&path.to_string_lossy());
    ensure!(!entry.is_symlink(), "{name} is a symbolic link; put the real thing there");
    ensure!(entry.uid() == geteuid().as_raw(), "{name} belongs to another user");
    let mode = if entry.is_dir() { "700" } else { "600" };
    ensure!(entry.mode() & 0o077 == 0, "{name} is open to other users; run: chmod {mode} {name}");
    Ok(())
}
