//! `dist BINARY FOLDER` packs a `bulkhead` that was built for this system, and prints the files that it has made.

mod bundle;
mod containers;
mod wheel;

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use containers::Member;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SUMMARY: &str = "An MCP server that runs each integration as a signed, sandboxed WebAssembly component";
const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// What the archive holds beside the binary.
const DOCUMENTS: [&str; 7] = [
    "LICENSE",
    "README.md",
    "CHANGELOG.md",
    "docs",
    "wit",
    "plugins/muppy/example-chart",
    "plugins/copperhead/integrations",
];

fn main() -> Result<()> {
    let [binary, folder] = &env::args_os().skip(1).map(PathBuf::from).collect::<Vec<_>>()[..] else {
        bail!("usage: dist BINARY FOLDER");
    };
    let binary = Member::read(format!("bulkhead{EXE_SUFFIX}"), binary)?;
    let license = Member::read("LICENSE".into(), &Path::new(PROJECT).join("LICENSE"))?;
    let stem = format!("bulkhead-{VERSION}-{}", system()?);
    let packages = [
        archive(&stem, &binary)?,
        wheel::pack(&binary, &license)?,
        (format!("{stem}.mcpb"), bundle::pack(&binary, &license)?),
    ];
    let sums = packages.iter().map(|(name, bytes)| format!("{}  {name}\n", hex::encode(Sha256::digest(bytes))));
    let sums = (format!("{stem}.sha256"), String::from_iter(sums).into_bytes());
    fs::create_dir_all(folder)?;
    for (name, bytes) in packages.into_iter().chain([sums]) {
        let file = folder.join(name);
        fs::write(&file, bytes).with_context(|| format!("cannot write {}", file.display()))?;
        println!("{}", file.display());
    }
    Ok(())
}

/// As Rust names it.
fn system() -> Result<String> {
    Ok(match OS {
        "linux" => format!("{ARCH}-unknown-linux-gnu"),
        "macos" => format!("{ARCH}-apple-darwin"),
        "windows" => format!("{ARCH}-pc-windows-msvc"),
        other => bail!("there are no packages for {other}"),
    })
}

fn archive(stem: &str, binary: &Member) -> Result<(String, Vec<u8>)> {
    let mut members = vec![binary.within(stem)];
    for entry in DOCUMENTS.iter().flat_map(|top| WalkDir::new(Path::new(PROJECT).join(top)).sort_by_file_name()) {
        let path = entry?.into_path();
        if path.is_file() {
            let name = path.strip_prefix(PROJECT)?.to_string_lossy().replace('\\', "/");
            members.push(Member::read(name, &path)?.within(stem));
        }
    }
    Ok(match OS {
        "windows" => (format!("{stem}.zip"), containers::zip(&members)?),
        _ => (format!("{stem}.tar.gz"), containers::tar_gz(&members)?),
    })
}
