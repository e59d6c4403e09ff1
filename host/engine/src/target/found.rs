//! What is at a place before it is changed.

use std::io::{self, BufRead, BufReader, Seek};
use std::path::PathBuf;

use bulkhead_sys::folder::{self, Rights};
use cap_std::fs::{File, Metadata, OpenOptions};
use sha2::{Digest, Sha256};

use super::{MissingFolders, Target, is_not_found, metadata_of, not_a_file};

const CHUNK_BYTES: usize = 64 << 10;

pub struct Found {
    pub kind: Kind,
    pub metadata: Metadata,
    pub rights: Rights,
    pub is_read_only: bool,
}

pub enum Kind {
    /// Open for reading.
    File(File),
    Link(PathBuf),
    Folder,
}

impl Target {
    /// Fails for a pipe, a socket or a device, of which no copy can be kept.
    pub fn look(&self) -> io::Result<Option<Found>> {
        match self.find() {
            Err(error) if is_not_found(&error) => Ok(None),
            found => found.map(Some),
        }
    }

    pub fn find(&self) -> io::Result<Found> {
        let (folder, name) = self.open_parent(MissingFolders::Fail)?;
        let metadata = metadata_of(&folder, name)?;
        let kind = match () {
            () if metadata.is_symlink() => Kind::Link(folder::read_link(&folder, name)?),
            () if metadata.is_dir() => Kind::Folder,
            () if metadata.is_file() => {
                let file = self.open_file(OpenOptions::new().read(true))?;
                let metadata = file.metadata()?;
                let is_read_only = folder::is_read_only(&folder, name, &metadata);
                return Ok(Found { rights: Rights::of_open(&file)?, kind: Kind::File(file), metadata, is_read_only });
            }
            () => return Err(not_a_file()),
        };
        Ok(Found { kind, rights: Rights::of(&metadata), metadata, is_read_only: false })
    }
}

impl Found {
    pub fn file(&self) -> io::Result<&File> {
        match &self.kind {
            Kind::File(file) => Ok(file),
            _ => Err(not_a_file()),
        }
    }

    pub fn identity(&self) -> String {
        folder::identity(&self.metadata)
    }
}

/// Of the whole file, in hex.
pub fn sha256(mut file: &File) -> io::Result<String> {
    file.rewind()?;
    let (mut hash, mut file) = (Sha256::new(), BufReader::with_capacity(CHUNK_BYTES, file));
    while let chunk @ [_, ..] = file.fill_buf()? {
        let length = chunk.len();
        hash.update(chunk);
        file.consume(length);
    }
    Ok(hex::encode(hash.finalize()))
}
