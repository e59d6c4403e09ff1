//! The server, and reading, creating and describing campaigns.

use bulkhead_sdk::Tool;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{mutation, read};
use crate::api::{Answer, Api, Request, operation, preflight};
use crate::arguments::{Cursor, Head, Id, Limit, LogicalKey, Revision};
use crate::fault::Result;
use crate::outcome::Outcome;

pub fn tools() -> Vec<Tool> {
    vec![
        read("server_availability", availability),
        read("campaigns_list", list),
        read("campaign_get", get).description(
            "Reads a campaign with its domain and strategy. Its meta.revision is what a change to the campaign needs.",
        ),
        read("campaign_status_get", status)
            .description("Says whether a campaign has started, and whether its model is missing, stale or current."),
        mutation("campaign_create", create),
        mutation("campaign_settings_update", update_settings),
        mutation("campaign_additional_fields_replace", replace_additional_fields),
    ]
}

/// What a write returns of a campaign.
pub fn brief(campaign: &Value) -> Value {
    json!({
        "campaign_id": campaign["id"],
        "name": campaign["name"],
        "started": campaign["started"],
        "updated_at": campaign["updated_at"],
    })
}

/// Reads the server's API version, capabilities and schema digest, and whose token is in use.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Availability {}

/// This is the preflight's own request, so it also answers for a server that fails the preflight.
fn availability(api: Api, _: Availability) -> Result<Outcome> {
    let (server, answer) = preflight::ask(api)?;
    let mut outcome = answer.plain();
    outcome.meta.warnings.extend(server.objection(api.settings.schema_compatibility, &[]));
    outcome.meta.schema_version = Some(server.schema_digest);
    Ok(outcome)
}

/// Lists one page of the campaigns that you can see.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    #[serde(default)]
    limit: Limit,
    cursor: Option<Cursor>,
}

fn list(api: Api, List { limit, cursor }: List) -> Result<Outcome> {
    api.page(limit.0, |limit| Request::new(operation::LIST_CAMPAIGNS, &[]).page(limit, &cursor), Answer::plain)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Campaign {
    campaign_id: Id,
}

fn get(api: Api, Campaign { campaign_id }: Campaign) -> Result<Outcome> {
    api.read(Request::new(operation::GET_CAMPAIGN, &[&campaign_id])).map(Answer::with_revision)
}

/// The status has an ETag of its own, which no write accepts, so it is not passed on.
fn status(api: Api, Campaign { campaign_id }: Campaign) -> Result<Outcome> {
    api.read(Request::new(operation::GET_CAMPAIGN_STATUS, &[&campaign_id])).map(Answer::plain)
}

/// Creates a draft campaign with no domain or strategy yet. It does not start or train.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Create {
    logical_key: LogicalKey,
    request: Head,
}

fn create(api: Api, arguments: Create) -> Result<Outcome> {
    let request = Request::new(operation::CREATE_CAMPAIGN, &[]).json(&arguments.request);
    Ok(api.write(request, &arguments.logical_key)?.project(brief))
}

/// Replaces a campaign's name, description, default labcode and settings. Whatever you leave out
/// returns to its default.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UpdateSettings {
    campaign_id: Id,
    logical_key: LogicalKey,
    expected_revision: Revision,
    settings: Head,
}

fn update_settings(api: Api, arguments: UpdateSettings) -> Result<Outcome> {
    let request = Request::new(operation::UPDATE_CAMPAIGN_SETTINGS, &[&arguments.campaign_id])
        .if_match(&arguments.expected_revision)
        .json(&arguments.settings);
    Ok(api.write(request, &arguments.logical_key)?.project(brief))
}

/// Replaces all of a draft's additional fields: what is recorded with each experiment besides its
/// inputs and outputs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReplaceAdditionalFields {
    campaign_id: Id,
    logical_key: LogicalKey,
    expected_revision: Revision,
    additional_fields: AdditionalFields,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AdditionalFields {
    fields: Vec<AdditionalField>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AdditionalField {
    #[schemars(regex(pattern = "^[A-Za-z_][A-Za-z0-9_]*$"))]
    name: String,
    r#type: FieldType,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = false))]
    required: Option<bool>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum FieldType {
    Date,
    Number,
    Text,
}

fn replace_additional_fields(api: Api, arguments: ReplaceAdditionalFields) -> Result<Outcome> {
    let request = Request::new(operation::REPLACE_CAMPAIGN_ADDITIONAL_FIELDS, &[&arguments.campaign_id])
        .if_match(&arguments.expected_revision)
        .json(&arguments.additional_fields);
    Ok(api.write(request, &arguments.logical_key)?.project(brief))
}
