//! Copies a commit into a new repository whose one commit holds just what the program may see.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result};
use bulkhead_manifest::programs::PrivateCopy;
use bulkhead_sys::files::make_executable;
use bulkhead_sys::paths::to_bytes;

use crate::git::{BASE, Entry, Git, LINK, SUBMODULE, listed};
use crate::patterns::is_secret;
use crate::task::{Layout, Source};
use crate::tree;

/// Files are in the copy as they are in the commit, whatever its attributes say.
const NO_CONVERSIONS: &str = "* -text -filter -ident -working-tree-encoding\n";

/// A commit's files and those of its submodules, as one tree.
#[derive(Default)]
struct Listing {
    entries: Vec<Entry>,
    /// The folders that hold their objects.
    stores: Vec<PathBuf>,
    /// The needed files that have a filter, as that gives them.
    filtered: Vec<(PathBuf, Vec<u8>)>,
}

/// Without `rules` nothing will be committed, so only the files are copied.
pub fn copy(layout: &Layout, commit: &str, source: &Source, rules: Option<&PrivateCopy>) -> Result<()> {
    let mut listing = Listing::default();
    listing.add(&layout.original, "".as_ref(), commit, source)?;
    let git = Git::of_copy(layout);
    let format = Git::of_user(&layout.original).text(&["rev-parse", "--show-object-format"])?;
    git.run(&["init", "--quiet", "--template=", "--initial-branch=main", &format!("--object-format={format}")])?;
    fs::create_dir(layout.git().join("info"))?;
    fs::write(layout.git().join("info/attributes"), NO_CONVERSIONS)?;
    listing.check_out(layout, &git, rules.is_some())?;

    let mut changed = tree::complete(layout, source)?;
    for (path, contents) in listing.filtered {
        fs::write(layout.tree().join(&path), contents)?;
        changed.push(path);
    }
    // What they led to is withheld, and a program that walks the tree may not get past them.
    let links = listing.entries.into_iter().filter(|entry| entry.mode == LINK).map(|entry| entry.path);
    for link in links.filter(|link| !layout.tree().join(link).exists()) {
        fs::remove_file(layout.tree().join(&link))?;
        changed.push(link);
    }
    rules.map_or(Ok(()), |rules| begin_history(layout, &git, &changed, rules))
}

impl Listing {
    /// `prefix` is where the repository lies in the whole.
    fn add(&mut self, top: &Path, prefix: &Path, commit: &str, source: &Source) -> Result<()> {
        let git = Git::of_user(&top.join(prefix).components().collect::<PathBuf>());
        self.stores.push(git.path_of("objects")?);
        let is_needed = |path: &Path| source.needed.iter().any(|needed| prefix.join(path).starts_with(needed));
        let entries = git.entries(commit)?.into_iter().filter(|entry| !is_secret(&prefix.join(&entry.path)));
        let (submodules, mut files): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.mode == SUBMODULE);
        files.retain(|file| !source.only_needed || is_needed(&file.path));

        let needed = || files.iter().filter(|file| file.mode != LINK && is_needed(&file.path));
        let filtered = git.filtered(needed().map(|file| &*file.path))?;
        for Entry { id, path, .. } in needed().filter(|file| filtered.contains(&file.path)) {
            let arguments = [
                "cat-file".into(),
                "--filters".into(),
                OsString::from_iter(["--path=".as_ref(), path.as_os_str()]),
                id.into(),
            ];
            self.filtered.push((prefix.join(path), git.run(&arguments)?));
        }
        self.entries.extend(files.into_iter().map(|file| Entry { path: prefix.join(&file.path), ..file }));

        for Entry { id, path, .. } in submodules {
            let path = prefix.join(path);
            if top.join(&path).join(".git").exists() {
                self.add(top, &path, &id, source).with_context(|| format!("the submodule {}", path.display()))?;
            }
        }
        Ok(())
    }

    /// The copy borrows the user's objects only for this. It gets no history, in which an old secret may lie.
    fn check_out(&self, layout: &Layout, git: &Git, with_objects: bool) -> Result<()> {
        let alternates = layout.git().join("objects/info/alternates");
        fs::write(&alternates, Vec::from_iter(self.stores.iter().map(|store| to_bytes(store))).join(&b'\n'))?;
        git.stage(&self.entries)?;
        let pack = || {
            let ids: String = self.entries.iter().map(|entry| format!("{}\n", entry.id)).collect();
            let name = layout.git().join("objects/pack/pack").to_string_lossy().into_owned();
            git.feed(&["pack-objects", "--quiet", "--window=0", "--compression=0", &name], ids.as_bytes())
        };
        thread::scope(|scope| {
            let packing = with_objects.then(|| scope.spawn(pack));
            git.run(&["-c", "checkout.workers=0", "checkout-index", "--all", "--index"])?;
            packing.map(|packing| packing.join().expect("it does not panic")).transpose()
        })?;
        Ok(fs::remove_file(alternates)?)
    }
}

fn begin_history(layout: &Layout, git: &Git, changed: &[PathBuf], rules: &PrivateCopy) -> Result<()> {
    let paths = listed(changed.iter().map(PathBuf::as_path));
    git.feed(&["update-index", "--add", "--remove", "-z", "--stdin"], &paths)?;
    let base = git.text(&["commit-tree", "-m", "The private copy", &git.text(&["write-tree"])?])?;
    git.feed(&["update-ref", "--stdin"], format!("create HEAD {base}\ncreate {BASE} {base}\n").as_bytes())?;
    let kept: String = rules.kept.iter().map(|folder| format!("/{folder}/\n")).collect();
    fs::write(layout.git().join("info/exclude"), kept)?;
    if let Some(line) = &rules.pre_commit {
        let hook = layout.hooks().join("pre-commit");
        fs::write(&hook, format!("#!/bin/sh\n{line}\n"))?;
        make_executable(&hook)?;
    }
    Ok(())
}
