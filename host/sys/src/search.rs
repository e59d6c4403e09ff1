//! Finds an installed program by its name.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

use crate::paths::{entries, expand_tilde, name};

pub const SYSTEM_FOLDERS: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// Clients start servers with a bare `PATH`, which lacks these.
const USUAL_FOLDERS: [&str; 10] = [
    "~/.local/bin",
    "~/.npm-global/bin",
    "~/.cargo/bin",
    "~/go/bin",
    "~/miniforge3/bin",
    "~/miniconda3/bin",
    "~/anaconda3/bin",
    "~/micromamba/bin",
    "/home/linuxbrew/.linuxbrew/bin",
    "/opt/homebrew/bin",
];

/// The folders in which programs are looked for, in order.
pub struct Search(Vec<PathBuf>);

impl Search {
    pub fn new(mut folders: Vec<PathBuf>) -> Self {
        folders.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
        folders.extend(USUAL_FOLDERS.iter().chain(&SYSTEM_FOLDERS).map(|folder| expand_tilde(folder.as_ref())));
        let mut node_versions = entries(&expand_tilde("~/.nvm/versions/node".as_ref()));
        node_versions.sort_by_key(|version| std::cmp::Reverse(numbers(name(version))));
        folders.extend(node_versions.iter().map(|version| version.join("bin")));
        // A version manager's shim picks its program by running many others.
        folders.retain(|folder| folder.is_absolute() && !folder.ends_with("shims"));
        Self(folders)
    }

    /// With nothing that a user's variables or folders add.
    pub fn of_system(mut folders: Vec<PathBuf>) -> Self {
        folders.extend(SYSTEM_FOLDERS.map(PathBuf::from));
        Self(folders)
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.0
    }

    pub fn find(&self, name: &str) -> Option<PathBuf> {
        let file = with_suffix(name);
        self.0.iter().map(|folder| folder.join(&file)).find(|path| is_executable(path))
    }
}

/// The file that the system starts for a program's name.
pub fn with_suffix(name: &str) -> String {
    format!("{}{EXE_SUFFIX}", name.strip_suffix(EXE_SUFFIX).unwrap_or(name))
}

pub fn is_executable(path: &Path) -> bool {
    #[cfg(unix)]
    let may_run = |file: &fs::Metadata| std::os::unix::fs::MetadataExt::mode(file) & 0o111 != 0;
    #[cfg(windows)]
    let may_run = |_: &fs::Metadata| true;
    fs::metadata(path).is_ok_and(|file| file.is_file() && may_run(&file))
}

fn numbers(version: &str) -> Vec<u32> {
    version.split(|one: char| !one.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect()
}
