//! Changes a place only if it still holds what was found there, so that nobody's save in between is lost.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;

use bulkhead_sys::files;
use bulkhead_sys::folder::{self, Rights, identity, sync};
use cap_fs_ext::OpenOptionsMaybeDirExt;
use cap_std::fs::{Dir, File, Metadata, OpenOptions};

use super::{Found, Kind, MissingFolders, Target, is_not_found};

/// Nothing was changed, unless it is [`Self::Unsynced`].
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("another program has it open; close it in Word, or save under another name")]
    InUse,
    #[error("someone else has just changed it")]
    Changed,
    #[error(transparent)]
    Io(io::Error),
    #[error("the change was made, and the disk has not confirmed it: {0}")]
    Unsynced(io::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        if files::is_in_use(&error) { Self::InUse } else { Self::Io(error) }
    }
}

impl Target {
    /// Puts a new file here, which `fill` gives its rights and contents.
    pub fn put_file(
        &self,
        found: Option<&Found>,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<Metadata, Fault> {
        self.put(found, |folder, name| {
            folder::stage(folder, name, |file| {
                fill(file).and_then(|()| files::sync(file)).and_then(|()| file.metadata())
            })
        })
    }

    pub fn put_link(&self, found: Option<&Found>, to: &Path) -> Result<(), Fault> {
        self.put(found, |folder, name| folder::link(folder, to, name))
    }

    pub fn make_folder(&self, rights: Rights) -> Result<(), Fault> {
        let (folder, name) = self.open_parent(MissingFolders::Make)?;
        folder::create_folder(&folder, name)?;
        let made = self.open(OpenOptions::new().read(true).maybe_dir(true));
        made.and_then(|made| rights.give_to(&made)).and_then(|()| sync(&folder)).map_err(Fault::Unsynced)
    }

    pub fn remove(&self, found: &Found) -> Result<(), Fault> {
        let (folder, name) = self.open_parent(MissingFolders::Fail)?;
        if let Kind::Folder = found.kind {
            folder::remove_folder(&folder, name)?;
        } else {
            let aside = spare_name();
            folder::rename(&folder, name, &aside)?;
            if !holds(&folder, &aside, &found.identity()) {
                folder::rename_unless_taken(&folder, &aside, name)?;
                _ = folder::remove_file(&folder, &aside);
                return Err(Fault::Changed);
            }
            folder::remove_file(&folder, &aside).map_err(Fault::Unsynced)?;
        }
        sync(&folder).map_err(Fault::Unsynced)
    }

    /// Gives the file as it was just before, and as it is now.
    pub fn append(&self, data: &[u8]) -> Result<(Metadata, Metadata), Fault> {
        let mut file = self.open_file(OpenOptions::new().append(true))?;
        let before = file.metadata()?;
        file.write_all(data)
            .and_then(|()| files::sync(&file))
            .inspect_err(|_| _ = files::truncate(&file, before.len()))?;
        Ok((before, file.metadata().map_err(Fault::Unsynced)?))
    }

    pub fn truncate(&self, found: &Found, length: u64) -> Result<Metadata, Fault> {
        let file = self.open_file(OpenOptions::new().write(true))?;
        if identity(&file.metadata()?) != found.identity() {
            return Err(Fault::Changed);
        }
        file.set_len(length)?;
        files::sync(&file).and_then(|()| file.metadata()).map_err(Fault::Unsynced)
    }

    fn put<T>(&self, found: Option<&Found>, stage: impl FnOnce(&Dir, &OsStr) -> io::Result<T>) -> Result<T, Fault> {
        let ((folder, name), staged) = (self.open_parent(MissingFolders::Make)?, spare_name());
        let made = stage(&folder, &staged)?;
        let placed = match found {
            Some(found) => swap(&folder, &staged, name, found),
            None => folder::rename_unless_taken(&folder, &staged, name).map(|()| true),
        };
        _ = folder::remove_file(&folder, &staged);
        match placed {
            Ok(true) => sync(&folder).map(|()| made).map_err(Fault::Unsynced),
            Err(error) if !is_not_found(&error) && error.kind() != io::ErrorKind::AlreadyExists => Err(error.into()),
            _ => Err(Fault::Changed),
        }
    }
}

/// Only after an exchange is it certain what was replaced, and then it can still be put back.
fn swap(folder: &Dir, staged: &OsStr, name: &OsStr, found: &Found) -> io::Result<bool> {
    let (old, new) = (found.identity(), identity(&folder.symlink_metadata(staged)?));
    if !holds(folder, name, &old) {
        return Ok(false);
    } else if !folder::exchange(folder, staged, name)? {
        return folder::rename(folder, staged, name).map(|()| true);
    } else if holds(folder, staged, &old) {
        return Ok(true);
    }
    folder::exchange(folder, staged, name)?;
    // They have saved yet again, and the later save is the one to stay.
    if !holds(folder, staged, &new) {
        folder::exchange(folder, staged, name)?;
    }
    Ok(false)
}

fn holds(folder: &Dir, name: &OsStr, expected: &str) -> bool {
    folder.symlink_metadata(name).is_ok_and(|now| identity(&now) == expected)
}

fn spare_name() -> OsString {
    format!(".bulkhead-{}", hex::encode(bulkhead_signing::random_bytes::<8>())).into()
}
