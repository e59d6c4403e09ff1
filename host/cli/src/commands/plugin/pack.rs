use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use bulkhead_manifest::Manifest;
use bulkhead_policy::home::Home;
use bulkhead_policy::package::Package;
use bulkhead_policy::source::Source;
use bulkhead_signing::package;
use bulkhead_sys::{files, paths};
use clap::Args;

use super::build::{self, Built};
use crate::bundled;
use crate::commands::key_file::LockedKey;
use crate::commands::{compile, output};

/// Build a plugin, check it, and sign it into a package
#[derive(Args)]
pub struct Pack {
    /// The plugin's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Take this component or core module, and build nothing
    #[arg(long, value_name = "FILE")]
    component: Option<PathBuf>,
    /// Take this manifest, as TOML or .json, not the folder's own
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Sign with this private key, not the one from `bulkhead key generate`
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Write the package here, not to FOLDER/NAME.wasm
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Pack {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let folder = paths::absolute(&self.folder)?;
        let declared = read_manifest(&self.manifest.clone().unwrap_or_else(|| folder.join("plugin.toml")))?;
        let key_file = self.key.as_deref().map_or_else(|| Ok(home.publisher_key()), paths::absolute)?;
        ensure!(
            self.key.is_some() || key_file.exists(),
            "you have no signing key. Make one with: {}",
            home.command("key generate")
        );
        let key = LockedKey::read(&key_file)?.unlock()?;

        let built = match self.component {
            Some(wasm) => Built { wasm, manifest: None },
            None => build::build(&folder)?,
        };
        let manifest = match built.manifest.filter(|_| self.manifest.is_none()) {
            Some(derived) => Manifest::from_json(&derived)?,
            None => declared,
        };
        manifest.check()?;
        let (name, catalog) = (&manifest.name, bundled::catalog(home.clone()));
        ensure!(!catalog.is_built_in(name), "`{name}` is a built-in plugin; choose another name");
        let component = read_component(&built.wasm).with_context(|| format!("cannot pack {}", built.wasm.display()))?;
        let signed = package::sign(&component, &serde_json::to_vec(&manifest)?, &key)?;
        let checked = Package::verify(signed.clone(), &catalog.build, |_| true)
            .and_then(|package| package.check_schemas().map(|()| package));
        compile::and_check(&checked.with_context(|| format!("cannot pack {name}"))?, &home)?;

        let file = self.output.as_deref().map_or_else(|| Ok(folder.join(format!("{name}.wasm"))), paths::absolute)?;
        let written = files::write_atomically(&file, &signed).and_then(|()| files::let_all_read(&file));
        written.with_context(|| format!("cannot write {}", file.display()))?;
        output::line(format!(
            "Packed {name} {} into {}, signed by {}",
            manifest.version,
            file.display(),
            key.public()
        ))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn read_manifest(file: &Path) -> Result<Manifest> {
    let name = file.display().to_string();
    let text = fs::read_to_string(file).with_context(|| format!("cannot read the manifest {name}"))?;
    // TOML keeps a CRLF inside a string of several lines, which would make it another manifest.
    let text = &text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    match file.extension().is_some_and(|ending| ending == "json") {
        true => serde_json::from_str(text).context(name),
        false => toml::from_str(text).map_err(|error| anyhow!(Source::new(name, text.into()).explain_syntax(&error))),
    }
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
