use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::source::Source;
use super::summary;
use crate::cli::output;
use crate::config::Config;
use crate::home::Home;
use crate::package::Package;

/// Check a package's signature and show what it asks for, without installing it
#[derive(Args)]
#[command(after_help = "The name of a built-in or installed plugin works too.")]
pub struct Verify {
    #[command(flatten)]
    source: Source,
}

impl Verify {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let (config, place) = (Config::in_force(&home)?, &self.source.place);
        let package = match bulkhead_manifest::is_name(place) && !Path::new(place).is_file() {
            true => Package::load(&home, &config, place)?,
            false => self.source.open(&home, &config)?,
        };
        package.code()?;
        summary::identity(&package, &config)?;
        summary::requests(&package.manifest)?;
        output::line("The package is intact, and its publisher is trusted.")?;
        Ok(ExitCode::SUCCESS)
    }
}
