//! Paths as people spell them.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

pub use system::{canonical, check_spelling, from_bytes, is_on_other_machine, plain, with_slashes};
use unicode_normalization::UnicodeNormalization;
#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

/// Clients do not expand `~`. Only a whole first component counts, as folders named `~x` exist.
pub fn expand_tilde(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// The reverse, for a path in the user's own folder.
pub fn with_tilde(path: &Path) -> Option<String> {
    let below = path.strip_prefix(std::env::home_dir().filter(|home| home.parent().is_some())?).ok()?;
    Some(format!("~/{}", with_slashes(below)))
}

/// A path as typed on the command line, made absolute.
pub fn absolute(path: &Path) -> io::Result<PathBuf> {
    std::path::absolute(plain(&expand_tilde(path))).map(|path| as_on_disk(&without_dots(&path)))
}

/// Resolves `.` and `..` in an absolute path by its spelling alone.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}

/// Resolves the links in as much of an absolute path as exists.
pub fn real_path(path: &Path) -> PathBuf {
    let resolved = path.ancestors().find_map(|existing| {
        let mut real = canonical(existing).ok()?;
        real.extend(path.strip_prefix(existing).ok()?);
        Some(real)
    });
    resolved.unwrap_or_else(|| path.into())
}

/// An absolute path, with each name in the Unicode form that it has on disk. A Mac writes `é` as two
/// characters, and keyboards and models write it as one.
pub fn as_on_disk(path: &Path) -> PathBuf {
    if path.as_os_str().is_ascii() {
        return path.into();
    }
    path.iter().fold(PathBuf::new(), |folder, name| match &other_forms(&folder, name)[..] {
        [only] => folder.join(only),
        _ => folder.join(name),
    })
}

/// The entries of `folder` that differ from `name` only in Unicode form, if it has none of exactly that name.
pub fn other_forms(folder: &Path, name: &OsStr) -> Vec<OsString> {
    let wanted = name.to_str().filter(|name| !name.is_ascii() && folder.join(name).symlink_metadata().is_err());
    let Some(wanted) = wanted else { return Vec::new() };
    let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    names.filter(|other| other.to_str().is_some_and(|other| other.nfc().eq(wanted.nfc()))).collect()
}

/// The same for all spellings that some disk takes for one. HFS+ also passes over invisible characters.
pub fn folded(path: &Path) -> PathBuf {
    let is_seen = |one: &char| !matches!(one, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let text = path.to_string_lossy().to_lowercase().to_uppercase();
    text.chars().filter(is_seen).nfd().collect::<String>().into()
}

/// Whether a program is named by a path, and not by a name to look for.
pub fn has_folder(program: &str) -> bool {
    program.contains(std::path::is_separator)
}

/// What a folder holds, or nothing if it cannot be read.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// The entries of a folder whose names start with `prefix`.
pub fn entries_named(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    entries(folder).into_iter().filter(|entry| name(entry).starts_with(prefix)).collect()
}

/// Keeps a name that is not text.
pub fn to_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// The last part of a path, or nothing if that is not text.
pub fn name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

// A Mac's own disk takes either form for the other.
#[cfg(all(test, not(target_os = "macos")))]
mod tests {
    use super::*;

    #[test]
    fn finds_another_unicode_form_only_where_the_exact_one_is_missing() {
        let folder = tempfile::tempdir().unwrap();
        let (typed, stored) = (folder.path().join("caf\u{e9}"), folder.path().join("cafe\u{301}"));
        fs::create_dir(&stored).unwrap();
        assert_eq!(as_on_disk(&typed.join("n\u{e9}w")), stored.join("n\u{e9}w"));
        fs::create_dir(&typed).unwrap();
        assert_eq!(as_on_disk(&typed), typed);
    }
}
