//! A checked place in a granted folder, and the operations on it.
//!
//! Its path was free of links when it was checked. Every step along it refuses to follow
//! one, so a link that is swapped in afterwards leads nowhere.

use std::ffi::OsStr;
use std::io::{self, Read, Seek, SeekFrom, Take, Write};
use std::path::{Path, PathBuf};

use bulkhead_policy::places::Place;
use bulkhead_sys::folder::{self, sync};
use bulkhead_sys::links;
use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsMaybeDirExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, Metadata, OpenOptions};
use cap_tempfile::TempFile;

use crate::wit::files::{Entry, EntryKind};

pub struct Target {
    root: PathBuf,
    path: PathBuf,
}

#[derive(PartialEq)]
enum MissingFolders {
    Fail,
    Make,
}

impl From<Place> for Target {
    fn from(Place { root, path }: Place) -> Self {
        Self { root, path }
    }
}

impl Target {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How many folders writing here would make.
    pub fn missing_folders(&self) -> usize {
        self.path.ancestors().skip(1).take_while(|folder| !folder.exists()).count()
    }

    pub fn stat(&self) -> io::Result<Entry> {
        let (folder, name) = self.open_parent(MissingFolders::Fail)?;
        Ok(entry(self.path.file_name().unwrap_or_default(), &folder.symlink_metadata(name)?))
    }

    pub fn list(&self, limit: usize) -> io::Result<Vec<Entry>> {
        let (parent, name) = self.open_parent(MissingFolders::Fail)?;
        let children = parent.open_dir_nofollow(name)?.entries()?.take(limit).collect::<io::Result<Vec<_>>>()?;
        // A file that has gone since the listing is left out.
        Ok(children.iter().filter_map(|child| Some(entry(&child.file_name(), &child.metadata().ok()?))).collect())
    }

    pub fn open_part(&self, offset: u64, length: Option<u64>) -> io::Result<Take<File>> {
        let mut file = self.open_file(OpenOptions::new().read(true))?;
        let length = file.metadata()?.len().saturating_sub(offset).min(length.unwrap_or(u64::MAX));
        file.seek(SeekFrom::Start(offset))?;
        Ok(file.take(length))
    }

    pub fn replace(&self, data: &[u8]) -> io::Result<()> {
        let (folder, name) = self.open_parent(MissingFolders::Make)?;
        put(&folder, name, data)
    }

    pub fn create(&self, data: &[u8]) -> io::Result<()> {
        let (folder, name) = self.open_parent(MissingFolders::Make)?;
        let staged = format!(".bulkhead-{}", hex::encode(bulkhead_signing::random_bytes::<8>()));
        put(&folder, staged.as_ref(), data)?;
        let placed = folder::rename_unless_taken(&folder, &staged, name);
        _ = folder.remove_file(&staged);
        placed.and_then(|()| sync(&folder))
    }

    pub fn append(&self, data: &[u8]) -> io::Result<()> {
        let mut file = self.open_file(OpenOptions::new().append(true))?;
        let length = file.metadata()?.len();
        file.write_all(data).and_then(|()| file.sync_data()).inspect_err(|_| _ = file.set_len(length))
    }

    pub fn truncate(&self, length: u64) -> io::Result<()> {
        let file = self.open_file(OpenOptions::new().write(true))?;
        file.set_len(length.min(file.metadata()?.len()))?;
        file.sync_data()
    }

    pub fn remove(&self) -> io::Result<()> {
        let (folder, name) = self.open_parent(MissingFolders::Fail)?;
        if folder.symlink_metadata(name)?.is_dir() { folder.remove_dir(name) } else { folder.remove_file(name) }?;
        sync(&folder)
    }

    pub fn set_executable(&self, executable: bool) -> io::Result<()> {
        folder::set_executable(&self.open_file(OpenOptions::new().read(true))?, executable)
    }

    pub fn open_to_lock(&self) -> io::Result<std::fs::File> {
        self.open(OpenOptions::new().read(true).maybe_dir(true)).map(File::into_std)
    }

    fn open_file(&self, options: &mut OpenOptions) -> io::Result<File> {
        let file = self.open(options)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
        }
        Ok(file)
    }

    /// Does not block, as opening a pipe would otherwise wait for its other end.
    fn open(&self, options: &mut OpenOptions) -> io::Result<File> {
        let (folder, name) = self.open_parent(MissingFolders::Fail)?;
        folder.open_with(name, options.follow(FollowSymlinks::No).nonblock(true))
    }

    fn open_parent(&self, missing: MissingFolders) -> io::Result<(Dir, &OsStr)> {
        let mut steps = self.path.iter().skip(self.root.iter().count()).collect::<Vec<_>>();
        let name = steps.pop().unwrap_or(".".as_ref());
        let mut folder = links::open_folder(&self.root)?;
        for step in steps {
            if missing == MissingFolders::Make && folder.create_dir(step).is_ok() {
                sync(&folder)?;
            }
            folder = folder.open_dir_nofollow(step)?;
        }
        Ok((folder, name))
    }
}

fn put(folder: &Dir, name: &OsStr, data: &[u8]) -> io::Result<()> {
    let mut staged = TempFile::new(folder)?;
    if let Some(old) = folder.symlink_metadata(name).ok().filter(Metadata::is_file) {
        folder::copy_mode(&old, staged.as_file())?;
    }
    staged.write_all(data)?;
    staged.as_file().sync_all()?;
    staged.replace(name)?;
    sync(folder)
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
