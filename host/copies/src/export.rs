//! Packs up what a job has made in its copy.

use std::fs;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use bulkhead_manifest::programs::PrivateCopy;

use crate::git::{BASE, FILE, Git, SUBMODULE, fields};
use crate::parcel::{Change, Committed, Parcel, Version};
use crate::task::Layout;
use crate::tree;

struct Packer<'a> {
    layout: &'a Layout,
    rules: &'a PrivateCopy,
    git: Git,
    files: usize,
}

pub fn export(layout: &Layout, rules: &PrivateCopy) -> Result<()> {
    // A program that was killed may have left the index locked.
    let index = layout.git().join("index-at-the-end");
    fs::hard_link(layout.git().join("index"), &index)?;
    let git = Git::of_copy(layout).with("GIT_INDEX_FILE", index);
    let mut packer = Packer { layout, rules, git: git.clone(), files: 0 };

    let mut parcel = Parcel { base: git.text(&["rev-parse", BASE])?, kept: packer.kept()?, ..Parcel::default() };
    let range = format!("{BASE}..HEAD");
    let ids: Vec<String> = git.text(&["rev-list", &range])?.lines().map(Into::into).collect();
    if !ids.is_empty() {
        let message = git.text(&["log", "--reverse", "--format=%B", &range])?;
        parcel.committed = Some(Committed { ids, message, changes: packer.changes("HEAD")? });
    } else if let Some(stash) = git.find("refs/stash")? {
        parcel.attempt = packer.changes(&stash)?;
    } else {
        git.ask(&["add", "--all", "--ignore-errors"], b"")?;
        parcel.attempt = packer.changes(&git.text(&["write-tree"])?)?;
    }
    parcel.write(layout)
}

impl Packer<'_> {
    fn changes(&mut self, end: &str) -> Result<Vec<Change>> {
        let listing = self.git.run(&["diff-tree", "-r", "-z", "--no-renames", BASE, end])?;
        let (mut fields, mut changes) = (fields(&listing).map(ByteSlice::to_str_lossy), Vec::new());
        while let Some((summary, path)) = fields.next().zip(fields.next()) {
            let words = <[&str; 5]>::try_from(Vec::from_iter(summary.split(' '))).ok();
            let [_, mode, _, id, status] = words.context("git lists a change in an unknown form")?;
            if self.rules.kept.iter().any(|folder| path.starts_with(&format!("{folder}/"))) {
                continue;
            }
            let version = match (status, mode) {
                ("D", _) => None,
                (_, SUBMODULE) => Some(self.pack(mode, b"")?),
                _ => Some(self.pack(mode, &self.git.run(&["cat-file", "blob", id])?)?),
            };
            changes.push(Change { path: path.into(), is_new: status == "A", version });
        }
        Ok(changes)
    }

    fn kept(&mut self) -> Result<Vec<Change>> {
        let (tree, mut kept) = (self.layout.tree(), Vec::new());
        for path in self.rules.kept.iter().flat_map(|folder| tree::plain_files(&tree, folder)) {
            let version = Some(self.pack(FILE, &fs::read(tree.join(&path))?)?);
            kept.push(Change { path: path.to_string_lossy().into(), is_new: true, version });
        }
        Ok(kept)
    }

    fn pack(&mut self, mode: &str, contents: &[u8]) -> Result<Version> {
        self.files += 1;
        let version = Version { mode: mode.into(), number: self.files };
        fs::write(version.file(self.layout), contents)?;
        Ok(version)
    }
}
