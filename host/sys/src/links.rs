//! Whoever can change a link decides where a path through it leads.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// The way along an absolute path, which need not exist.
#[derive(Default)]
pub struct Trail {
    /// Where each link on the way lies.
    pub links: Vec<PathBuf>,
    pub end: PathBuf,
}

impl Trail {
    pub fn of(path: &Path) -> Self {
        let mut trail = Self::default();
        trail.walk(path);
        trail
    }

    fn walk(&mut self, path: &Path) {
        for component in path.components() {
            match component {
                Component::ParentDir => _ = self.end.pop(),
                Component::CurDir => {}
                step => match fs::read_link(self.end.join(step)) {
                    Ok(target) if self.links.len() < MAX_LINKS => {
                        self.links.push(self.end.join(step));
                        self.walk(&target);
                    }
                    _ => self.end.push(step),
                },
            }
        }
    }
}

/// Opens a folder whose path was free of links when it was checked, and fails if it has one now.
pub fn open_folder(real: &Path) -> io::Result<Dir> {
    let top = Dir::open_ambient_dir("/", cap_std::ambient_authority())?;
    real.iter().skip(1).try_fold(top, |folder, step| folder.open_dir_nofollow(step))
}
