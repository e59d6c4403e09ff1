//! Copies plain files into a copy, and out of it. No link is ever followed.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_sys::files;
use ignore::WalkBuilder;

use crate::patterns::is_secret;
use crate::task::{self, Layout, Source};

pub fn prepare(layout: &Layout, neighbours: &[PathBuf]) -> Result<()> {
    [layout.tree(), layout.git(), layout.hooks(), layout.parcel()].iter().try_for_each(fs::create_dir_all)?;
    for place in neighbours {
        let link = layout.mirrored(place);
        if !link.ancestors().any(Path::is_symlink) {
            _ = fs::create_dir_all(link.with_file_name("")).and_then(|()| files::link(place, &link));
        }
    }
    Ok(())
}

/// The working tree, as it is now.
pub fn copy(layout: &Layout, source: &Source) -> Result<()> {
    if !source.only_needed {
        let mut walk = WalkBuilder::new(&layout.original);
        walk.hidden(false).ignore(false).parents(false).require_git(false);
        for path in files_of(&layout.original, walk) {
            add(layout, &path)?;
        }
    }
    complete(layout, source).map(drop)
}

/// Adds the needed files that the copy lacks, and the replaced ones. Gives their paths.
pub fn complete(layout: &Layout, source: &Source) -> Result<Vec<PathBuf>> {
    let mut added = Vec::new();
    for path in source.needed.iter().flat_map(|needed| below(&layout.original, needed)) {
        if add(layout, &path)? {
            added.push(path);
        }
    }
    for task::File { path, base64 } in &source.replaced {
        if let Some(place) = unlinked(&layout.tree(), path.as_ref()) {
            fs::create_dir_all(place.with_file_name(""))?;
            files::remove(&place)?;
            fs::write(place, BASE64_STANDARD.decode(base64)?)?;
            added.push(path.into());
        }
    }
    Ok(added)
}

pub fn mark_as_unwritten(layout: &Layout) -> Result<()> {
    let tree = layout.tree();
    Ok(plain_files(&tree, "").try_for_each(|path| File::open(tree.join(path))?.set_modified(UNIX_EPOCH))?)
}

pub fn written(layout: &Layout) -> Result<Vec<task::File>> {
    let tree = layout.tree();
    let is_written =
        |path: &PathBuf| tree.join(path).metadata().and_then(|file| file.modified()).ok() != Some(UNIX_EPOCH);
    let read = |path: PathBuf| {
        let base64 = BASE64_STANDARD.encode(fs::read(tree.join(&path))?);
        Ok(task::File { path: path.to_string_lossy().into(), base64 })
    };
    plain_files(&tree, "").filter(is_written).map(read).collect()
}

pub fn plain_files(root: &Path, folder: &str) -> impl Iterator<Item = PathBuf> {
    below(root, folder).into_iter().filter(|path| !root.join(path).is_symlink())
}

/// The files and links at or below a path, ignored or not. A link on the way there stands for all of them.
fn below(root: &Path, path: &str) -> Vec<PathBuf> {
    if let Some(link) = Path::new(path).ancestors().filter(|step| root.join(step).is_symlink()).last() {
        return Vec::from_iter((!is_secret(link)).then(|| link.into()));
    }
    let mut walk = WalkBuilder::new(root.join(path));
    walk.standard_filters(false);
    files_of(root, walk)
}

/// Its place below `root`, unless a folder on the way there is a link.
pub fn unlinked(root: &Path, path: &Path) -> Option<PathBuf> {
    (!path.ancestors().skip(1).any(|folder| root.join(folder).is_symlink())).then(|| root.join(path))
}

fn files_of(root: &Path, mut walk: WalkBuilder) -> Vec<PathBuf> {
    walk.filter_entry(|entry| entry.file_name() != ".git").sort_by_file_name(Ord::cmp);
    let files = walk
        .build()
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink()));
    let paths = files.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()));
    paths.filter(|path| !is_secret(path)).collect()
}

/// Says whether it was new. A file that has just gone, or that the user cannot read either, is passed over.
fn add(layout: &Layout, path: &Path) -> Result<bool> {
    let from = layout.original.join(path);
    let Some(to) = unlinked(&layout.tree(), path).filter(|to| to.symlink_metadata().is_err()) else { return Ok(false) };
    let copied = fs::create_dir_all(to.with_file_name("")).and_then(|()| match fs::read_link(&from) {
        Ok(target) => files::link(&target, &to),
        Err(_) => io::copy(&mut File::open(&from)?, &mut File::create_new(to)?).map(drop),
    });
    match copied {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Ok(false),
        copied => copied.map(|()| true).with_context(|| format!("cannot copy {}", from.display())),
    }
}
