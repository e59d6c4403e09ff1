//! The guides, the exposure status and the prompt.

use bulkhead_sdk::{Error, Message, Prompt, Resource, call};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::api::preflight::{self, SCHEMA_DIGEST};
use crate::api::{Api, operation};
use crate::authoring::guides;
use crate::settings::Settings;
use crate::{PLUGIN_TOML, canonical};

/// The MCP revision in which these tools are specified. The host also speaks others.
const PROTOCOL_REVISION: &str = "2025-11-25";
/// Validation only serves the other operations, so it is counted apart.
const SUPPORT_OPERATIONS: usize = 1;

/// The operations without a tool: each one's id, why, and what to use instead.
const EXCLUSIONS: [(&str, &str, &str); 5] = [
    ("downloadGridPredictions", "The grid is a bulk download with no bound on its size.", "model_predict"),
    ("exportEffectiveExperiments", "It returns a CSV or XLSX file.", "effective_experiments_query"),
    ("exportExperiments", "It returns a CSV or XLSX file.", "experiments_list"),
    ("getShapResults", "The explanations have no bound on their size.", "ParamPilot's own interface or SDK"),
    ("importExperimentsFile", "It takes a CSV or XLSX file.", "experiments_batch_upsert"),
];

pub fn all() -> impl Iterator<Item = Resource> {
    let guides = guides::ALL.iter().map(|guide| {
        Resource::new(guide.uri, guide.resource_name, guide.summary, "text/markdown", |_| Ok(guide.text.to_owned()))
    });
    guides.chain([Resource::new(
        "parampilot://status/exposure",
        "parampilot-exposure-status",
        "The server's version and capabilities, and which of its operations have tools.",
        "application/json",
        |_| exposure(),
    )])
}

/// How to turn a user's goal into a valid ParamPilot campaign.
#[derive(Deserialize, JsonSchema)]
struct AuthorCampaign {}

pub fn prompt() -> Prompt {
    Prompt::new("author_configured_campaign", |_: AuthorCampaign| Ok(vec![Message::user(guides::AUTHORING.text)]))
}

fn exposure() -> Result<String, Error> {
    let settings: Settings = call::settings()?;
    let mut server = preflight::require(Api::new(&settings), &[])
        .map_err(|fault| Error::failed(format!("{}: {}", fault.code, fault.message)))?;
    server.capabilities.sort_unstable();
    let included = operation::ALL.len() - SUPPORT_OPERATIONS;
    let exclusions = EXCLUSIONS.map(|(id, reason, replacement)| {
        json!({
            "operation_id": id,
            "reason": reason,
            "replacement": replacement,
            "reconsideration_gate": "The API offers it as JSON of a bounded size.",
        })
    });
    let version = env!("CARGO_PKG_VERSION");
    let status = json!({
        "api": {
            "status": server.status,
            "version": server.api_version,
            "major": server.major(),
            "capabilities": server.capabilities,
            "schema_digest": server.schema_digest,
        },
        "authoring": {
            "knowledge_version": guides::VERSION,
            "knowledge_digest": guides::digest(),
            "schema_digest": SCHEMA_DIGEST,
        },
        "mcp": {"version": version, "protocol_revision": PROTOCOL_REVISION},
        "sdk": {"version": version, "schema_digest": SCHEMA_DIGEST},
        "exposure": {
            "original_operation_count": included + EXCLUSIONS.len(),
            "included_operation_count": included,
            "support_operation_count": SUPPORT_OPERATIONS,
            "manifest_version": 1,
            "manifest_digest": canonical::sha256(PLUGIN_TOML),
            "exclusions": exclusions,
        },
    });
    Ok(status.to_string())
}
