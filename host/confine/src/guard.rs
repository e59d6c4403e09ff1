//! Paths in a writable folder that a run must leave as it found them.
//!
//! Landlock cannot carve a path out of a granted folder, so these are saved before the run and put
//! back after it. A link is saved as a link, and nothing here reaches outside the folder.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use bulkhead_sys::{folder, links};
use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};

/// Under a run's state folder: what the run had put in place of the saved files.
pub(crate) const SET_ASIDE: &str = "set-aside";

const SAVED: &str = "guarded.json";
/// Under `SET_ASIDE`: the saved files themselves, if they could not be put back.
const ORIGINALS: &str = "before-the-run";
const MAX_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 16;
/// What an entry counts towards `MAX_BYTES` besides its contents, which bounds their number too.
const ENTRY_BYTES: u64 = 4096;

/// Paths below `root` that are put back after the run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Guarded {
    pub root: PathBuf,
    pub paths: Vec<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Node {
    Absent,
    File {
        mode: u32,
        hex: String,
    },
    Link(OsString),
    Folder(Vec<(OsString, Node)>),
    /// A pipe, a socket or a device, which cannot be saved.
    Special,
}

/// Saves `paths`, which are relative to `root` and need not exist, into the folder `state`.
pub(crate) fn save(root: &Path, paths: &[String], state: &Path) -> io::Result<()> {
    let root = links::open_folder(root)?;
    let mut room = MAX_BYTES;
    let saved = paths.iter().map(|path| read(&root, path.as_ref(), &mut room, MAX_DEPTH).map_err(about(path)));
    fs::write(state.join(SAVED), serde_json::to_vec(&saved.collect::<io::Result<Vec<_>>>()?)?)
}

/// Puts back what [`save`] saved, and returns the paths that had changed. A path that cannot be put
/// back does not keep the others from it.
pub(crate) fn restore(root: &Path, paths: &[String], state: &Path) -> io::Result<Vec<String>> {
    let saved: Vec<Node> = serde_json::from_slice(&fs::read(state.join(SAVED))?)?;
    let saved = || paths.iter().zip(&saved);
    let undo = || {
        let (root, aside) = (links::open_folder(root)?, Aside::new(state.join(SET_ASIDE)));
        let mut undo = Undo { root, aside, changed: Vec::new() };
        let mut outcome = Ok(());
        for (path, node) in saved() {
            outcome = outcome.and(undo.reconcile(path.as_ref(), node).map_err(about(path)));
        }
        outcome.map(|()| undo.changed)
    };
    undo().map_err(|error| {
        let mut originals = Aside::new(state.join(SET_ASIDE).join(ORIGINALS));
        match saved().try_for_each(|(path, node)| originals.keep(path.as_ref(), node)) {
            Ok(()) if originals.folder.exists() => io::Error::new(
                error.kind(),
                format!("{error}; the earlier files are in {}", originals.folder.display()),
            ),
            _ => error,
        }
    })
}

struct Undo {
    root: Dir,
    aside: Aside,
    changed: Vec<String>,
}

impl Undo {
    fn reconcile(&mut self, path: &Path, saved: &Node) -> io::Result<()> {
        let is_folder = self.root.symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir());
        if let (Node::Folder(children), true) = (saved, is_folder) {
            let mut names = names(&self.root, path)?;
            names.extend(children.iter().map(|(name, _)| name.clone()));
            let mut outcome = Ok(());
            for name in names {
                let child = children.iter().find(|(saved, _)| *saved == name).map_or(&Node::Absent, |(_, node)| node);
                outcome = outcome.and(self.reconcile(&path.join(name), child));
            }
            return outcome;
        }
        let mut room = MAX_BYTES;
        let found = read(&self.root, path, &mut room, MAX_DEPTH).ok();
        if found.as_ref() == Some(saved) {
            return Ok(());
        }
        self.changed.push(path.to_string_lossy().into());
        if let Some(found) = &found {
            // The change may have been the user's own. Yet a full disk must not leave it in force.
            _ = self.aside.keep(path, found);
        }
        match found {
            Some(Node::Absent) => {}
            _ if is_folder => self.root.remove_dir_all(path)?,
            _ => self.root.remove_file(path)?,
        }
        write(&self.root, path, saved)
    }
}

struct Aside {
    folder: PathBuf,
    room: u64,
}

impl Aside {
    fn new(folder: PathBuf) -> Self {
        Self { folder, room: MAX_BYTES }
    }

    /// Keeps the contents of files only, so that nothing that was set aside can be run or followed.
    fn keep(&mut self, path: &Path, node: &Node) -> io::Result<()> {
        match node {
            Node::File { hex, .. } => {
                self.room = self.room.checked_sub(hex.len() as u64 / 2 + ENTRY_BYTES).ok_or_else(too_large)?;
                let copy = self.folder.join(path);
                fs::create_dir_all(copy.parent().unwrap_or(&self.folder))?;
                fs::write(copy, hex::decode(hex).map_err(io::Error::other)?)
            }
            Node::Folder(children) => children.iter().try_for_each(|(name, child)| self.keep(&path.join(name), child)),
            Node::Absent | Node::Link(_) | Node::Special => Ok(()),
        }
    }
}

fn read(root: &Dir, path: &Path, room: &mut u64, depth: usize) -> io::Result<Node> {
    let metadata = match root.symlink_metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Node::Absent);
        }
        metadata => metadata?,
    };
    *room = room.checked_sub(metadata.len().saturating_add(ENTRY_BYTES)).ok_or_else(too_large)?;
    Ok(if metadata.is_file() {
        Node::File { mode: folder::mode(&metadata), hex: hex::encode(root.read(path)?) }
    } else if metadata.is_symlink() {
        Node::Link(folder::read_link(root, path.as_os_str())?.into())
    } else if metadata.is_dir() {
        let depth = depth.checked_sub(1).ok_or_else(too_large)?;
        let child = |name: OsString| read(root, &path.join(&name), room, depth).map(|node| (name, node));
        Node::Folder(names(root, path)?.into_iter().map(child).collect::<io::Result<_>>()?)
    } else {
        Node::Special
    })
}

fn write(root: &Dir, path: &Path, node: &Node) -> io::Result<()> {
    match node {
        Node::File { mode, hex } => {
            let mut file = root.create(path)?;
            folder::set_mode(&file, *mode)?;
            io::Write::write_all(&mut file, &hex::decode(hex).map_err(io::Error::other)?)?;
            file.sync_all()
        }
        Node::Link(target) => folder::link(root, target.as_ref(), path.as_os_str()),
        Node::Folder(children) => {
            root.create_dir(path)?;
            children.iter().try_for_each(|(name, child)| write(root, &path.join(name), child))
        }
        Node::Absent | Node::Special => Ok(()),
    }
}

fn names(root: &Dir, folder: &Path) -> io::Result<BTreeSet<OsString>> {
    root.read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect()
}

fn too_large() -> io::Error {
    io::Error::other(format!("guarded paths hold at most {} MiB, {MAX_DEPTH} folders deep", MAX_BYTES >> 20))
}

fn about(path: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{path}: {error}"))
}
