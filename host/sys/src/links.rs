//! Whoever can change a link decides where a path through it leads.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use cap_std::fs::Dir;

use crate::paths::{folded, real_path};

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
        trail.respelled()
    }

    /// Nothing, unless there is a link on the way from `folder` on.
    pub fn with_links(folder: &Path, below: &Path) -> Option<Self> {
        let steps: Vec<_> = below.ancestors().filter(|step| *step != "").collect();
        let has_link = steps
            .iter()
            .rev()
            .map_while(|step| folder.join(step).symlink_metadata().ok())
            .any(|step| step.is_symlink());
        has_link.then(|| Self::of(&folder.join(below)))
    }

    /// Other systems spell a real path as the disk does. Where programs run, one may have just made a link.
    fn respelled(self) -> Self {
        let real = cfg!(not(target_os = "linux")).then(|| real_path(&self.end));
        let end = real.filter(|real| cfg!(windows) || folded(real) == folded(&self.end)).unwrap_or(self.end);
        Self { end, ..self }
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
#[cfg(unix)]
pub fn open_folder(real: &Path) -> io::Result<Dir> {
    use cap_fs_ext::DirExt;

    let top = Dir::open_ambient_dir("/", cap_std::ambient_authority())?;
    real.iter().skip(1).try_fold(top, |folder, step| folder.open_dir_nofollow(step))
}

/// On a share, users can often open their own folder and none above it, so the way there is checked afterwards.
/// While the folder is open, neither it nor one around it can be renamed.
#[cfg(windows)]
pub fn open_folder(real: &Path) -> io::Result<Dir> {
    let folder = Dir::open_ambient_dir(real, cap_std::ambient_authority())?;
    match folded(&crate::paths::plain(&crate::win32::path_of(&folder)?)) == folded(real) {
        true => Ok(folder),
        false => Err(io::Error::other("a link or a junction has appeared on the way to it")),
    }
}
