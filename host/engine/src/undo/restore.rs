//! Puts paths back as they were before some changes. What that replaces is kept in its turn.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bulkhead_policy::home::Home;
use bulkhead_sys::folder::{self, Rights};
use bulkhead_sys::links::Trail;
use bulkhead_sys::paths;

use super::{Before, Change, Keeper, Shelved};
use crate::audit::Witness;
use crate::target::{Found, Kind, Target, sha256};

pub struct Restorer<'a> {
    home: &'a Home,
    witness: &'a Witness,
    shelved: Shelved,
    count: u32,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Restored,
    /// The call had made it.
    Removed,
    AsItWas,
}

/// How one path was before the first of a call's changes to it.
struct Earlier<'a> {
    /// Without it, the file as it is now is what to start from.
    whole: Option<&'a Change>,
    /// The length before the appends, and after them.
    lengths: Option<(u64, u64)>,
    executable: Option<bool>,
}

impl<'a> Restorer<'a> {
    pub fn new(home: &'a Home, plugin: &str, witness: &'a Witness) -> Self {
        Self { home, witness, shelved: Shelved::new(home, plugin), count: 0 }
    }

    /// Each path succeeds or fails by itself. The last one that was changed comes first.
    pub fn restore(&mut self, changes: &[Change]) -> Vec<(PathBuf, Result<Outcome>)> {
        let mut by_path: HashMap<&Path, (usize, Vec<&Change>)> = HashMap::new();
        for (index, change) in changes.iter().enumerate() {
            by_path.entry(&change.path).or_insert((index, Vec::new())).1.push(change);
        }
        let mut paths: Vec<_> = by_path.into_iter().collect();
        paths.sort_by_key(|(_, (first, _))| std::cmp::Reverse(*first));
        paths.into_iter().map(|(path, (_, changes))| (path.into(), self.put(path, Earlier::of(&changes)))).collect()
    }

    /// Leaves the copy's own path as it is.
    pub fn restore_to(&mut self, copy: &Change, path: &Path) -> Result<Outcome> {
        ensure!(path.symlink_metadata().is_err(), "it exists already; name a new file");
        self.put(path, Earlier::of(&[copy]))
    }

    fn put(&mut self, path: &Path, earlier: Earlier) -> Result<Outcome> {
        if let Some(link) = path.parent().and_then(|folder| Trail::of(folder).links.into_iter().next()) {
            bail!("{} has become a link, and none is followed; get a copy with --to", link.display());
        }
        let target = Target::at(path);
        let found = target.look()?;
        let kind = found.as_ref().map(|found| &found.kind);
        let mut keeper = Keeper { shelved: &self.shelved, witness: self.witness, quota: None, count: &mut self.count };
        match (earlier.whole.map(|change| (change, &change.before)), kind, &found) {
            (Some((_, Before::Dropped)), ..) => bail!("its copy was erased, or had to make room for others"),
            (Some((_, Before::Nothing)), _, None) | (Some((_, Before::Folder { .. })), Some(Kind::Folder), _) => {
                return Ok(Outcome::AsItWas);
            }
            (Some((_, Before::Nothing)), Some(Kind::Folder), _) if !paths::entries(path).is_empty() => {
                bail!("the call made this folder, and it now holds other files")
            }
            (Some((_, Before::Nothing)), _, Some(found)) => {
                return Ok(keeper.remove(&target, found).map(|()| Outcome::Removed)?);
            }
            (_, Some(Kind::Folder), _) => bail!("a folder is there now; move that away, or get a copy with --to"),
            (Some((_, Before::Folder { rights })), _, found) => {
                found.iter().try_for_each(|found| keeper.remove(&target, found))?;
                keeper.make_folder(&target, *rights)?;
            }
            (Some((_, Before::Link { to })), kind, found) => match (paths::from_bytes(to), kind) {
                (to, Some(Kind::Link(now))) if *now == to => return Ok(Outcome::AsItWas),
                (to, _) => keeper.put_link(&target, found.as_ref(), &to)?,
            },
            (Some((change, Before::File { rights })), _, found) => {
                let copy = File::open(self.home.undo().join(&change.plugin).join(&change.id));
                let copy = cap_std::fs::File::from_std(copy.context("its copy cannot be read")?);
                return earlier.put_file(&mut keeper, &target, found.as_ref(), &copy, *rights);
            }
            (_, _, found) => {
                let found = found.as_ref().context("it no longer exists")?;
                let is_as_left = |(length, grown_to)| [length, grown_to].contains(&found.metadata.len());
                ensure!(earlier.lengths.is_none_or(is_as_left), "it has changed since; undo the later calls first");
                return earlier.put_file(&mut keeper, &target, Some(found), found.file()?, found.rights);
            }
        }
        Ok(Outcome::Restored)
    }
}

impl<'a> Earlier<'a> {
    fn of(changes: &[&'a Change]) -> Self {
        let mut earlier = Self { whole: None, lengths: None, executable: None };
        for change in changes {
            match change.before {
                Before::Shorter { length, grown_to } => earlier.lengths.get_or_insert((length, 0)).1 = grown_to,
                Before::Mode { executable } => _ = earlier.executable.get_or_insert(executable),
                _ => return Self { whole: Some(change), ..earlier },
            }
        }
        earlier
    }

    fn put_file(
        &self,
        keeper: &mut Keeper,
        target: &Target,
        found: Option<&Found>,
        mut source: &cap_std::fs::File,
        rights: Rights,
    ) -> Result<Outcome> {
        let rights = self.executable.map_or(rights, |executable| rights.with_executable(executable));
        let whole = source.metadata()?.len();
        let length = self.lengths.map_or(whole, |(length, _)| length);
        if let Some(Found { kind: Kind::File(now), metadata, rights: present, .. }) = found
            && (*present, metadata.len(), whole) == (rights, length, length)
            && sha256(now)? == sha256(source)?
        {
            return Ok(Outcome::AsItWas);
        }
        keeper.put_file(target, found, None, |file| {
            folder::copy_attributes(source, file);
            rights.give_to(file)?;
            io::Seek::rewind(&mut source)?;
            io::copy(&mut source.take(length), file).map(drop)
        })?;
        Ok(Outcome::Restored)
    }
}
