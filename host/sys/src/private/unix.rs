use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Result, ensure};
use rustix::process::{getegid, geteuid};
use tempfile::NamedTempFile;

use crate::terminal::shell_word;

pub fn make_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn temporary_file(folder: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(folder)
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
/// the user's own group, as many systems give each user one and let it write by default. A Mac's users share one.
pub fn check_not_open_to_changes(path: &Path, entry: &Metadata) -> Result<()> {
    let name = shell_word(&path.to_string_lossy());
    let others = if entry.gid() == getegid().as_raw() && cfg!(not(target_os = "macos")) { 0o002 } else { 0o022 };
    ensure!(entry.mode() & others == 0, "{name} can be changed by other users; run: chmod go-w {name}");
    Ok(())
}

pub(super) fn check_private(path: &Path, entry: &Metadata) -> Result<()> {
    let name = shell_word(&path.to_string_lossy());
    ensure!(entry.uid() == geteuid().as_raw(), "{name} belongs to another user");
    let mode = if entry.is_dir() { "700" } else { "600" };
    ensure!(entry.mode() & 0o077 == 0, "{name} is open to other users; run: chmod {mode} {name}");
    Ok(())
}
