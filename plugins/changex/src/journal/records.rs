//! The lines of a `.changex` file, as changex-core defines them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::additions::{Bearings, Succession};
use super::chain;
use crate::op::Rules;
use crate::untracked::Marking;

const FORMAT_VERSION: &str = "0.1";
pub const OP_SCHEMA_VERSION: &str = "0.3";

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Record {
    Op(Box<Event>),
    Revert(Review),
    Unrevert(Review),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Header {
    #[serde(rename = "type", skip_deserializing)]
    kind: &'static str,
    #[serde(skip_deserializing)]
    changex_version: &'static str,
    #[serde(skip_deserializing)]
    op_schema_version: &'static str,
    pub doc: Baseline,
    pub session: SessionStart,
    /// Our addition, for a journal that follows one on another version of the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub succession: Option<Succession>,
    /// Left empty: the ids follow from the source, and listing them would slow every opening.
    #[serde(skip_deserializing)]
    node_id_map: BTreeMap<String, String>,
    #[serde(skip_deserializing)]
    prev_hash: (),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Baseline {
    filename: Option<String>,
    format: Option<String>,
    pub baseline_sha256: String,
    baseline_uri: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct SessionStart {
    pub session_id: String,
    started_at: Option<String>,
    capture_mode: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Event {
    pub op_id: String,
    pub seq: u64,
    pub ts: String,
    pub op_schema_version: String,
    pub provenance: Provenance,
    pub target: Target,
    /// Untyped, because the hash covers keys and kinds that we do not know.
    pub op: Value,
    pub hash: String,
    pub prev_hash: Option<String>,
    /// Our addition, so that each revision keeps its author when someone else resumes. The format
    /// leaves such keys out of the hash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// Our addition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<Rules>,
    /// Our addition: how to find its place in another version of the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bearings: Option<Bearings>,
    /// Our addition: how many seconds the author's clock was ahead of UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub utc_offset: Option<i32>,
    /// Our addition: the id by which the events of one edit are rejected together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Our addition: the marks that show untracked changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marking: Option<Marking>,
    /// Our addition: how many more events belong to this one's batch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_remaining: Option<usize>,
    /// Our addition, which every line that we write has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seal: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub ts: Option<String>,
    pub session_id: Option<String>,
    pub tool_call_id: Option<String>,
    pub client_name: Option<String>,
    pub client_version: Option<String>,
    pub agent: Option<String>,
    pub vendor: Option<String>,
    pub turn_id: Option<String>,
    pub prompt_sha256: Option<String>,
    pub rationale: Option<String>,
    pub provenance_source: ProvenanceSource,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProvenanceSource {
    #[default]
    Observed,
    Declared,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Target {
    pub node_id: String,
    pub node_kind: String,
    #[serde(default)]
    pub path: String,
}

#[derive(Serialize, Deserialize)]
pub struct Review {
    pub op_id: String,
    pub ts: Option<String>,
}

impl Header {
    pub fn new(path: &str, baseline_sha256: &str, session_id: String, started_at: String) -> Self {
        Self {
            kind: "header",
            changex_version: FORMAT_VERSION,
            op_schema_version: OP_SCHEMA_VERSION,
            doc: Baseline {
                filename: Some(file_name(path).into()),
                format: Some("docx".into()),
                baseline_sha256: baseline_sha256.into(),
                // `changex verify` checks the source only if this is a plain path.
                baseline_uri: Some(path.into()),
            },
            session: SessionStart { session_id, started_at: Some(started_at), capture_mode: Some("active".into()) },
            succession: None,
            node_id_map: BTreeMap::new(),
            prev_hash: (),
        }
    }
}

impl Provenance {
    /// Turns empty values into nulls, and works out the source.
    pub fn settled(mut self) -> Self {
        let observed = [&mut self.tool_call_id, &mut self.client_name, &mut self.client_version];
        observed.into_iter().for_each(|value| _ = value.take_if(|text| text.is_empty()));
        for value in
            [&mut self.agent, &mut self.vendor, &mut self.turn_id, &mut self.prompt_sha256, &mut self.rationale]
        {
            value.take_if(|text| text.is_empty());
            if value.is_some() {
                self.provenance_source = ProvenanceSource::Declared;
            }
        }
        self
    }
}

/// A record as it stands on disk, after the line that has `seal`, which moves on to this one.
pub fn line(record: &impl Serialize, seal: &mut String) -> String {
    let mut record = serde_json::to_value(record).expect("records are plain JSON");
    *seal = chain::seal(seal, record.clone());
    record["seal"] = seal.as_str().into();
    // changex-core's reader also breaks lines at these three.
    let json = record.to_string();
    json.replace('\u{85}', "\\u0085").replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029") + "\n"
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
