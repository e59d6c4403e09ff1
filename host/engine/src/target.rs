//! A checked place on disk, and the operations on it.
//!
//! Its path was free of links when it was checked. Every step along it refuses to follow
//! one, so a link that is swapped in afterwards leads nowhere.

mod found;
mod swap;

use std::ffi::OsStr;
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::path::{Path, PathBuf};

use bulkhead_policy::places::Place;
use bulkhead_sys::folder::{self, sync};
use bulkhead_sys::identity::FileId;
use bulkhead_sys::{links, locks};
use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, Metadata, OpenOptions};

use crate::wit::files::{Entry, EntryKind};
pub use found::{Found, Kind, sha256};
pub use swap::Fault;

/// The path of a file or folder.
pub struct Target(PathBuf);

/// Released when it is dropped.
pub struct Lock {
    path: PathBuf,
    locked: Option<FileId>,
    _held: std::fs::File,
}

#[derive(PartialEq)]
enum MissingFolders {
    Fail,
    Make,
}

impl From<Place> for Target {
    fn from(place: Place) -> Self {
        Self(place.path)
    }
}

impl Target {
    pub fn at(real: &Path) -> Self {
        Self(real.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The folders that writing here would make, innermost first.
    pub fn missing_folders(&self) -> Vec<&Path> {
        self.0.ancestors().skip(1).take_while(|folder| !folder.exists()).collect()
    }

    pub fn stat(&self) -> io::Result<Entry> {
        let (folder, name) = self.open_parent(MissingFolders::Fail)?;
        Ok(entry(self.0.file_name().unwrap_or_default(), &metadata_of(&folder, name)?))
    }

    pub fn list(&self, limit: usize) -> io::Result<Vec<Entry>> {
        let (parent, name) = self.open_parent(MissingFolders::Fail)?;
        let children = folder::entries(&parent.open_dir_nofollow(name)?, limit)?;
        Ok(children.iter().map(|(name, metadata)| entry(name, metadata)).collect())
    }

    pub fn open_part(&self, offset: u64, length: Option<u64>) -> io::Result<Take<File>> {
        let mut file = self.open_file(OpenOptions::new().read(true))?;
        let length = file.metadata()?.len().saturating_sub(offset).min(length.unwrap_or(u64::MAX));
        file.seek(SeekFrom::Start(offset))?;
        Ok(file.take(length))
    }

    /// Nothing, while someone else has it locked.
    pub fn try_lock(&self) -> io::Result<Option<Lock>> {
        let (parent, name) = self.open_parent(MissingFolders::Fail)?;
        let (locked, held) = if metadata_of(&parent, name)?.is_dir() {
            let folder = parent.open_dir_nofollow(name)?;
            (FileId::of(&folder), locks::try_lock_folder(&folder)?)
        } else {
            let file = self.open(OpenOptions::new().read(true))?.into_std();
            (FileId::of(&file), locks::try_lock(&file)?.then_some(file))
        };
        Ok(held.map(|held| Lock { path: self.0.clone(), locked, _held: held }).filter(|lock| lock.covers(self)))
    }

    pub fn open_file(&self, options: &mut OpenOptions) -> io::Result<File> {
        let file = self.open(options)?;
        if !file.metadata()?.is_file() {
            return Err(not_a_file());
        }
        Ok(file)
    }

    /// Does not block, as opening a pipe would otherwise wait for its other end.
    fn open(&self, options: &mut OpenOptions) -> io::Result<File> {
        let (folder, name) = self.open_parent(MissingFolders::Fail)?;
        let options = &*options.follow(FollowSymlinks::No).nonblock(true);
        folder::look_up(&folder, || folder.open_with(name, options))
    }

    fn open_parent(&self, missing: MissingFolders) -> io::Result<(Dir, &OsStr)> {
        let made = if missing == MissingFolders::Make { self.missing_folders() } else { Vec::new() };
        let first = made.last().copied().unwrap_or(&self.0);
        let mut folder = links::open_folder(first.parent().unwrap_or(first))?;
        for step in made.iter().rev().filter_map(|folder| folder.file_name()) {
            folder::create_folder(&folder, step)
                .or_else(|error| folder.symlink_metadata(step).map(drop).map_err(|_| error))?;
            sync(&folder)?;
            folder = folder.open_dir_nofollow(step)?;
        }
        Ok((folder, self.0.file_name().unwrap_or(".".as_ref())))
    }
}

impl Lock {
    /// A lock on a file that has been replaced since keeps nobody out.
    pub fn covers(&self, target: &Target) -> bool {
        self.path == target.0 && self.locked == FileId::at(&self.path)
    }
}

fn metadata_of(folder: &Dir, name: &OsStr) -> io::Result<Metadata> {
    folder::look_up(folder, || folder.symlink_metadata(name))
}

fn is_not_found(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
}

fn not_a_file() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file")
}

fn entry(name: &OsStr, metadata: &Metadata) -> Entry {
    let kind = match metadata {
        _ if metadata.is_file() => EntryKind::File,
        _ if metadata.is_dir() => EntryKind::Folder,
        _ if metadata.is_symlink() => EntryKind::Link,
        _ => EntryKind::Other,
    };
    let modified = metadata.modified().ok().and_then(|time| time.into_std().duration_since(std::time::UNIX_EPOCH).ok());
    Entry {
        name: name.to_string_lossy().into(),
        kind,
        size: metadata.len(),
        modified_nanoseconds: modified.map_or(0, |since| since.as_nanos() as u64),
        executable: folder::is_executable(metadata),
    }
}
