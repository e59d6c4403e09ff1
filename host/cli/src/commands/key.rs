use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use bulkhead_policy::home::Home;
use bulkhead_sys::paths;
use clap::Subcommand;

use super::{key_file, output, trust};
use crate::bundled;

/// Make keys for signing plugins
#[derive(Subcommand)]
pub enum Key {
    /// Make a signing key. The one in Bulkhead's home is trusted here, as `self`
    Generate {
        /// Write the private key here, and leave the config alone
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Leave the key unencrypted, as for a build server
        #[arg(long)]
        no_passphrase: bool,
    },
}

impl Key {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let Self::Generate { output: elsewhere, no_passphrase } = self;
        let file = elsewhere.as_deref().map_or_else(|| Ok(home.publisher_key()), paths::absolute)?;
        let key = key_file::generate(&file, no_passphrase)?;
        output::line(format!("Wrote the private key to {}", file.display()))?;
        output::line(format!("Those who install your plugins trust it with: bulkhead trust add NAME {key}"))?;
        if elsewhere.is_none() {
            trust::add(&bundled::catalog(home), "self", key)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
