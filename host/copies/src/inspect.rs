//! The state of the user's repository.

use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;
use bulkhead_sys::paths::without_dots;

use crate::git::{Git, fields};
use crate::task::Repository;

pub fn repository(original: &Path) -> Result<Repository> {
    let git = Git::of_user(original);
    // Git LFS stores a file to learn whether it has changed, and cannot write in the repository here.
    let store = format!("lfs.storage={}", std::env::temp_dir().display());
    let status = git.run(&["-c", &store, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"])?;
    Ok(Repository {
        commit: git.find("HEAD")?,
        branch: git.branch()?,
        changes: fields(&status).map(|change| change.to_str_lossy().into()).collect(),
        hooks: without_dots(&git.hooks()?).to_string_lossy().into(),
    })
}
