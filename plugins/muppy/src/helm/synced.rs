//! The synced parts config is a Secret beside the release, so that any machine can install it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::package::Release;
use crate::fault::{Code, Result};

const KEY: &str = "v1.json";

#[derive(Serialize, Deserialize)]
pub struct Synced {
    pub parts: Value,
    pub at: Timestamp,
    pub job: String,
}

impl Synced {
    pub fn read(release: &Release) -> Result<Option<Self>> {
        let name = secret_name(release);
        let Some(secret) = release.parts_secret(&name)? else { return Ok(None) };
        let json = secret["data"][KEY].as_str().and_then(|encoded| BASE64.decode(encoded).ok());
        json.and_then(|json| serde_json::from_slice(&json).ok()).map(Some).ok_or_else(|| {
            Code::NoPartsConfig.because(format!("The Secret {name} holds no usable parts config. Sync it again."))
        })
    }

    pub fn secret(&self, release: &Release) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": secret_name(release), "labels": {"app.kubernetes.io/managed-by": "bulkhead"}},
            "data": {KEY: BASE64.encode(json!(self).to_string())},
        })
    }
}

pub fn secret_name(release: &Release) -> String {
    format!("m2p-parts.{}", release.name)
}
