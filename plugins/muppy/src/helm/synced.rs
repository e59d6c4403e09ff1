//! What a sync has checked is a Secret beside the release, so that any machine can install it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::layers::Origins;
use super::release::{Mark, Release};
use crate::fault::{Code, Result};
use crate::values::Change;

const KEY: &str = "v1.json";

#[derive(Serialize, Deserialize)]
pub struct Synced {
    #[serde(flatten)]
    pub change: Change,
    pub at: Timestamp,
    pub job: String,
    /// Bulkhead 0.1 left this out.
    pub checked: Option<Checked>,
}

#[derive(Serialize, Deserialize)]
pub struct Checked {
    pub draft: String,
    /// The release's last revision at the time.
    pub base: Option<Mark>,
    pub version: String,
    pub chart_digest: String,
    pub values_digest: String,
    pub origins: Origins,
    /// One that only the sync could see.
    pub hazard: Option<String>,
}

impl Synced {
    /// `None` also if the Secret is damaged, as the next sync replaces it.
    pub fn read(release: &Release) -> Result<Option<Self>> {
        let words = ["get", "secret", &secret_name(release), "--ignore-not-found", "--output=json"];
        let secret: Option<Value> = release.place.read_json(release.place.kubectl("read_parts", &words))?;
        let json = secret.and_then(|secret| BASE64.decode(secret["data"][KEY].as_str()?).ok());
        Ok(json.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    pub fn secret(&self, release: &Release) -> Result<Value> {
        let json = json!(self).to_string();
        if json.len() > 1 << 20 {
            return Err(Code::LimitExceeded.because("The change does not fit into a Secret, which has 1 MiB."));
        }
        Ok(json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": secret_name(release), "labels": {"app.kubernetes.io/managed-by": "bulkhead"}},
            "data": {KEY: BASE64.encode(json)},
        }))
    }
}

pub fn secret_name(release: &Release) -> String {
    format!("m2p-parts.{}", release.name)
}
