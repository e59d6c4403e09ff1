//! Someone who writes a plugin, with this machine's toolchains and package caches and a Bulkhead home of their own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Run, Sandbox, assert_says, binary};

pub struct Author {
    pub sandbox: Sandbox,
    pub folder: PathBuf,
    name: String,
}

/// A path in Bulkhead's own source.
pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

impl Sandbox {
    /// Makes a plugin from an OpenAPI document, and gives what `plugin new` said.
    #[track_caller]
    pub fn draft_plugin(&self, name: &str, document: &str, flags: &str) -> String {
        self.run(["plugin", "new", name, "--openapi", document].into_iter().chain(flags.split_whitespace())).ok()
    }

    /// Packs and installs the plugin in the folder `name`.
    #[track_caller]
    pub fn pack_and_install(&self, name: &str) {
        if !self.home().join("keys/publisher.pem").exists() {
            // Without the default config's plugin.
            self.configure("");
            self.run(["key", "generate", "--no-passphrase"]).ok();
        }
        self.run(["plugin", "pack", name]).ok();
        self.run(["plugin", "install", &format!("{name}/{name}.wasm")]).ok();
    }
}

impl Author {
    /// With a key, and a plugin fresh from the template.
    pub fn new(name: &str, language: &str) -> Self {
        Self::in_sandbox(Sandbox::new(), name, language)
    }

    pub fn with_cold_cache(name: &str, language: &str) -> Self {
        Self::in_sandbox(Sandbox::with_cold_cache(), name, language)
    }

    fn in_sandbox(sandbox: Sandbox, name: &str, language: &str) -> Self {
        sandbox.run(["key", "generate", "--no-passphrase"]).ok();
        sandbox.run(["plugin", "new", name, "--lang", language, "--path", "My plug-in é"]).ok();
        Self { folder: sandbox.path("My plug-in é"), sandbox, name: name.into() }
    }

    /// It runs in the plugin's folder. `line` is words with single spaces between them.
    pub fn command(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(line.split(' ')).current_dir(&self.folder);
        command.env("BULKHEAD_HOME", self.sandbox.home()).env("BULKHEAD_BINARY", binary());
        // Kept between runs, so that only the first builds the SDK's dependencies.
        command.env("CARGO_TARGET_DIR", binary().with_file_name("authors"));
        command
    }

    pub fn bulkhead(&self, line: &str) -> Run {
        Run::of(&mut self.command(binary(), line))
    }

    /// Returns what `pack` said on stderr.
    #[track_caller]
    pub fn pack_and_install(&self) -> String {
        let packed = self.bulkhead("plugin pack");
        let said = packed.stderr.clone();
        packed.ok();
        self.bulkhead(&format!("plugin install {}.wasm", self.name)).ok();
        said
    }

    /// Puts a file of Bulkhead's source, or all in a folder of it, into the plugin's folder.
    pub fn take(&self, source: &str) {
        let source = in_project(source);
        let top = if source.is_dir() { &source } else { source.parent().unwrap() };
        for file in walkdir::WalkDir::new(&source).into_iter().map(|entry| entry.unwrap().into_path()) {
            if file.is_file() {
                self.write(file.strip_prefix(top).unwrap(), fs::read(&file).unwrap());
            }
        }
    }

    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let file = self.folder.join(path);
        fs::create_dir_all(file.with_file_name("")).unwrap();
        fs::write(file, contents).unwrap();
    }

    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.folder.join(path)).unwrap();
        assert_says(&text, old);
        self.write(path, text.replace(old, new));
    }
}
