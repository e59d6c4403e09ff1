//! Builds a plugin's folder with its language's own tools.

mod javascript;
mod python;
mod rust;
mod world;

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use bulkhead_manifest::{Derived, Manifest};
use bulkhead_policy::home::Home;
use bulkhead_signing::SecretKey;
use bulkhead_sys::locks;
use walkdir::{DirEntry, WalkDir};

use super::manifest_file;

pub struct Project<'a> {
    pub folder: &'a Path,
    pub manifest: &'a Manifest,
    pub key: &'a SecretKey,
    pub home: &'a Home,
}

#[derive(Default)]
pub struct Built {
    pub component: Vec<u8>,
    /// Where the code gives all of it, as in Rust.
    pub manifest: Option<Manifest>,
    /// What the code adds to the manifest.
    pub derived: Derived,
    /// The language, if the component holds an interpreter for it.
    pub interpreter: Option<&'static str>,
}

impl Project<'_> {
    pub fn build(&self) -> Result<Built> {
        let build = if manifest_file::is_made_from_document(self.folder) {
            return Ok(Built { component: bulkhead_bundle::GENERAL.into(), ..Built::default() });
        } else if self.has("Cargo.toml") {
            return rust::build(self);
        } else if self.has("package.json") {
            javascript::build
        } else if self.has("requirements.txt") {
            python::build
        } else {
            bail!(
                "{} has no Cargo.toml, package.json or requirements.txt; build it yourself, and pass --component FILE",
                self.folder.display()
            )
        };
        // `plugin dev` may be packing too.
        let _other_packs_wait = locks::lock_folder(&self.folder.join("build"))?;
        build(self)
    }

    fn has(&self, path: &str) -> bool {
        self.folder.join(path).exists()
    }

    fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        let file = self.folder.join(path);
        let written = fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::write(&file, contents));
        written.with_context(|| format!("cannot write {}", file.display()))
    }

    /// `arguments` are words with single spaces between them.
    fn command(&self, program: impl AsRef<OsStr>, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(self.folder).stdin(Stdio::null()).stderr(Stdio::inherit());
        command
    }
}

impl Built {
    /// A component, or a core module that can be made one.
    pub fn from_file(file: &Path) -> Result<Self> {
        let component = read_component(file).with_context(|| format!("cannot pack {}", file.display()))?;
        Ok(Self { component, ..Self::default() })
    }
}

/// The author's own files: none that is hidden, built or installed.
pub fn sources(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let is_own = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_made = entry.depth() == 1 && (matches!(&*name, "build" | "target") || name.ends_with(".wasm"));
        let is_installed = matches!(&*name, "node_modules" | "__pycache__") || entry.path().join("pyvenv.cfg").exists();
        entry.depth() == 0 || !(name.starts_with('.') || is_made || is_installed)
    };
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_own);
    entries.flatten().filter(|entry| entry.file_type().is_file())
}

/// Returns what the program printed. Its stderr is the user's.
fn run(command: &mut Command) -> Result<Vec<u8>> {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    let arguments: Vec<_> = command.get_args().map(OsStr::to_string_lossy).collect();
    log::info!("running {program} {}", arguments.join(" "));
    let output =
        command.output().with_context(|| format!("cannot start {program}; install it, and put it on your PATH"))?;
    ensure!(output.status.success(), "{program} failed, so nothing was packed; its own message is above");
    Ok(output.stdout)
}

fn read_component(file: &Path) -> Result<Vec<u8>> {
    let wasm = fs::read(file)?;
    if wasmparser::Parser::is_component(&wasm) {
        return Ok(wasm);
    }
    ensure!(wasmparser::Parser::is_core_wasm(&wasm), "it is not WebAssembly");
    let mut encoder = wit_component::ComponentEncoder::default();
    encoder.module(&wasm).and_then(|encoder| encoder.validate(true).encode()).context(
        "it imports something outside the WIT contract. A crate that takes this target for a browser does that, \
         through wasm-bindgen; `cargo tree --target wasm32-unknown-unknown -i wasm-bindgen` finds it",
    )
}
