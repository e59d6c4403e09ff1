use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use bulkhead_sys::paths::{canonical, with_slashes};
use bulkhead_sys::private::make_folder;
use serde_json::Value;
use tempfile::TempDir;

use crate::{Client, Lifecycle};

/// The `bulkhead` that cargo built beside this program, unless `BULKHEAD_BINARY` names another.
pub fn binary() -> PathBuf {
    let binary = env::var_os("BULKHEAD_BINARY")
        .map_or_else(|| profile_folder().join(format!("bulkhead{}", env::consts::EXE_SUFFIX)), PathBuf::from);
    assert!(binary.is_file(), "{} is missing; run ./x test", binary.display());
    binary
}

fn profile_folder() -> PathBuf {
    let program = env::current_exe().unwrap();
    program.ancestors().skip(1).find(|folder| !folder.ends_with("deps")).unwrap().into()
}

fn shared_cache() -> PathBuf {
    let cache = profile_folder().join("test-code-cache");
    make_folder(&cache).unwrap();
    cache
}

#[cfg(windows)]
fn link_entries(from: &Path, to: &Path) {
    use bulkhead_sys::paths::{entries, name};

    make_folder(to).unwrap();
    for entry in entries(from).iter().filter(|entry| name(entry).ends_with(".cwasm")) {
        _ = fs::hard_link(entry, to.join(name(entry)));
    }
}

/// A throwaway user: an empty `HOME` with Bulkhead's home inside it, and a bare environment.
pub struct Sandbox {
    root: PathBuf,
    _guard: TempDir,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// All sandboxes share one code cache, so each component is compiled once.
    pub fn new() -> Self {
        let sandbox = Self::with_cold_cache();
        let cache = sandbox.home().join("cache");
        #[cfg(unix)]
        std::os::unix::fs::symlink(shared_cache(), cache).unwrap();
        // Only an admin may make a link there.
        #[cfg(windows)]
        link_entries(&shared_cache(), &cache);
        sandbox
    }

    pub fn with_cold_cache() -> Self {
        let guard = tempfile::Builder::new().prefix("bulkhead-").tempdir().unwrap();
        let sandbox = Self { root: canonical(guard.path()).unwrap(), _guard: guard };
        make_folder(&sandbox.home()).unwrap();
        sandbox
    }

    /// Bulkhead's home.
    pub fn home(&self) -> PathBuf {
        self.path(".bulkhead")
    }

    /// A path under the user's `HOME`, spelled as a plugin is given it.
    pub fn path(&self, relative: &str) -> PathBuf {
        with_slashes(&self.root.join(relative)).into()
    }

    /// Makes a folder under the user's `HOME`.
    pub fn folder(&self, relative: &str) -> PathBuf {
        let folder = self.path(relative);
        fs::create_dir_all(&folder).unwrap();
        folder
    }

    /// Writes a file under the user's `HOME`, making its folders.
    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Replaces `config.toml`. It is dated back, so only a server that is running waits for it to settle.
    pub fn configure(&self, toml: &str) {
        self.write_settled(".bulkhead/config.toml", toml);
    }

    /// Likewise for the machine's policy, which a debug build then takes from the folder `system`.
    pub fn govern(&self, toml: &str) {
        self.write_settled("system/policy.toml", &format!("version = 1\n{toml}"));
    }

    fn write_settled(&self, relative: &str, text: &str) {
        let file = fs::File::options().append(true).open(self.write(relative, text)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    }

    pub fn config(&self) -> String {
        fs::read_to_string(self.home().join("config.toml")).unwrap_or_default()
    }

    /// Every file below a folder of the user's. No link is followed.
    pub fn files_in(&self, relative: &str) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.path(relative)).into_iter().map(Result::unwrap);
        entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
    }

    /// The compiled components in the home's cache.
    pub fn cache_entries(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.home().join("cache")).into_iter().flatten().map(|file| file.unwrap().path());
        files.filter(|file| file.extension().is_some_and(|extension| extension == "cwasm")).collect()
    }

    /// Any program, run as this user.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("HOME", &self.root).env("PATH", env::var_os("PATH").unwrap_or_default());
        command.env("BULKHEAD_SYSTEM_FOLDER", self.path("system"));
        if cfg!(windows) {
            command.envs(env::vars().filter(|(name, _)| name.eq_ignore_ascii_case("SYSTEMROOT") || name == "TEMP"));
            command.env("USERPROFILE", &self.root);
        }
        command.current_dir(&self.root).stdin(Stdio::null());
        command
    }

    pub fn command<A: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = A>) -> Command {
        let mut command = self.program(binary());
        command.args(arguments);
        command
    }

    /// Runs `bulkhead` to its end.
    pub fn run<A: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = A>) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// Starts `bulkhead serve` with these further arguments, and connects to it.
    pub fn serve(&self, arguments: &[&str]) -> Client {
        self.serve_with(Lifecycle::Discover, arguments)
    }

    pub fn serve_with(&self, lifecycle: Lifecycle, arguments: &[&str]) -> Client {
        Client::start(self.command(["serve"].iter().chain(arguments)), lifecycle)
    }
}

#[cfg(windows)]
impl Drop for Sandbox {
    fn drop(&mut self) {
        link_entries(&self.home().join("cache"), &shared_cache());
    }
}

/// A finished command.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Asserts success, and returns stdout.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}\n{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts success, and parses stdout. A path in it is spelled as by [`Sandbox::path`].
    #[track_caller]
    pub fn json(self) -> Value {
        fn respell(value: &mut Value) {
            match value {
                Value::String(text) if Path::new(text).is_absolute() => *text = with_slashes(text.as_ref()),
                Value::Array(items) => items.iter_mut().for_each(respell),
                Value::Object(fields) => fields.values_mut().for_each(respell),
                _ => {}
            }
        }
        let mut printed = serde_json::from_str(&self.ok()).unwrap();
        respell(&mut printed);
        printed
    }

    /// Asserts a failure that says `words`, and returns all that it printed.
    #[track_caller]
    pub fn fails_with(self, words: &str) -> String {
        let printed = self.stdout + &self.stderr;
        assert!(matches!(self.code, Some(1 | 2)), "exit code {:?}: {printed}", self.code);
        assert!(printed.contains(words), "expected {words:?} in: {printed}");
        printed
    }
}
