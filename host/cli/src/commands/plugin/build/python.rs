//! componentize-py builds an interpreter with the plugin's libraries, which is kept until those change. The author's
//! own source is loaded into that.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bulkhead_engine::preload::{Interpreter, Loaded};
use bulkhead_signing::Digest;
use bulkhead_sys::paths::{self, entries_named, with_slashes};
use bulkhead_sys::search::with_suffix;
use regex_lite::Regex;
use serde::Serialize;
use walkdir::WalkDir;

use super::{Built, Project, run, sources, world};

const LANGUAGE: &str = "python";
const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
const VENV: &str = ".venv";
const SCRIPTS: &str = if cfg!(windows) { ".venv/Scripts" } else { ".venv/bin" };
const LOADER: &str = "build/loader";
/// A component has no time zones but those of `tzdata`.
const INSTALL: &str = "-m pip install --quiet --disable-pip-version-check -r requirements.txt componentize-py tzdata";
/// A larger file is offered to the plugin only if it is source, or in `data`.
const MAX_STRAY_BYTES: u64 = 4 << 20;
const MAX_OFFERED_BYTES: u64 = 256 << 20;

type Files = Vec<(String, Vec<u8>)>;

/// What the loader puts into the interpreter.
#[derive(Serialize)]
struct Libraries {
    imported: BTreeSet<String>,
    requirements: String,
}

pub fn build(project: &Project) -> Result<Built> {
    if !project.has(&with_suffix(&format!("{SCRIPTS}/pip"))) {
        run(&mut project.command(PYTHON, "-m venv .venv"))?;
    }
    run(&mut python(project, INSTALL))?;
    let files = read_sources(project.folder)?;
    let wasm = interpreter(project, &files)?;
    let interpreter = Interpreter::new(&wasm, project.key, project.home, LANGUAGE)?;
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
        // Memory keeps whatever it was once given. So the first run only finds out which files belong in the package.
        let mut offered: Vec<_> = files.iter().map(|(path, contents)| (&**path, Some(&**contents))).collect();
        let Loaded { used, listed, .. } = interpreter.load(&offered).await?.1;
        let [used, listed] = [used, listed].map(BTreeSet::from_iter);
        offered.retain_mut(|(path, contents)| {
            *contents = contents.filter(|_| used.contains(*path));
            contents.is_some() || listed.contains(*path)
        });
        let (running, loaded) = interpreter.load(&offered).await?;
        loaded.printed.lines().for_each(|line| log::info!("{}: {line}", project.manifest.name));
        Ok(Built {
            component: interpreter.freeze(running).await?,
            derived: serde_json::from_str(&loaded.derived).context("what the code declares is not valid")?,
            interpreter: Some(LANGUAGE),
            manifest: None,
        })
    })
}

/// With the libraries of the venv, and no others.
fn python(project: &Project, arguments: &str) -> Command {
    let mut command = project.command(project.folder.join(SCRIPTS).join("python"), arguments);
    command.env("VIRTUAL_ENV", project.folder.join(VENV)).env_remove("PYTHONPATH").env_remove("PYTHONHOME");
    command
}

fn read_sources(folder: &Path) -> Result<Files> {
    let (mut files, mut bytes) = (Files::new(), 0);
    for entry in sources(folder) {
        let (path, length) = (with_slashes(entry.path().strip_prefix(folder)?), entry.metadata()?.len());
        if length <= MAX_STRAY_BYTES || path.ends_with(".py") || path.starts_with("data/") {
            bytes += length;
            ensure!(
                bytes <= MAX_OFFERED_BYTES,
                "the plugin's folder has more than {} MiB; move out what it does not need, such as {path}",
                MAX_OFFERED_BYTES >> 20
            );
            files.push((path.clone(), fs::read(entry.path()).with_context(|| format!("cannot read {path}"))?));
        }
    }
    Ok(files)
}

fn interpreter(project: &Project, files: &Files) -> Result<Vec<u8>> {
    let installed = site_packages(&project.folder.join(VENV))?;
    let requirements = String::from_utf8_lossy(&fs::read(project.folder.join("requirements.txt"))?).into();
    let libraries = serde_json::to_vec(&Libraries { imported: imported(files, &installed), requirements })?;
    let wit = read_sources(&project.folder.join(world::provide(project)?))?;
    let mut inputs: Files = wit.into_iter().map(|(path, contents)| (format!("wit/{path}"), contents)).collect();
    inputs.extend(bulkhead_kit::python_loader().map(|(path, text)| (path.into(), text.into())));
    inputs.push(("libraries.json".into(), libraries));

    let digest = Digest::of(serde_json::to_vec(&(&inputs, versions_of_files(&installed)))?);
    let folder = project.folder.join(LOADER);
    let built = folder.join(format!("{}.wasm", hex::encode(digest.0)));
    if !built.exists() {
        _ = fs::remove_dir_all(&folder);
        inputs.iter().try_for_each(|(path, contents)| project.write(&format!("{LOADER}/{path}"), contents))?;
        let world = format!("-d {LOADER}/wit -w plugin-with-loader");
        let app = format!("-p {LOADER} bulkhead_loader -o {LOADER}/unfinished");
        run(&mut python(project, &format!("{LOADER}/componentize.py {world} componentize {app}")))?;
        fs::rename(folder.join("unfinished"), &built)?;
    }
    Ok(fs::read(built)?)
}

fn site_packages(venv: &Path) -> Result<PathBuf> {
    let folders = entries_named(&venv.join("lib"), "python").into_iter().chain([venv.join("Lib")]);
    let mut found = folders.map(|folder| folder.join("site-packages")).filter(|folder| folder.join("tzdata").is_dir());
    found.next_back().with_context(|| format!("pip has installed nothing into {}; remove that folder", venv.display()))
}

/// The installed modules that the source seems to import. One too many does no harm.
fn imported(files: &Files, installed: &Path) -> BTreeSet<String> {
    let import = Regex::new(r"(?m)^[ \t\x{feff}]*(?:from +([\w.]+) +import|import +([\w., ]+))").expect("it is valid");
    let is_test = |path: &str| paths::name(path.as_ref()).starts_with("test_") || path.ends_with("conftest.py");
    let mut modules = BTreeSet::new();
    for (_, source) in files.iter().filter(|(path, _)| path.ends_with(".py") && !is_test(path)) {
        for (_, [listed]) in import.captures_iter(&String::from_utf8_lossy(source)).map(|found| found.extract()) {
            modules.extend(listed.split(',').filter_map(|one| one.split_whitespace().next()).map(String::from));
        }
    }
    modules.retain(|module| {
        let top = module.split('.').next().unwrap_or_default();
        let is_own = files.iter().any(|(path, _)| path.split(['/', '.']).next() == Some(top));
        !top.is_empty() && !is_own && [top.into(), format!("{top}.py")].iter().any(|name| installed.join(name).exists())
    });
    modules
}

fn versions_of_files(folder: &Path) -> Vec<impl Serialize> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    let entries = entries.filter_entry(|entry| entry.file_name() != "__pycache__").flatten();
    let version = |entry: walkdir::DirEntry| {
        let found = entry.metadata().ok().filter(fs::Metadata::is_file)?;
        Some((entry.path().display().to_string(), found.len(), found.modified().ok()?))
    };
    entries.filter_map(version).collect()
}
