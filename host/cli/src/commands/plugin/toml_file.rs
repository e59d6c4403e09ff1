//! An author's file, as any editor saves it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use bulkhead_policy::source::Source;
use serde::de::DeserializeOwned;

pub fn read_text(file: &Path) -> Result<String> {
    let text = fs::read_to_string(file).with_context(|| format!("cannot read the manifest {}", file.display()))?;
    // TOML keeps a CRLF inside a string of several lines, which would make it another manifest.
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// Its text too.
pub fn read_toml<T: DeserializeOwned>(file: &Path) -> Result<(String, T)> {
    let source = Source::new(file.display().to_string(), read_text(file)?);
    let parsed = toml::from_str(source.text()).map_err(|error| anyhow!(source.explain_syntax(&error)))?;
    Ok((source.text().into(), parsed))
}
