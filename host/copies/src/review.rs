//! Which of a job's changes a commit can hold, and which of those a person must see first.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;
use bulkhead_policy::code_places;
use bulkhead_sys::paths::real_path;

use crate::git::{FILE, Git, SUBMODULE, fields, listed};
use crate::parcel::Change;
use crate::patterns::{Patterns, is_secret};
use crate::task::Landing;
use crate::tree;

const MAX_NAMED: usize = 10;

pub struct Reviewer<'a> {
    landing: &'a Landing,
    git: &'a Git,
    /// Of each entry in the commit that was copied.
    modes: BTreeMap<PathBuf, String>,
    data: Patterns,
    hooks: PathBuf,
}

pub struct Review<'a> {
    pub held: Vec<&'a Change>,
    pub left_out: Vec<String>,
    pub obstacles: Vec<String>,
}

impl<'a> Reviewer<'a> {
    pub fn new(landing: &'a Landing, git: &'a Git) -> Result<Self> {
        let modes = git.entries(&landing.base)?.into_iter().map(|entry| (entry.path, entry.mode)).collect();
        let (data, hooks) = (Patterns::new(&landing.rules.data)?, real_path(&git.hooks()?));
        Ok(Self { landing, git, modes, data, hooks })
    }

    pub fn review<'c>(&self, changes: &'c [Change]) -> Result<Review<'c>> {
        let (own, foreign): (Vec<_>, Vec<_>) = changes.iter().partition(|change| self.is_own(change));
        let ignored = self.ignored(own.iter().filter(|change| change.is_new).map(|change| change.path.as_ref()))?;
        let held: Vec<_> = own.into_iter().filter(|change| !ignored.contains(&change.path)).collect();
        let code = held.iter().copied().filter(|change| self.may_run_code(change));
        let obstacles = [
            naming("it touches files that can run code", code),
            naming("it was checked with changes that it cannot hold", foreign.iter().copied()),
        ];
        let left_out = foreign.iter().map(|change| change.path.clone()).chain(ignored).collect();
        Ok(Review { held, left_out, obstacles: obstacles.into_iter().flatten().collect() })
    }

    pub fn unsaved(&self, changes: &[&Change]) -> Option<String> {
        let has_draft = |change: &&Change| {
            let file = self.landing.layout.original.join(&change.path);
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            self.landing
                .rules
                .draft_prefixes
                .iter()
                .any(|prefix| file.with_file_name(format!("{prefix}{name}")).exists())
        };
        naming("an editor has unsaved changes to its files", changes.iter().copied().filter(has_draft))
    }

    pub fn may_run_code(&self, change: &Change) -> bool {
        let (path, file) = (Path::new(&change.path), self.landing.layout.original.join(&change.path));
        let mut modes = self.modes.get(path).into_iter().chain(change.version.iter().map(|version| &version.mode));
        !self.data.names(path)
            || modes.any(|mode| mode != FILE)
            || real_path(&file).starts_with(&self.hooks)
            || !code_places::around(path, path).is_empty()
    }

    /// The copy also had files that are not the commit's own, and lacked some that are.
    fn is_own(&self, change: &Change) -> bool {
        let path = Path::new(&change.path);
        let is_nested_repository = change.version.as_ref().is_some_and(|version| version.mode == SUBMODULE);
        let is_folder =
            self.modes.range(path.to_owned()..).next().is_some_and(|(next, _)| next != path && next.starts_with(path));
        change.is_new != self.modes.contains_key(path)
            && !path.ancestors().skip(1).any(|folder| self.modes.contains_key(folder))
            && !(is_folder || is_nested_repository || is_secret(path) || self.landing.replaced.contains(&change.path))
    }

    /// By the user's own rules, which the copy did not have.
    fn ignored<'p>(&self, paths: impl Iterator<Item = &'p Path>) -> Result<Vec<String>> {
        let paths = paths.filter(|path| tree::unlinked(&self.landing.layout.original, path).is_some());
        // Else git reads a colon at the start as an instruction.
        let paths: Vec<_> = paths.map(|path| Path::new(".").join(path)).collect();
        let paths = listed(paths.iter().map(PathBuf::as_path));
        let ignored = self.git.ask(&["check-ignore", "--no-index", "-z", "--stdin"], &paths)?.unwrap_or_default();
        Ok(fields(&ignored).map(|path| path.strip_prefix(b"./").unwrap_or(path).to_str_lossy().into()).collect())
    }
}

fn naming<'a>(fault: &str, changes: impl Iterator<Item = &'a Change>) -> Option<String> {
    let paths: Vec<&str> = changes.map(|change| change.path.as_str()).collect();
    let more = if paths.len() > MAX_NAMED { format!(" and {} more", paths.len() - MAX_NAMED) } else { String::new() };
    (!paths.is_empty()).then(|| format!("{fault} ({}{more})", paths[..paths.len().min(MAX_NAMED)].join(", ")))
}
