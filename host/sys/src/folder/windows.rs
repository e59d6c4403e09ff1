//! cap-std opens files relative to a folder. For all else it asks for the folder's path, and garbles that of a share.

use std::ffi::{OsStr, OsString};
use std::os::windows::io::AsHandle;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use cap_std::fs::{Dir, File, Metadata, MetadataExt, OpenOptions};
use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_INVALID_FUNCTION, ERROR_NOT_SUPPORTED};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_WRITE_ATTRIBUTES, FILE_WRITE_EA, MOVEFILE_WRITE_THROUGH, MoveFileExW,
};

use super::Rights;
use crate::access_list::{ANY_RIGHT, AccessList};
use crate::files;
use crate::locks::{self, is_lock_file};
use crate::win32::{checked, has_code, is_in_use, open_entry, path_of, patiently, wide};

const USUAL: Rights = Rights { mode: 0o666, owner: 0, group: 0 };
/// Marks a file that came from the internet, which Word then opens in Protected View.
const ORIGIN_STREAM: &str = ":Zone.Identifier";

/// The purpose of the lock that is held while a name is without its file.
const NAMES: &str = "-names";
const NAMES_PATIENCE: Duration = Duration::from_secs(10);

/// They only say whether a file is its owner's alone. [`copy_attributes`] carries the whole access list.
impl Rights {
    pub fn of(_: &Metadata) -> Self {
        USUAL
    }

    pub fn of_open(file: &File) -> io::Result<Self> {
        let is_private =
            AccessList::of(file).is_ok_and(|list| list.is_its_own() && list.others_with(ANY_RIGHT).is_empty());
        Ok(if is_private { USUAL.for_owner_only() } else { USUAL })
    }

    /// FAT has no access lists, and on many shares only an admin sets them.
    pub fn give_to(self, file: &File) -> io::Result<()> {
        if self != self.for_owner_only() {
            return Ok(());
        }
        match AccessList::private()?.give_to(file) {
            Err(error) if has_code(&error, &[ERROR_NOT_SUPPORTED, ERROR_INVALID_FUNCTION, ERROR_ACCESS_DENIED]) => {
                Ok(())
            }
            given => given,
        }
    }
}

pub fn mode(file: &Metadata) -> u32 {
    if file.permissions().readonly() { 0o444 } else { USUAL.mode }
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    let mut permissions = file.metadata()?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    file.set_permissions(permissions)
}

pub fn copy_attributes(from: &impl AsHandle, to: &impl AsHandle) {
    if let Some(list) = AccessList::of(from).ok().filter(AccessList::is_its_own) {
        _ = list.give_to(to);
    }
    let stream = |file: PathBuf| OsString::from_iter([file.as_os_str(), ORIGIN_STREAM.as_ref()]);
    _ = path_of(from)
        .and_then(|from| fs::read(stream(from)))
        .and_then(|origin| fs::write(stream(path_of(to)?), origin));
}

/// The rights that it asks for come with the right to write, and asking for them gets in no other program's way.
pub fn is_read_only(folder: &Dir, name: &OsStr, file: &Metadata) -> bool {
    let opened = || open_entry(&inside(folder, name)?, FILE_WRITE_ATTRIBUTES | FILE_WRITE_EA);
    file.permissions().readonly() || opened().is_err_and(|error| has_code(&error, &[ERROR_ACCESS_DENIED]))
}

/// A rename changes a file's number on FAT, and its time of making on NTFS.
pub fn identity(file: &Metadata) -> String {
    format!("{}-{}", file.len(), file.last_write_time())
}

/// Any program can set every time of a file back.
pub fn settled_stamp(_: &Metadata) -> Option<String> {
    None
}

pub fn stage<T>(folder: &Dir, name: &OsStr, fill: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
    let mut staged = folder.open_with(name, OpenOptions::new().read(true).write(true).create_new(true))?;
    fill(&mut staged).inspect_err(|_| _ = remove_file(folder, name))
}

pub fn rename_unless_taken(folder: &Dir, from: &OsStr, to: &OsStr) -> io::Result<()> {
    let _others_wait = lock_names(folder)?;
    move_file(folder, from, to)
}

/// Windows has no such step, so `other` is without a file for a moment, as when Word saves it. If a program has it
/// open, the first rename fails and nothing has changed.
pub fn exchange(folder: &Dir, one: &OsStr, other: &OsStr) -> io::Result<bool> {
    let (aside, _others_wait) = (OsString::from_iter([one, "-old".as_ref()]), lock_names(folder)?);
    move_file(folder, other, &aside)?;
    if let Err(error) = move_file(folder, one, other) {
        // Whoever has taken the name meanwhile has saved a later version.
        if move_file(folder, &aside, other).is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists) {
            _ = remove_file(folder, &aside);
        }
        return Err(error);
    }
    move_file(folder, &aside, one).map(|()| true)
}

/// A name that is missing is looked up again once no [`exchange`] is under way.
pub fn look_up<T>(folder: &Dir, attempt: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let is_missing =
        |outcome: &io::Result<T>| outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
    let first = attempt();
    if !is_missing(&first) {
        return first;
    }
    let settled = locks::within(NAMES_PATIENCE, || {
        let (was_busy, outcome) = (locks::is_locked_for(folder, NAMES), attempt());
        Ok((!is_missing(&outcome) || !was_busy && !locks::is_locked_for(folder, NAMES)).then_some(outcome))
    });
    settled?.unwrap_or(first)
}

fn lock_names(folder: &Dir) -> io::Result<fs::File> {
    locks::within(NAMES_PATIENCE, || locks::try_lock_for(folder, NAMES))?
        .ok_or_else(|| io::Error::other("another process keeps its folder locked; try again"))
}

fn move_file(folder: &Dir, from: &OsStr, to: &OsStr) -> io::Result<()> {
    let (from, to) = (wide(inside(folder, from)?), wide(inside(folder, to)?));
    // SAFETY: both names end in NUL.
    patiently(is_in_use, || checked(unsafe { MoveFileExW(from.as_ptr(), to.as_ptr(), MOVEFILE_WRITE_THROUGH) }))
}

pub fn is_executable(_: &Metadata) -> bool {
    false
}

pub fn sync(folder: &Dir) -> io::Result<()> {
    files::sync_folder(&path_of(folder)?)
}

pub fn rename(folder: &Dir, from: &OsStr, to: &OsStr) -> io::Result<()> {
    let (from, to, _others_wait) = (inside(folder, from)?, inside(folder, to)?, lock_names(folder)?);
    patiently(is_in_use, || fs::rename(&from, &to))
}

pub fn create_folder(folder: &Dir, name: &OsStr) -> io::Result<()> {
    fs::create_dir(inside(folder, name)?)
}

pub fn remove_folder(folder: &Dir, name: &OsStr) -> io::Result<()> {
    fs::remove_dir(inside(folder, name)?)
}

/// A junction, or a link to a folder, is removed as an empty folder is.
pub fn remove_file(folder: &Dir, name: &OsStr) -> io::Result<()> {
    let path = inside(folder, name)?;
    patiently(is_in_use, || fs::remove_file(&path))
        .or_else(|error| if path.is_symlink() { fs::remove_dir(&path) } else { Err(error) })
}

pub fn link(folder: &Dir, to: &Path, name: &OsStr) -> io::Result<()> {
    files::link(to, &inside(folder, name)?)
}

pub fn read_link(folder: &Dir, name: &OsStr) -> io::Result<PathBuf> {
    fs::read_link(inside(folder, name)?)
}

pub fn entries(folder: &Dir, limit: usize) -> io::Result<Vec<(OsString, Metadata)>> {
    let entries = fs::read_dir(path_of(folder)?)?.take(limit).collect::<io::Result<Vec<_>>>()?;
    let described =
        |entry: &fs::DirEntry| Some((entry.file_name(), Metadata::from_just_metadata(entry.metadata().ok()?)));
    Ok(entries.iter().filter(|entry| !is_lock_file(&entry.file_name())).filter_map(described).collect())
}

fn inside(folder: &Dir, name: &OsStr) -> io::Result<PathBuf> {
    Ok(path_of(folder)?.join(name))
}
