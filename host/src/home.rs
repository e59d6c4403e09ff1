//! Where Bulkhead keeps its config and state, and how it writes there.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::text::shell_word;

#[derive(Debug, Clone)]
pub struct Home {
    root: PathBuf,
    /// Given with `--config`.
    other_config: Option<PathBuf>,
    /// Given with `--token-file`.
    token_file: Option<PathBuf>,
}

impl Home {
    /// `$BULKHEAD_HOME`, else `~/.bulkhead`. Clients strip `XDG_*`, so a home found through those
    /// would differ between the admin's shell and the server.
    pub fn locate(config: Option<PathBuf>) -> Result<Self> {
        let root = match chosen_root() {
            Some(root) => absolute(&root)?,
            None => std::env::home_dir().context("cannot find your home folder; set BULKHEAD_HOME")?.join(".bulkhead"),
        };
        Ok(Self { root, other_config: config.as_deref().map(absolute).transpose()?, token_file: None })
    }

    /// Puts the HTTP transport's token out of every grant's reach.
    pub fn protect_token_file(&mut self, file: PathBuf) {
        self.token_file = Some(file);
    }

    /// The home, unless it is the usual one.
    pub fn chosen_root(&self) -> Option<&Path> {
        chosen_root().map(|_| self.root.as_path())
    }

    pub fn config_file(&self) -> PathBuf {
        self.other_config.clone().unwrap_or_else(|| self.root.join("config.toml"))
    }

    /// A path as written in the config. A relative one starts from the config's own folder.
    pub fn config_path(&self, path: &Path) -> PathBuf {
        without_dots(&self.config_file().with_file_name("").join(expand_tilde(path)))
    }

    pub fn has_other_config(&self) -> bool {
        self.other_config.is_some()
    }

    pub fn packages(&self) -> PathBuf {
        self.root.join("plugins")
    }

    pub fn package_file(&self, plugin: &str) -> PathBuf {
        self.packages().join(format!("{plugin}.wasm"))
    }

    pub fn code_cache(&self) -> PathBuf {
        self.root.join("cache")
    }

    pub fn stores(&self) -> PathBuf {
        self.root.join("store")
    }

    pub fn jobs(&self) -> PathBuf {
        self.root.join("jobs")
    }

    pub fn approvals(&self) -> PathBuf {
        self.root.join("approvals")
    }

    pub fn approvers(&self) -> PathBuf {
        self.root.join("approvers")
    }

    /// Only `bulkhead approve` reads this, never a server.
    pub fn approver_key(&self) -> PathBuf {
        self.root.join("keys/approver.pem")
    }

    /// Only `bulkhead plugin pack` reads this.
    pub fn publisher_key(&self) -> PathBuf {
        self.root.join("keys/publisher.pem")
    }

    pub fn audit(&self) -> PathBuf {
        self.root.join("audit")
    }

    /// Bulkhead's own files, and those parts of the home that a link may have put elsewhere.
    pub fn protected_paths(&self) -> Vec<PathBuf> {
        let own = [
            self.root.clone(),
            self.config_file(),
            self.packages(),
            self.code_cache(),
            self.stores(),
            self.jobs(),
            self.publisher_key(),
            self.approver_key(),
        ];
        own.into_iter().chain(self.token_file.clone()).chain(std::env::current_exe()).collect()
    }

    /// A command for the admin to paste, which acts on this home and config.
    pub fn command(&self, arguments: &str) -> String {
        let quoted = |path: &Path| shell_word(&path.to_string_lossy());
        let home = self.chosen_root().map(|root| format!("BULKHEAD_HOME={} ", quoted(root))).unwrap_or_default();
        let config = self.other_config.as_deref().map(|file| format!(" --config {}", quoted(file))).unwrap_or_default();
        format!("{home}bulkhead {arguments}{config}")
    }

    pub fn grant_command(&self, plugin: &str, key: &str, value: &str) -> String {
        self.command(&format!("grant {plugin} {key}={}", shell_word(value)))
    }
}

fn chosen_root() -> Option<PathBuf> {
    std::env::var_os("BULKHEAD_HOME").filter(|root| !root.is_empty()).map(PathBuf::from)
}

/// Clients do not expand `~`. Only a whole first component counts, as folders named `~x` exist.
pub fn expand_tilde(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// A path as typed on the command line, made absolute.
pub fn absolute(path: &Path) -> io::Result<PathBuf> {
    std::path::absolute(expand_tilde(path)).map(|path| without_dots(&path))
}

/// Resolves `.` and `..` in an absolute path by its spelling alone.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}

/// Resolves the links in as much of an absolute path as exists.
pub fn real_path(path: &Path) -> PathBuf {
    let resolved = path.ancestors().find_map(|existing| {
        let mut real = existing.canonicalize().ok()?;
        real.extend(path.strip_prefix(existing).ok()?);
        Some(real)
    });
    resolved.unwrap_or_else(|| path.into())
}

/// The files in a folder whose names start with `prefix`.
pub fn files_named(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path()).collect()
}

pub fn make_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes a folder if it is missing, and fails unless it is this user's alone.
pub fn ensure_private_folder(path: &Path) -> Result<()> {
    let entry = path.symlink_metadata().or_else(|_| make_private_folder(path).and_then(|()| path.symlink_metadata()));
    check_private(path, &entry.with_context(|| format!("cannot make {}", path.display()))?)
}

/// Reads a file that must be this user's alone.
pub fn read_private(path: &Path) -> Result<Vec<u8>> {
    let cannot_read = || format!("cannot read {}", path.display());
    check_private(path, &path.symlink_metadata().with_context(cannot_read)?)?;
    fs::read(path).with_context(cannot_read)
}

fn check_private(path: &Path, entry: &fs::Metadata) -> Result<()> {
    let name = shell_word(&path.to_string_lossy());
    ensure!(!entry.is_symlink(), "{name} is a symbolic link; put the real thing there");
    ensure!(entry.uid() == rustix::process::geteuid().as_raw(), "{name} belongs to another user");
    let mode = if entry.is_dir() { "700" } else { "600" };
    ensure!(entry.mode() & 0o077 == 0, "{name} is open to other users; run: chmod {mode} {name}");
    Ok(())
}

/// Replaces a file, so that a crash leaves the old contents or the new. Only its owner can read it.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    make_private_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

/// Fails unless this folder has room for so many bytes.
pub fn check_room(folder: &Path, bytes: usize) -> io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all(&vec![0; bytes])
}

/// Waits for other processes to let go of a folder, and holds it until the result is dropped.
pub fn lock_folder(folder: &Path) -> io::Result<File> {
    make_private_folder(folder)?;
    let handle = File::open(folder)?;
    handle.lock()?;
    Ok(handle)
}

/// Differs whenever a file has been replaced or changed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        Some(Self { inode: file.ino(), size: file.len(), changed: (file.ctime(), file.ctime_nsec()) })
    }
}
