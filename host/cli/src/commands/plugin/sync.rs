use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use bulkhead_policy::admin::Replacing;
use bulkhead_policy::catalog::Catalog;
use bulkhead_policy::config::Config;
use bulkhead_policy::grants::PackageSource;
use bulkhead_policy::home::Home;
use clap::Args;

use super::install::show_and_install;
use super::source::Source;
use crate::bundled;
use crate::commands::{exit_code, output};

/// Install the packages that the config names by URL, version and digest
#[derive(Args)]
pub struct Sync {
    /// Trust these authorities and not the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Replace a plugin with another publisher's. Its grants must then be given again
    #[arg(long)]
    allow_new_publisher: bool,
}

impl Sync {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let catalog = bundled::catalog(home);
        let config = catalog.config()?;
        let named: Vec<_> =
            config.plugins.iter().filter_map(|(name, own)| Some((name, own.source.as_ref()?))).collect();
        if named.is_empty() {
            let command = catalog.home.command("plugin install URL --save");
            output::line(format!("The config names no package. To add one, run: {command}"))?;
        }
        let outcomes = named.into_iter().map(|(name, source)| {
            self.install(name, source, &catalog, &config).inspect_err(|fault| log::error!("{name}: {fault:#}"))
        });
        Ok(exit_code(outcomes.filter(Result::is_err).count() == 0))
    }

    fn install(&self, name: &str, named: &PackageSource, catalog: &Catalog, config: &Config) -> Result<()> {
        let installed = catalog.describe(name).ok().map(|installed| installed.package);
        if let Some(package) = installed.filter(|package| named.has_digest(package.verified.digest())) {
            // The same code and manifest can be signed by another key.
            if catalog.load(name, config).is_ok() {
                return output::line(format!("{name} {} is installed already.", package.manifest.version));
            }
        }
        let mut source = Source { place: named.url.clone(), ca_file: self.ca_file.clone() };
        if !source.is_url() {
            source.place = catalog.home.config_path(named.url.as_ref()).to_string_lossy().into();
        }
        let package = source.open(catalog, config)?;
        let (digest, manifest) = (package.verified.digest(), &package.manifest);
        ensure!(
            named.has_digest(digest) && manifest.name == name && manifest.version == named.version.to_string(),
            "nothing was installed: the config names {name} {} with the digest {}, and its URL has {} {} with the \
             digest {digest}. Ask whoever wrote the config",
            named.version,
            named.digest,
            manifest.name,
            manifest.version
        );
        let replacing = Replacing { newer_version: true, other_publisher: self.allow_new_publisher, later_key: false };
        show_and_install(catalog, config, package, replacing)
    }
}
