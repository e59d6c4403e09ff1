//! What a job has made, as plain files. Whoever unpacks it trusts none of it.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use bulkhead_manifest::programs::is_plain_path;
use serde::{Deserialize, Serialize};

use crate::task::Layout;

const INDEX: &str = "index.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Parcel {
    /// The id of the copy's first commit.
    pub base: String,
    pub committed: Option<Committed>,
    /// What was stashed or left uncommitted.
    pub attempt: Vec<Change>,
    pub kept: Vec<Change>,
}

#[derive(Serialize, Deserialize)]
pub struct Committed {
    /// Those of the copy's commits.
    pub ids: Vec<String>,
    pub message: String,
    pub changes: Vec<Change>,
}

#[derive(Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub is_new: bool,
    /// `None` for a file that was deleted.
    pub version: Option<Version>,
}

#[derive(Serialize, Deserialize)]
pub struct Version {
    pub mode: String,
    /// Names the file that holds its contents.
    pub number: usize,
}

impl Parcel {
    pub fn write(&self, layout: &Layout) -> Result<()> {
        Ok(fs::write(layout.parcel().join(INDEX), serde_json::to_vec(self)?)?)
    }

    pub fn read(layout: &Layout) -> Result<Self> {
        for entry in fs::read_dir(layout.parcel())? {
            ensure!(entry?.file_type()?.is_file(), "the job's results are not plain files");
        }
        let parcel: Self = serde_json::from_slice(&fs::read(layout.parcel().join(INDEX))?)?;
        let committed = parcel.committed.iter().flat_map(|committed| &committed.changes);
        for Change { path, .. } in committed.chain(&parcel.attempt).chain(&parcel.kept) {
            ensure!(is_plain_path(path) && !path.contains('\0'), "the job names the file {path:?}");
        }
        Ok(parcel)
    }
}

impl Version {
    pub fn file(&self, layout: &Layout) -> PathBuf {
        layout.parcel().join(self.number.to_string())
    }
}
