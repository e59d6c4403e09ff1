//! Runs git, in the user's repository or in the copy.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;
use bulkhead_sys::paths::{from_bytes, to_bytes};

use crate::task::{Layout, USER_HOME};

pub const FILE: &str = "100644";
pub const LINK: &str = "120000";
pub const SUBMODULE: &str = "160000";
/// In the copy, its first commit.
pub const BASE: &str = "refs/base";

#[derive(Clone)]
pub struct Git {
    folder: PathBuf,
    variables: Vec<(OsString, OsString)>,
}

/// A file, link or submodule in a commit.
pub struct Entry {
    pub mode: String,
    pub id: String,
    pub path: PathBuf,
}

impl Git {
    /// With the user's config, short of what would start their hooks or outlast the command.
    pub fn of_user(folder: &Path) -> Self {
        let settings = "'core.hooksPath=/dev/null' 'core.fsmonitor=false' 'maintenance.auto=false' 'gc.auto=0'";
        Self { folder: folder.into(), variables: Vec::new() }
            .with("GIT_CONFIG_PARAMETERS", settings)
            .with("GIT_OPTIONAL_LOCKS", "0")
            .with("GIT_CEILING_DIRECTORIES", folder.with_file_name(""))
    }

    pub fn of_copy(layout: &Layout) -> Self {
        let variables = layout.git_variables().into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { folder: layout.tree(), variables: variables.collect() }
    }

    pub fn with(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut git = self.clone();
        git.variables.push((name.into(), value.as_ref().into()));
        git
    }

    pub fn feed(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        succeeded(self.output(arguments, input)?)
    }

    pub fn run(&self, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        self.feed(arguments, b"")
    }

    pub fn text(&self, arguments: &[impl AsRef<OsStr>]) -> Result<String> {
        self.run(arguments).map(|printed| line(&printed))
    }

    /// `None` for the exit code 1, with which git says that there is no such thing.
    pub fn ask(&self, arguments: &[&str], input: &[u8]) -> Result<Option<Vec<u8>>> {
        let output = self.output(arguments, input)?;
        if output.status.code() == Some(1) { Ok(None) } else { succeeded(output).map(Some) }
    }

    pub fn find(&self, name: &str) -> Result<Option<String>> {
        Ok(self.ask(&["rev-parse", "--quiet", "--verify", name], b"")?.as_deref().map(line))
    }

    pub fn branch(&self) -> Result<Option<String>> {
        let name = self.ask(&["symbolic-ref", "--quiet", "HEAD"], b"")?;
        Ok(name.map(|name| line(name.strip_prefix(b"refs/heads/").unwrap_or(&name))))
    }

    /// Where something of the git folder really is.
    pub fn path_of(&self, name: &str) -> Result<PathBuf> {
        let printed = self.run(&["rev-parse", "--git-path", name])?;
        Ok(self.folder.join(from_bytes(printed.strip_suffix(b"\n").unwrap_or(&printed))))
    }

    pub fn hooks(&self) -> Result<PathBuf> {
        let hooks = self.with("GIT_CONFIG_PARAMETERS", "").path_of("hooks")?;
        // Git takes `~` for the scratch folder's home.
        let below_home = env::home_dir().and_then(|home| Some(hooks.strip_prefix(home).ok()?.to_owned()));
        Ok(below_home.zip(env::var_os(USER_HOME)).map_or(hooks, |(below, home)| Path::new(&home).join(below)))
    }

    pub fn entries(&self, commit: &str) -> Result<Vec<Entry>> {
        let listing = self.run(&["ls-tree", "-r", "-z", commit])?;
        let entries = fields(&listing).map(|entry| {
            let (head, path) = entry.split_once_str("\t")?;
            let mut words = head.to_str().ok()?.split(' ');
            Some(Entry { mode: words.next()?.into(), id: words.nth(1)?.into(), path: from_bytes(path) })
        });
        entries.collect::<Option<_>>().context("git lists a commit in an unknown form")
    }

    /// The mode `0` removes an entry.
    pub fn stage<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>) -> Result<()> {
        let line =
            |Entry { mode, id, path }: &Entry| [format!("{mode} {id}\t").as_bytes(), to_bytes(path), b"\0"].concat();
        self.feed(&["update-index", "-z", "--index-info"], &Vec::from_iter(entries.into_iter().flat_map(line)))
            .map(drop)
    }

    /// Those of the paths for which git has a filter, such as Git LFS.
    pub fn filtered<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> Result<Vec<PathBuf>> {
        let answers = self.feed(&["check-attr", "-z", "--stdin", "filter"], &listed(paths))?;
        let answers: Vec<_> = fields(&answers).collect();
        let filtered = answers.chunks_exact(3).filter(|answer| !matches!(answer[2], b"unspecified" | b"unset"));
        Ok(filtered.map(|answer| from_bytes(answer[0])).collect())
    }

    /// Input comes from a file, so that neither side waits for the other to read.
    fn output(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Output> {
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input)?;
        stdin.rewind()?;
        let mut command = Command::new("git");
        command.args(arguments).current_dir(&self.folder).envs(self.variables.iter().cloned()).stdin(stdin);
        command.output().context("cannot start git; install it")
    }
}

/// Of what git prints with `-z`.
pub fn fields(printed: &[u8]) -> impl Iterator<Item = &[u8]> {
    printed.split_inclusive(|byte| *byte == 0).map(|field| field.strip_suffix(b"\0").unwrap_or(field))
}

/// For git to read with `-z`.
pub fn listed<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [to_bytes(path), b"\0"].concat()).collect()
}

pub fn line(printed: &[u8]) -> String {
    printed.trim_end().to_str_lossy().into()
}

fn succeeded(output: Output) -> Result<Vec<u8>> {
    if !output.status.success() {
        bail!("git: {}", line(&output.stderr));
    }
    Ok(output.stdout)
}
