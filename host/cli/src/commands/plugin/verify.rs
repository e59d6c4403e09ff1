use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Error, Result};
use bulkhead_policy::ceiling::Ceiling;
use bulkhead_policy::home::Home;
use clap::Args;

use super::source::Source;
use super::summary;
use crate::bundled;
use crate::commands::output;

/// Check a package's signature and show what it asks for, without installing it
#[derive(Args)]
#[command(after_help = "The name of a built-in or installed plugin works too. A package whose publisher is not \
    trusted is shown, and the exit code is 1.")]
pub struct Verify {
    #[command(flatten)]
    source: Source,
}

impl Verify {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let catalog = bundled::catalog(home);
        let (config, place) = (catalog.config()?, &self.source.place);
        let package = match bulkhead_manifest::is_name(place) && !Path::new(place).is_file() {
            true => catalog.load(place, &config)?.package,
            false => self.source.open_with(|bytes| catalog.open_untrusted(bytes))?.into(),
        };
        package.verified.code()?;
        summary::identity(&package, &config)?;
        summary::requests(&package.manifest)?;
        catalog.check_trusted(&package, &config).context("the package is intact, and cannot be installed")?;
        Ceiling::of(&catalog.home)?.iter().try_for_each(|ceiling| ceiling.admit(&package)).map_err(Error::msg)?;
        output::line("The package is intact, and its publisher is trusted.")?;
        Ok(ExitCode::SUCCESS)
    }
}
