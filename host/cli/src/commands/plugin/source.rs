//! Gets a package from a file or an HTTPS URL.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bulkhead_engine::http_client;
use bulkhead_policy::catalog::Catalog;
use bulkhead_policy::config::Config;
use bulkhead_policy::package::{self, Package};
use bulkhead_signing::Contents;
use bulkhead_sys::paths;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};

use crate::commands::block_on;

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Source {
    /// The package's file, or its HTTPS URL
    #[arg(value_name = "FILE|URL")]
    pub place: String,
    /// For a URL, trust these authorities and not the system's
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
}

impl Source {
    /// The package, if it is whole, authentic and from a trusted publisher.
    pub fn open(&self, catalog: &Catalog, config: &Config) -> Result<Package> {
        self.open_with(|bytes| catalog.open(bytes, config))
    }

    pub fn is_url(&self) -> bool {
        self.place.contains("://")
    }

    pub fn open_with(&self, verify: impl FnOnce(Contents) -> Result<Package>) -> Result<Package> {
        let open = || {
            let bytes = match self.is_url() {
                true => block_on(async |interrupted| {
                    interrupted.run_until_cancelled(self.download()).await.context("interrupted")?.map(Into::into)
                }),
                false => package::read_file(&paths::absolute(Path::new(&self.place))?),
            };
            let package = verify(bytes?)?;
            package.check_schemas()?;
            anyhow::Ok(package)
        };
        // A URL's query may hold a token.
        open().with_context(|| format!("{} is refused", self.place.split('?').next().unwrap_or_default()))
    }

    async fn download(&self) -> Result<Vec<u8>> {
        ensure!(
            self.place.to_lowercase().starts_with("https://"),
            "only HTTPS is fetched; download it yourself, and name the file"
        );
        let client =
            http_client::builder(self.ca_file.as_deref()).await?.https_only(true).read_timeout(PATIENCE).build()?;
        let sent = client.get(&self.place).send().await.and_then(|response| response.error_for_status());
        let mut response = sent.map_err(reqwest::Error::without_url)?;
        package::check_size(response.content_length().unwrap_or(0))?;
        let progress = response.content_length().map_or_else(ProgressBar::no_length, ProgressBar::new);
        progress.set_style(ProgressStyle::with_template("Downloading {wide_bar} {bytes}")?);
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            bytes.extend_from_slice(&chunk);
            package::check_size(bytes.len() as u64)?;
            progress.set_position(bytes.len() as u64);
        }
        progress.finish_and_clear();
        Ok(bytes)
    }
}
