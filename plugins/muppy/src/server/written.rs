//! Muppy has one parts config for all who edit it. This keeps a client from deploying another's in place of its own.

use bulkhead_sdk::call;

use crate::fault::{Code, Result};
use crate::model::PackageId;
use crate::secrets::{Secrets, placeholder};
use crate::{values, yaml};

pub fn note(package: &PackageId, text: &str) -> Result<()> {
    Ok(call::remember(&key(package), &digest(text))?)
}

pub fn require_unchanged(package: &PackageId, stored: impl FnOnce() -> Result<Option<String>>) -> Result<()> {
    let Some(written) = call::recall::<String>(&key(package)) else { return Ok(()) };
    match stored()?.is_none_or(|stored| digest(&stored) == written) {
        true => Ok(()),
        false => Err(Code::Conflict.because(format!(
            "Someone has changed the parts config of {package} in Muppy since you saved it. Look at it, and send your \
             update again if you still want it."
        ))),
    }
}

/// With placeholders for its secrets, and so without the comments that could hold more.
pub fn shown(package: &PackageId, text: &str) -> Result<String> {
    let (document, mut secrets) = (yaml::parse_values(text, "Muppy's parts config")?, Secrets::default());
    secrets.add_values(&document);
    Ok(yaml::write(&secrets.screen(&[]).values(&document, |path| placeholder::of(package, path))))
}

fn key(package: &PackageId) -> String {
    format!("written/{package}/{}", call::client_id())
}

fn digest(text: &str) -> String {
    values::digest(&yaml::parse(text).ok())
}
