//! What a run needs of the user's repository.

use bulkhead_sdk::copies::{self, Repository};
use bulkhead_sdk::{ErrorKind, text};
use serde::{Deserialize, Serialize};

use crate::cli::COPPERHEAD;
use crate::fault::{Fault, Kind};

const MAX_LISTED_CHANGES: usize = 20;

/// Where a run starts from.
#[derive(Serialize, Deserialize)]
pub struct Head {
    pub commit: String,
    pub branch: Option<String>,
}

pub fn repository() -> Result<Repository, Fault> {
    copies::inspect(COPPERHEAD.0).map_err(|error| match error.kind {
        ErrorKind::NotFound => Kind::Unavailable.because(format!(
            "{}, and a change starts from a commit. Grant the folder that holds .git, or run `git init` and commit.",
            error.message
        )),
        _ => error.into(),
    })
}

/// A dirty tree is a refusal, and any other fault is not.
pub fn clean_head(Repository { commit, branch, mut changes, .. }: Repository) -> Result<Head, Fault> {
    let commit = commit.ok_or_else(|| Kind::Unavailable.because("The repository has no commits. Commit first."))?;
    changes.retain(|change| !is_litter(change));
    if !changes.is_empty() {
        return Err(Kind::Refusal.because(format!(
            "The working tree is dirty. A run starts from the last commit, so it would not see these changes: {}. \
             Commit them, or set them aside with `git stash push --include-untracked`.",
            text::listed(&changes, MAX_LISTED_CHANGES)
        )));
    }
    Ok(Head { commit, branch })
}

/// KiCad's lock on a file that it has open, or the transcripts of a copperhead that ran on its own.
fn is_litter(change: &str) -> bool {
    let Some(path) = change.strip_prefix("?? ") else { return false };
    let name = path.rsplit('/').next().unwrap_or(path);
    (name.starts_with('~') && name.ends_with(".lck")) || path.starts_with(".copperhead/runs/")
}
