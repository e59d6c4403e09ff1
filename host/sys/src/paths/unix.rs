use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// An existing path, free of links.
pub fn canonical(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize()
}

/// Without a prefix that says nothing of where it leads.
pub fn plain(path: &Path) -> PathBuf {
    path.into()
}

/// Fails, with words to follow the path, if the system would take it for something other than a file of that name.
pub fn check_spelling(_: &Path) -> Result<(), String> {
    Ok(())
}

/// Whether looking at `path` would contact a machine on which none of the `known` places lies.
pub fn is_on_other_machine(_path: &Path, _known: impl IntoIterator<Item = PathBuf>) -> bool {
    false
}

/// As plugins are given it.
pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().into()
}

pub fn from_bytes(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
