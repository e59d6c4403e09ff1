//! Embeds what a new plugin is made of, so that an installed binary needs no checkout.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use toml::Table;

const CRATES: [&str; 2] = ["manifest", "plugins/sdk"];
const OTHERS: [&str; 6] =
    ["wit", "plugins/sdk-python", "plugins/sdk-typescript", "plugins/python-loader", "plugins/templates", "LICENSE"];

fn main() -> Result<()> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let mut files = String::new();
    for folder in CRATES.into_iter().chain(OTHERS) {
        println!("cargo::rerun-if-changed={}", root.join(folder).display());
        let entries = walkdir::WalkDir::new(root.join(folder)).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != "__pycache__") {
            let entry = entry?;
            if entry.file_type().is_file() {
                let path = entry.path().strip_prefix(&root)?.to_string_lossy().replace('\\', "/");
                writeln!(files, "({path:?}, include_str!({:?})),", entry.path())?;
            }
        }
    }
    writeln!(files, "(\"Cargo.toml\", {:?}),", sdk_workspace(&root.join("Cargo.toml"))?)?;
    Ok(fs::write(out_dir.join("files.rs"), format!("&[{files}]"))?)
}

/// The workspace that the SDK's crates inherit from, with no other members.
fn sdk_workspace(manifest: &Path) -> Result<String> {
    println!("cargo::rerun-if-changed={}", manifest.display());
    let mut whole: Table = fs::read_to_string(manifest)?.parse()?;
    whole.retain(|key, _| key == "workspace");
    whole["workspace"]["members"] = CRATES.to_vec().into();
    let dependencies = whole["workspace"]["dependencies"].as_table_mut().context("no workspace.dependencies")?;
    dependencies.retain(|_, source| {
        source.get("path").and_then(|path| path.as_str()).is_none_or(|path| CRATES.contains(&path))
    });
    Ok(whole.to_string())
}
