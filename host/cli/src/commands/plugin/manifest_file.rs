//! The manifest as its author has written it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bulkhead_manifest::Manifest;

use super::openapi;
use super::toml_file::{read_text, read_toml};

pub fn in_folder(folder: &Path) -> PathBuf {
    Some(folder.join(bulkhead_openapi::FILE_NAME))
        .filter(|_| is_made_from_document(folder))
        .unwrap_or(folder.join("plugin.toml"))
}

pub fn is_made_from_document(folder: &Path) -> bool {
    folder.join(bulkhead_openapi::FILE_NAME).exists() && !folder.join("plugin.toml").exists()
}

pub fn read(file: &Path) -> Result<Manifest> {
    if file.ends_with(bulkhead_openapi::FILE_NAME) {
        openapi::manifest(file)
    } else if file.extension().is_some_and(|ending| ending == "json") {
        serde_json::from_str(&read_text(file)?).with_context(|| file.display().to_string())
    } else {
        Ok(read_toml(file)?.1)
    }
}
