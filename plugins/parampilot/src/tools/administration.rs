//! The administration profile: access, the lifecycle, effects, transfer links and deletion.

use std::collections::BTreeMap;

use bulkhead_sdk::Tool;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value, json};

use super::campaigns::brief;
use super::{Arguments, enveloped, read};
use crate::api::operation::{self, Operation};
use crate::api::preflight::{self, Capability};
use crate::api::{Answer, Api, Request};
use crate::arguments::{Cursor, Id, Limit, LogicalKey, Revision};
use crate::fault::Result;
use crate::outcome::Outcome;
use crate::review::Review;

pub fn tools() -> Vec<Tool> {
    let tools = [
        read("campaign_access_list", list_access),
        approved("campaign_access_upsert", upsert_access, "Lets the named user read or modify the campaign."),
        approved(
            "campaign_access_delete",
            delete_access,
            "Takes a collaborator's access to the campaign away at once.",
        )
        .destructive(),
        approved("campaign_archive", archive, "Archives the campaign. No tool can bring it back.")
            .description("Archives a campaign. No tool undoes this. A person must approve the call.")
            .destructive(),
        approved(
            "campaign_start",
            |api, campaign| act(api, "Start a campaign", operation::START_CAMPAIGN, campaign),
            "Starts the campaign: it takes experiments, and its configuration is locked.",
        )
        .description(
            "Starts a configured draft, so that it takes experiments. It does not train. A person must approve the \
             call.",
        ),
        approved(
            "campaign_unlock",
            |api, campaign| act(api, "Unlock a campaign", operation::UNLOCK_CAMPAIGN, campaign),
            "Turns the started campaign back into a draft whose configuration can be changed.",
        )
        .description("Turns a started campaign back into an editable draft. A person must approve the call."),
        approved(
            "campaign_effects_replace",
            replace_effects,
            "Replaces all of the campaign's effects and recalculates the values derived from them. The old ones are \
             not kept.",
        ),
        approved(
            "campaign_transfer_link_create",
            create_link,
            "Makes the campaign inherit experiments from the source campaign, which changes its data.",
        ),
        approved(
            "campaign_transfer_link_delete",
            delete_link,
            "Removes the transfer link, and the campaign loses the experiments that it inherited through it.",
        )
        .destructive(),
        approved("experiment_delete", delete_experiment, "Deletes the experiment and its measurements for good.")
            .destructive(),
    ];
    tools.map(|tool| tool.when("high_impact", true)).into()
}

fn approved<A: Arguments>(name: &'static str, run: fn(Api, A) -> Result<Outcome>, consequence: &str) -> Tool {
    enveloped(name, run).previews().approval(consequence)
}

/// Lists one page of who may read or modify a campaign that you own. Its meta.revision is what a
/// change of access needs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListAccess {
    campaign_id: Id,
    #[serde(default)]
    limit: Limit,
    cursor: Option<Cursor>,
}

fn list_access(api: Api, ListAccess { campaign_id, limit, cursor }: ListAccess) -> Result<Outcome> {
    let request = |limit| Request::new(operation::LIST_CAMPAIGN_ACCESS_GRANTS, &[&campaign_id]).page(limit, &cursor);
    api.page(limit.0, request, Answer::with_revision)
}

/// Gives a user access to a campaign, or changes their level, given the revision from
/// campaign_access_list. A person must approve the call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UpsertAccess {
    campaign_id: Id,
    logical_key: LogicalKey,
    expected_revision: Revision,
    grant: Grant,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Grant {
    #[schemars(length(min = 1, max = 150))]
    username: String,
    access_level: AccessLevel,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum AccessLevel {
    Read,
    Modify,
}

fn upsert_access(api: Api, arguments: UpsertAccess) -> Result<Outcome> {
    Review::of(api, "Give a user access", &arguments.campaign_id)?.give()?;
    let request = Request::new(operation::UPSERT_CAMPAIGN_ACCESS_GRANT, &[&arguments.campaign_id])
        .if_match(&arguments.expected_revision)
        .json(&arguments.grant);
    Ok(api.write(request, &arguments.logical_key)?.project(|grant| {
        json!({
            "grant_id": grant["id"],
            "user_id": grant["user_id"],
            "username": grant["username"],
            "access_level": grant["access_level"],
        })
    }))
}

/// Takes a collaborator's access away, given the revision from campaign_access_list. A person must
/// approve the call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DeleteAccess {
    campaign_id: Id,
    grant_id: Id,
    logical_key: LogicalKey,
    expected_revision: Revision,
}

fn delete_access(api: Api, arguments: DeleteAccess) -> Result<Outcome> {
    let DeleteAccess { campaign_id, grant_id, logical_key, expected_revision } = arguments;
    Review::of(api, "Take a user's access away", &campaign_id)?.grant(&grant_id)?.give()?;
    let request =
        Request::new(operation::DELETE_CAMPAIGN_ACCESS_GRANT, &[&campaign_id, &grant_id]).if_match(&expected_revision);
    let deleted = json!({"campaign_id": campaign_id, "grant_id": grant_id, "deleted": true});
    Ok(api.write(request, &logical_key)?.project(|_| deleted))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Campaign {
    campaign_id: Id,
    logical_key: LogicalKey,
    expected_revision: Revision,
}

fn archive(api: Api, Campaign { campaign_id, logical_key, expected_revision }: Campaign) -> Result<Outcome> {
    Review::of(api, "Archive a campaign", &campaign_id)?.give()?;
    let request = Request::new(operation::ARCHIVE_CAMPAIGN, &[&campaign_id]).if_match(&expected_revision);
    Ok(api.write(request, &logical_key)?.project(|_| json!({"campaign_id": campaign_id, "archived": true})))
}

fn act(api: Api, title: &str, action: &'static Operation, campaign: Campaign) -> Result<Outcome> {
    Review::of(api, title, &campaign.campaign_id)?.give()?;
    let request = Request::new(action, &[&campaign.campaign_id]).if_match(&campaign.expected_revision).empty_body();
    Ok(api.write(request, &campaign.logical_key)?.project(brief))
}

/// Replaces all of a campaign's effects, the ordered expressions that derive values. Keep the old
/// ones from campaign_get if you may want them back. A person must approve the call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReplaceEffects {
    campaign_id: Id,
    logical_key: LogicalKey,
    expected_revision: Revision,
    #[schemars(length(max = 500))]
    effects: Vec<Effect>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Effect {
    #[schemars(length(min = 1, max = 4096))]
    expression: String,
}

fn replace_effects(api: Api, arguments: ReplaceEffects) -> Result<Outcome> {
    preflight::require(api, &[Capability::Effects])?;
    Review::of(api, "Replace the effects", &arguments.campaign_id)?.effects(arguments.effects.len()).give()?;
    let request = Request::new(operation::REPLACE_CAMPAIGN_EFFECTS, &[&arguments.campaign_id])
        .if_match(&arguments.expected_revision)
        .json(&arguments.effects);
    Ok(api.write(request, &arguments.logical_key)?.project(brief))
}

/// Makes a campaign inherit experiments from another. The id and revision are those of the campaign
/// that inherits. A person must approve the call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CreateLink {
    campaign_id: Id,
    logical_key: LogicalKey,
    expected_revision: Revision,
    request: TransferLink,
}

// The server forbids null for each of these maps, so that counts as absent.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TransferLink {
    source_campaign_id: Id,
    input_mappings: ByName<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_mappings: Option<ByName<Name>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_category_mappings: Option<ByName<ByName<Name>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_input_policies: Option<ByName<Name>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_input_constants: Option<ByName<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_input_filter_bounds: Option<ByName<[Number; 2]>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_input_filter_values: Option<ByName<Names>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target_input_constants: Option<ByName<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target_output_constants: Option<ByName<Value>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(extend("maxProperties" = 500, "propertyNames" = {"maxLength": 255}))]
struct ByName<T>(BTreeMap<String, T>);

#[derive(Serialize, Deserialize, JsonSchema)]
struct Name(#[schemars(length(max = 255))] String);

#[derive(Serialize, Deserialize, JsonSchema)]
struct Names(#[schemars(length(max = 500))] Vec<Name>);

fn create_link(api: Api, arguments: CreateLink) -> Result<Outcome> {
    Review::of(api, "Inherit experiments", &arguments.campaign_id)?
        .source(&arguments.request.source_campaign_id)?
        .give()?;
    let request = Request::new(operation::CREATE_CAMPAIGN_TRANSFER_LINK, &[&arguments.campaign_id])
        .if_match(&arguments.expected_revision)
        .json(&arguments.request);
    Ok(api.write(request, &arguments.logical_key)?.project(brief))
}

/// Removes a transfer link, given the id and revision of the campaign that inherits. A person must
/// approve the call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DeleteLink {
    campaign_id: Id,
    link_id: Id,
    logical_key: LogicalKey,
    expected_revision: Revision,
}

fn delete_link(api: Api, arguments: DeleteLink) -> Result<Outcome> {
    Review::of(api, "Stop inheriting experiments", &arguments.campaign_id)?.link(&arguments.link_id).give()?;
    let request = Request::new(operation::DELETE_CAMPAIGN_TRANSFER_LINK, &[&arguments.campaign_id, &arguments.link_id])
        .if_match(&arguments.expected_revision);
    Ok(api.write(request, &arguments.logical_key)?.project(brief))
}

/// Deletes an experiment for good, given the revision from experiment_get. A person must approve
/// the call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DeleteExperiment {
    campaign_id: Id,
    experiment_id: Id,
    logical_key: LogicalKey,
    expected_revision: Revision,
}

fn delete_experiment(api: Api, arguments: DeleteExperiment) -> Result<Outcome> {
    let DeleteExperiment { campaign_id, experiment_id, logical_key, expected_revision } = arguments;
    Review::of(api, "Delete an experiment", &campaign_id)?.experiment(&experiment_id)?.give()?;
    let request =
        Request::new(operation::DELETE_EXPERIMENT, &[&campaign_id, &experiment_id]).if_match(&expected_revision);
    Ok(api.write(request, &logical_key)?.project(|_| json!({"experiment_id": experiment_id, "deleted": true})))
}
