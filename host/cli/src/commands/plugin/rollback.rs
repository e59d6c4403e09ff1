use std::process::ExitCode;

use anyhow::{Result, ensure};
use bulkhead_policy::admin::Replacing;
use bulkhead_policy::home::Home;
use bulkhead_policy::text::unknown;
use clap::Args;

use super::install::show_and_install;
use super::source::Source;
use crate::bundled;

/// Go back to the version that the installed one replaced. Doing it again goes forward
#[derive(Args)]
pub struct Rollback {
    plugin: String,
    /// Go back although that was another publisher's. Its grants must then be given again
    #[arg(long)]
    allow_new_publisher: bool,
}

impl Rollback {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let (name, catalog) = (&self.plugin, bundled::catalog(home));
        ensure!(!catalog.is_built_in(name), "{name} is built in, and changes only with Bulkhead itself");
        ensure!(catalog.names().contains(name), unknown("plugin", name, catalog.names()));
        let (file, config) = (catalog.home.earlier_package_file(name), catalog.config()?);
        let none_is_kept = || {
            let command = catalog.home.command("plugin install FILE --allow-downgrade");
            format!("no earlier version of {name} is kept. If you have its package, run: {command}")
        };
        ensure!(file.exists(), none_is_kept());
        let package = Source { place: file.to_string_lossy().into(), ca_file: None }.open(&catalog, &config)?;
        // An upgrade that was interrupted has kept the version that is still installed.
        let is_installed =
            catalog.describe(name).is_ok_and(|now| now.package.verified.bytes() == package.verified.bytes());
        ensure!(package.name() == name && !is_installed, none_is_kept());
        let replacing = Replacing { newer_version: true, other_publisher: self.allow_new_publisher, later_key: true };
        show_and_install(&catalog, &config, package, replacing)?;
        Ok(ExitCode::SUCCESS)
    }
}
