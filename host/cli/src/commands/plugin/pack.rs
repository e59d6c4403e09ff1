use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bulkhead_policy::home::Home;
use bulkhead_policy::package::Package;
use bulkhead_signing::{SecretKey, package};
use bulkhead_sys::{files, paths};
use clap::Args;

use super::build::{Built, Project};
use super::manifest_file;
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
    pub fn of(folder: PathBuf, key: Option<PathBuf>) -> Self {
        Self { folder, component: None, manifest: None, key, output: None }
    }

    pub fn run(self, home: Home) -> Result<ExitCode> {
        // A wrong folder is found before the passphrase is asked for.
        manifest_file::read(&self.manifest_file()?)?;
        self.pack(&self.unlock_key(&home)?, &home)?;
        Ok(ExitCode::SUCCESS)
    }

    pub fn manifest_file(&self) -> Result<PathBuf> {
        Ok(self.manifest.clone().map_or_else(|| paths::absolute(&manifest_file::in_folder(&self.folder)), Ok)?)
    }

    pub fn unlock_key(&self, home: &Home) -> Result<SecretKey> {
        let file = self.key.as_deref().map_or_else(|| Ok(home.publisher_key()), paths::absolute)?;
        ensure!(
            self.key.is_some() || file.exists(),
            "you have no signing key. Make one with: {}",
            home.command("key generate")
        );
        LockedKey::read(&file)?.unlock()
    }

    /// Returns the package that it has written.
    pub fn pack(&self, key: &SecretKey, home: &Home) -> Result<Package> {
        let (folder, written) = (paths::absolute(&self.folder)?, manifest_file::read(&self.manifest_file()?)?);
        let catalog = bundled::catalog(home.clone());
        ensure!(!catalog.is_built_in(&written.name), "`{}` is a built-in plugin; choose another name", written.name);
        let built = match &self.component {
            Some(file) => Built::from_file(file)?,
            None => Project { folder: &folder, manifest: &written, key, home }.build()?,
        };
        let manifest =
            built.manifest.filter(|_| self.manifest.is_none()).unwrap_or(written).completed(built.derived)?;
        let name = &manifest.name;
        let signed = package::sign(&built.component, &serde_json::to_vec(&manifest)?, key)?;
        let checked = Package::verify(signed, &catalog.build, |_| true)
            .and_then(|package| package.check_schemas().map(|()| package));
        let package = checked.with_context(|| format!("cannot pack {name}"))?;
        compile::and_check(&package, home, built.interpreter)?;

        let file = self.output.as_deref().map_or_else(|| Ok(folder.join(format!("{name}.wasm"))), paths::absolute)?;
        let saved = files::write_atomically(&file, package.verified.bytes()).and_then(|()| files::let_all_read(&file));
        saved.with_context(|| format!("cannot write {}", file.display()))?;
        let version = &manifest.version;
        output::line(format!("Packed {name} {version} into {}, signed by {}", file.display(), key.public()))?;
        Ok(package)
    }
}
