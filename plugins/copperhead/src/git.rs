//! What a run needs of git. These commands only read.

use bulkhead_sdk::files::EntryKind;

use crate::cli;
use crate::fault::{Fault, Kind};
use crate::repo::{self, REPO};

const EXCLUDE: &str = ".git/info/exclude";
const RUNS_PATTERN: &str = "/.copperhead/runs/";
const MAX_LISTED_CHANGES: usize = 20;

/// A rollback resets the whole work tree, and a commit writes to the git folder. Both must be inside the grant.
pub fn require_top_level() -> Result<(), Fault> {
    let root = repo::root()?;
    match repo::kind_of(".git") {
        Some(EntryKind::Folder) => Ok(()),
        Some(_) => Err(Kind::Unavailable.because(format!(
            "{root} is a linked worktree or a submodule, so its git folder is outside the grant. Grant a clone instead."
        ))),
        None => Err(Kind::Unavailable.because(format!(
            "{root} is not a git repository, or not the top of one, and copperhead needs git to roll back. Grant the \
             folder that holds .git, or run `git init` and commit."
        ))),
    }
}

pub fn head() -> Result<String, Fault> {
    let head = cli::git("head", &["rev-parse", "--quiet", "--verify", "HEAD"])?;
    head.map(|head| head.trim().into()).ok_or_else(|| {
        Kind::Unavailable.because("The repository has no commits, so there is nothing to roll back to. Commit first.")
    })
}

/// The uncommitted paths as `git status` lists them, or `None` for a clean tree.
pub fn changes() -> Result<Option<String>, Fault> {
    let status = cli::git("status", &["--no-optional-locks", "status", "--porcelain", "--untracked-files=normal"])?
        .unwrap_or_default();
    let mut lines: Vec<String> = status.lines().take(MAX_LISTED_CHANGES).map(Into::into).collect();
    let unlisted = status.lines().count() - lines.len();
    if unlisted > 0 {
        lines.push(format!("and {unlisted} more"));
    }
    Ok((!lines.is_empty()).then(|| lines.join("\n")))
}

/// The user's name and address for the commit. Without any, git would fail only after the model was paid for.
pub fn identity() -> Result<(String, String), Fault> {
    let setting = |key, fallback: &str| -> Result<String, Fault> {
        let value = cli::git("identity", &["config", "--get", key])?.unwrap_or_default();
        Ok(Some(value.trim()).filter(|value| !value.is_empty()).unwrap_or(fallback).into())
    };
    Ok((setting("user.name", "copperhead")?, setting("user.email", "copperhead@localhost")?))
}

/// copperhead does not ignore its transcripts, so its first run would leave the tree dirty for the second.
/// The exclude file is not part of the work tree, so this leaves nothing to commit.
pub fn ignore_transcripts() -> Result<(), Fault> {
    let mut patterns = if REPO.stat(EXCLUDE)?.is_some() { REPO.read(EXCLUDE)? } else { Vec::new() };
    if String::from_utf8_lossy(&patterns).lines().any(|line| line.trim() == RUNS_PATTERN) {
        return Ok(());
    }
    if patterns.last().is_some_and(|last| *last != b'\n') {
        patterns.push(b'\n');
    }
    patterns.extend(format!("{RUNS_PATTERN}\n").bytes());
    Ok(REPO.write(EXCLUDE, &patterns)?)
}
