//! The writes that carry a domain or a strategy, and are validated first.

use bulkhead_sdk::Tool;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::mutation;
use crate::Object;
use crate::api::preflight::{self, Capability};
use crate::api::{Api, Request, operation};
use crate::arguments::{Digest, Head, Id, LogicalKey, Revision};
use crate::authoring::document::Document;
use crate::authoring::guides;
use crate::authoring::validation::{self, Accepted, Part, Verdict};
use crate::fault::{Fault, Issue, Result};
use crate::outcome::Outcome;
use crate::review::Review;

const CAMPAIGN_FIELDS: [&str; 7] =
    ["name", "description", "default_labcode", "settings", "domain", "strategy", "additional_fields"];
const LINK_FIELDS: [&str; 10] = [
    "source_campaign_id",
    "input_mappings",
    "output_mappings",
    "input_category_mappings",
    "source_input_policies",
    "source_input_constants",
    "source_input_filter_bounds",
    "source_input_filter_values",
    "target_input_constants",
    "target_output_constants",
];

pub fn tools() -> Vec<Tool> {
    vec![
        mutation("campaign_create_configured", create),
        mutation("campaign_domain_replace", |api, ReplaceDomain { target, domain }| {
            replace(api, target, Part::Domain, domain.into())
        })
        .previews()
        .approval(
            "Replaces the draft campaign's inputs, outputs, objectives and constraints. The old ones are not kept.",
        ),
        mutation("campaign_strategy_replace", |api, ReplaceStrategy { target, strategy }| {
            replace(api, target, Part::Strategy, strategy.into())
        })
        .previews()
        .approval("Replaces the strategy by which the draft campaign suggests experiments. The old one is not kept."),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "callers may pass these on, but every write is validated afresh")]
struct EarlierValidation {
    /// From an earlier validation. It has no effect.
    prior_payload_digest: Option<Digest>,
    /// From an earlier validation. It has no effect.
    prior_schema_digest: Option<Digest>,
}

/// Validates a whole configuration and creates a draft campaign from it, in one step. It does not
/// start or train. See parampilot://authoring/authoring for the format.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Create {
    logical_key: LogicalKey,
    request: Configuration,
    #[serde(flatten)]
    _earlier: EarlierValidation,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Configuration {
    #[serde(flatten)]
    head: Head,
    domain: Object,
    strategy: Object,
    additional_fields: Object,
    #[serde(skip_serializing_if = "Option::is_none")]
    effects: Option<Vec<Object>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transfer_links: Option<Vec<Object>>,
}

fn create(api: Api, arguments: Create) -> Result<Outcome> {
    let server = preflight::require(api, &[Capability::ConfiguredCreate])?;
    let configuration = json!(arguments.request);
    check_structure(api, Part::Whole, &configuration)?;
    let accepted = server.has(Capability::Validation).then(|| accept(api, &configuration)).transpose()?;
    let body = accepted.as_ref().map_or(&configuration, |accepted| &accepted.canonical_request);
    let request = Request::new(operation::CREATE_CONFIGURED_CAMPAIGN, &[]).json(body);
    Ok(with_versions(api.write(request, &arguments.logical_key)?, accepted, server.schema_digest))
}

#[derive(Deserialize, JsonSchema)]
struct Target {
    campaign_id: Id,
    logical_key: LogicalKey,
    expected_revision: Revision,
    #[serde(flatten)]
    _earlier: EarlierValidation,
}

/// Validates and replaces a draft's whole domain: its inputs, outputs and constraints. A person
/// must approve the call, so check the domain with authoring_validate_configured first.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct ReplaceDomain {
    #[serde(flatten)]
    target: Target,
    domain: Object,
}

/// Validates and replaces a draft's whole strategy. A person must approve the call, so check the
/// strategy with authoring_validate_configured first.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct ReplaceStrategy {
    #[serde(flatten)]
    target: Target,
    strategy: Object,
}

/// The validation route takes only a whole configuration. Where there is none yet, or no such
/// route, the write's own validation is the check.
fn replace(api: Api, target: Target, part: Part, value: Value) -> Result<Outcome> {
    let (operation, key) = match part {
        Part::Strategy => (operation::REPLACE_CAMPAIGN_STRATEGY, "strategy"),
        _ => (operation::REPLACE_CAMPAIGN_DOMAIN, "domain"),
    };
    Review::of(api, &format!("Replace the {key}"), &target.campaign_id)?.give()?;
    let server = preflight::require(api, &[])?;
    check_structure(api, part, &value)?;
    let mut accepted = None;
    if server.has(Capability::Validation) {
        let campaign = api.read(Request::new(operation::GET_CAMPAIGN, &[&target.campaign_id]))?.body;
        let mut configuration = configuration_of(&campaign);
        configuration[key] = value.clone();
        if configuration["domain"].is_object() && configuration["strategy"].is_object() {
            accepted = Some(accept(api, &configuration)?);
        }
    }
    let body = accepted.as_ref().and_then(|accepted| accepted.canonical_request.get(key)).unwrap_or(&value);
    let request = Request::new(operation, &[&target.campaign_id]).if_match(&target.expected_revision).json(body);
    Ok(with_versions(api.write(request, &target.logical_key)?, accepted, server.schema_digest))
}

/// The request that would create this campaign.
fn configuration_of(campaign: &Value) -> Value {
    let pick = |from: &Value, keys: &[&str]| -> Value {
        keys.iter().filter(|&&key| !from[key].is_null()).map(|&key| (key, from[key].clone())).collect()
    };
    let mut configuration = pick(campaign, &CAMPAIGN_FIELDS);
    for (list, keys) in [("effects", &["expression"][..]), ("transfer_links", &LINK_FIELDS)] {
        configuration[list] = campaign[list].as_array().into_iter().flatten().map(|item| pick(item, keys)).collect();
    }
    configuration
}

/// The server is about to check the same, so a write neither fetches the document nor needs it.
fn check_structure(api: Api, part: Part, value: &Value) -> Result<()> {
    let Ok(Some(document)) = Document::from_file(api.settings) else { return Ok(()) };
    match validation::structure(&document, part, value) {
        Some(issues) if !issues.is_empty() => Err(invalid(issues)),
        _ => Ok(()),
    }
}

fn accept(api: Api, configuration: &Value) -> Result<Accepted> {
    match validation::ask_server(api, configuration)? {
        Verdict::Accepted(accepted) => Ok(accepted),
        Verdict::Rejected(issues) => Err(invalid(issues)),
    }
}

fn invalid(issues: Vec<Issue>) -> Fault {
    Fault::invalid_request("configured_validation_failed", operation::VALIDATE_CONFIGURED_CAMPAIGN.id, issues)
}

fn with_versions(mut outcome: Outcome, accepted: Option<Accepted>, server_digest: String) -> Outcome {
    outcome.meta.schema_version = Some(accepted.map_or(server_digest, |accepted| accepted.schema_digest));
    outcome.meta.knowledge_version = Some(guides::VERSION);
    outcome
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_campaign_becomes_a_request_without_its_ids_and_nulls() {
        let campaign = json!({"id": "c", "name": "n", "started": false, "domain": {}, "strategy": null,
            "effects": [{"id": "e", "position": 1, "expression": "y = x"}],
            "transfer_links": [{"id": "l", "source_campaign_id": "s", "input_mappings": {}}]});
        let expected = json!({"name": "n", "domain": {}, "effects": [{"expression": "y = x"}],
            "transfer_links": [{"source_campaign_id": "s", "input_mappings": {}}]});
        assert_eq!(super::configuration_of(&campaign), expected);
    }
}
