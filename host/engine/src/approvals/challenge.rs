use bulkhead_signing::Digest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const REFERENCE_PREFIX: &str = "apv1-";
const REFERENCE_BYTES: usize = 16;

/// One exact call. A proof signs the digest of all of this, so what the approver read is what passes.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Challenge {
    pub format: u32,
    pub plugin: String,
    pub version: String,
    /// The digest of the plugin's code and manifest.
    pub package: String,
    pub tool: String,
    pub consequence: String,
    /// The origins, folders and programs that the plugin acts on.
    pub targets: Vec<String>,
    /// With keys sorted, so that their order does not matter.
    pub arguments: Value,
    /// The one request or command that is approved. Without it, the whole call is.
    pub action: Option<String>,
    /// The consequences of the other gates that approving the whole call opens.
    pub covers: Vec<String>,
    /// A salted digest of the plugin's grants and credentials.
    pub authority: String,
}

impl Challenge {
    pub const FORMAT_VERSION: u32 = 1;

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a challenge is plain data")
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self.to_json())
    }

    pub fn reference(&self) -> String {
        format!("{REFERENCE_PREFIX}{}", hex::encode(&self.digest().0[..REFERENCE_BYTES]))
    }

    pub fn is_reference(text: &str) -> bool {
        text.strip_prefix(REFERENCE_PREFIX)
            .is_some_and(|digits| hex::decode_to_slice(digits, &mut [0; REFERENCE_BYTES]).is_ok())
    }
}
