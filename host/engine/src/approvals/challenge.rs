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
    /// The routes and shapes that the action uses, in the host's words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<Preview>,
    /// A salted digest of what the plugin says that the call depends on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<Secret>,
    /// Who asks, on a server that lets people in by OAuth. Nobody else can use the approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
}

/// What a call is about to do, in the plugin's words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preview {
    pub title: String,
    /// Names and values.
    pub facts: Vec<(String, String)>,
    /// Its first row names the columns.
    pub table: Vec<Vec<String>>,
    pub diff: Option<String>,
}

/// Stands for the secret values, which have been taken out of everything else in a challenge.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    pub fields: Vec<String>,
    /// A salted digest of the arguments, with the values still in them.
    pub values: String,
    /// Likewise of the consequence, the action and the preview.
    pub texts: String,
}

impl Preview {
    pub(crate) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let facts = self.facts.iter_mut().flat_map(|(name, value)| [name, value]);
        [&mut self.title].into_iter().chain(facts).chain(self.table.iter_mut().flatten()).chain(&mut self.diff)
    }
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

    /// The names of the gates in `covers`.
    pub fn covered_gates(&self) -> Vec<&str> {
        self.covers.iter().filter_map(|gate| gate.split(": ").next()).collect()
    }

    /// The caller asked for the same, whatever else has changed.
    pub(super) fn is_of_same_call(&self, other: &Self) -> bool {
        let secret = |challenge: &Self| challenge.secret.as_ref().map(|secret| secret.values.clone());
        (&self.plugin, &self.tool, &self.arguments) == (&other.plugin, &other.tool, &other.arguments)
            && self.person == other.person
            && secret(self) == secret(other)
    }

    pub fn is_reference(text: &str) -> bool {
        text.strip_prefix(REFERENCE_PREFIX)
            .is_some_and(|digits| hex::decode_to_slice(digits, &mut [0; REFERENCE_BYTES]).is_ok())
    }
}
