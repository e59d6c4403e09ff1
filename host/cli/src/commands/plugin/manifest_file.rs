//! The manifest as its author has written it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use bulkhead_manifest::Manifest;
use bulkhead_policy::source::Source;

pub const NAME: &str = "plugin.toml";

pub fn read(file: &Path) -> Result<Manifest> {
    let name = file.display().to_string();
    let text = fs::read_to_string(file).with_context(|| format!("cannot read the manifest {name}"))?;
    // TOML keeps a CRLF inside a string of several lines, which would make it another manifest.
    let text = &text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    match file.extension().is_some_and(|ending| ending == "json") {
        true => serde_json::from_str(text).context(name),
        false => toml::from_str(text).map_err(|error| anyhow!(Source::new(name, text.into()).explain_syntax(&error))),
    }
}
