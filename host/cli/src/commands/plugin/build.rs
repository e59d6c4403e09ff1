//! Builds a plugin's folder with its language's own tools.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use bulkhead_sys::paths::has_folder;
use bulkhead_sys::search::with_suffix;
use cargo_metadata::Message;

const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };
const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
const VENV: &str = if cfg!(windows) { ".venv/Scripts" } else { ".venv/bin" };
const RUST_TARGET: &str = "wasm32-unknown-unknown";
const COMPONENT: &str = "build/component.wasm";

pub struct Built {
    pub wasm: PathBuf,
    /// JSON, where the code itself declares the tools.
    pub manifest: Option<Vec<u8>>,
}

pub fn build(folder: &Path) -> Result<Built> {
    let has = |file: &str| folder.join(file).is_file();
    if has("Cargo.toml") {
        return rust(folder);
    }
    fs::create_dir_all(folder.join("build"))?;
    if has("package.json") {
        run(folder, NPM, "install --no-audit --no-fund --loglevel=error")?;
        run(folder, NPM, "run --silent build")?;
    } else if has("requirements.txt") {
        if !has(&with_suffix(&format!("{VENV}/pip"))) {
            run(folder, PYTHON, "-m venv .venv")?;
        }
        run(folder, &format!("{VENV}/pip"), "install --quiet --disable-pip-version-check -r requirements.txt")?;
        run(
            folder,
            &format!("{VENV}/componentize-py"),
            &format!("-d wit -w plugin componentize plugin -o {COMPONENT}"),
        )?;
    } else {
        bail!(
            "{} has no Cargo.toml, package.json or requirements.txt; build it yourself, and pass --component FILE",
            folder.display()
        );
    }
    Ok(Built { wasm: folder.join(COMPONENT), manifest: None })
}

fn rust(folder: &Path) -> Result<Built> {
    let manifest = run(folder, "cargo", "run --example manifest")?;
    let arguments = format!(
        "rustc --release --lib --crate-type=cdylib --target {RUST_TARGET} --message-format=json-render-diagnostics"
    );
    let messages = run(folder, "cargo", &arguments)?;
    let files = Message::parse_stream(&messages[..]).flatten().flat_map(|message| match message {
        Message::CompilerArtifact(artifact) => artifact.filenames,
        _ => Vec::new(),
    });
    let wasm = files.filter(|file| file.extension() == Some("wasm")).last().map(PathBuf::from);
    Ok(Built { wasm: wasm.context("cargo built no .wasm file")?, manifest: Some(manifest) })
}

/// Returns what the program printed. Its stderr is the user's.
fn run(folder: &Path, program: &str, arguments: &str) -> Result<Vec<u8>> {
    log::info!("running {program} {arguments}");
    let mut command = Command::new(if has_folder(program) { folder.join(program) } else { program.into() });
    command.args(arguments.split(' ')).current_dir(folder).stdin(Stdio::null()).stderr(Stdio::inherit());
    let output =
        command.output().with_context(|| format!("cannot start {program}; install it, and put it on your PATH"))?;
    ensure!(output.status.success(), "{program} failed, so nothing was packed; its own message is above");
    Ok(output.stdout)
}
