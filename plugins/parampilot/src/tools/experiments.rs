//! Reading and recording experiments.

use std::collections::BTreeMap;

use bulkhead_sdk::{Tool, system};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value, json};

use super::{mutation, read};
use crate::api::{Answer, Api, Request, operation};
use crate::arguments::{Cursor, Id, Limit, LogicalKey, Nullable, Revision, Row, nullable};
use crate::fault::Result;
use crate::outcome::Outcome;
use crate::paging;

pub fn tools() -> Vec<Tool> {
    vec![
        read("experiments_list", list),
        read("experiment_get", get),
        read("effective_experiments_query", query_effective),
        mutation("experiments_batch_upsert", upsert),
        mutation("experiment_patch", patch),
    ]
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Pending,
    Done,
    Invalid,
}

/// Lists one page of a campaign's experiments.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    campaign_id: Id,
    #[serde(default)]
    limit: Limit,
    cursor: Option<Cursor>,
    status: Option<Status>,
    /// Only these experiments. An empty list matches none.
    #[schemars(length(max = 500))]
    ids: Option<Vec<Id>>,
    /// Also those inherited through transfer links.
    #[serde(default)]
    include_transfer: bool,
}

fn list(api: Api, arguments: List) -> Result<Outcome> {
    // A query cannot say "none of them": without `ids=` the server would list everything.
    if arguments.ids.as_ref().is_some_and(Vec::is_empty) {
        let page = json!({"items": [], "has_more": false, "next_cursor": null, "snapshot_at": system::now()});
        return Ok(Outcome::new(operation::LIST_EXPERIMENTS.id, page));
    }
    let request = |ids: &[Id], limit: usize, cursor: Option<&str>| {
        Request::new(operation::LIST_EXPERIMENTS, &[&arguments.campaign_id])
            .query("limit", [limit.to_string()])
            .query("cursor", cursor)
            .filter("status", &arguments.status)
            .query("ids", ids)
            .query("include_transfer", [arguments.include_transfer.to_string()])
    };
    paging::by_ids(api, arguments.ids.as_deref().unwrap_or_default(), (arguments.limit.0, &arguments.cursor), request)
}

/// Reads an experiment. Its meta.revision is what a change to the experiment needs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Get {
    campaign_id: Id,
    experiment_id: Id,
}

fn get(api: Api, Get { campaign_id, experiment_id }: Get) -> Result<Outcome> {
    api.read(Request::new(operation::GET_EXPERIMENT, &[&campaign_id, &experiment_id])).map(Answer::with_revision)
}

/// Lists one page of a campaign's effective experiments: its data with repeats grouped and, if you
/// ask, with the experiments that it inherits.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct QueryEffective {
    campaign_id: Id,
    request: EffectiveQuery,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EffectiveQuery {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = 100))]
    limit: Option<Limit>,
    /// The next_cursor of the page before.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    cursor: Nullable<String>,
    /// Also those inherited through transfer links.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = false))]
    include_transfer: Option<bool>,
    /// The inputs by which to group.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    grouping_input_keys: Nullable<Vec<String>>,
    /// The additional fields by which to group.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    grouping_extra_field_names: Nullable<Vec<String>>,
    /// By input key, how far values in one group may differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    numeric_input_tolerances: Option<BTreeMap<String, Number>>,
}

fn query_effective(api: Api, QueryEffective { campaign_id, request: query }: QueryEffective) -> Result<Outcome> {
    let asked = query.limit.unwrap_or_default().0;
    let request = |limit| {
        let mut body = json!(query);
        if limit != asked {
            body["limit"] = json!(limit);
        }
        Request::new(operation::QUERY_EFFECTIVE_EXPERIMENTS, &[&campaign_id]).json(&body)
    };
    api.page(asked, request, Answer::plain)
}

/// Creates or updates experiments in a started campaign: all of them, or none if one is invalid.
/// It does not train.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Upsert {
    campaign_id: Id,
    logical_key: LogicalKey,
    #[schemars(length(min = 1, max = 500))]
    items: Vec<Row>,
}

fn upsert(api: Api, Upsert { campaign_id, logical_key, items }: Upsert) -> Result<Outcome> {
    Row::check(&items, operation::BATCH_UPSERT_EXPERIMENTS.id, |index| vec!["items".into(), index.into()])?;
    let request = Request::new(operation::BATCH_UPSERT_EXPERIMENTS, &[&campaign_id]).json(&json!({"items": items}));
    Ok(api.write(request, &logical_key)?.project(|batch| {
        let items = batch["items"].as_array().into_iter().flatten().map(|item| {
            let id = &item["experiment"]["id"];
            json!({"index": item["index"], "created": item["created"], "experiment_id": id})
        });
        json!({"items": items.collect::<Value>()})
    }))
}

/// Changes some fields of an experiment, given the revision from experiment_get. It does not train.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Patch {
    campaign_id: Id,
    experiment_id: Id,
    logical_key: LogicalKey,
    expected_revision: Revision,
    patch: Changes,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields, extend("minProperties" = 1))]
struct Changes {
    #[serde(flatten)]
    row: Row,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    status: Nullable<Status>,
}

fn patch(api: Api, arguments: Patch) -> Result<Outcome> {
    Row::check(std::slice::from_ref(&arguments.patch.row), operation::PATCH_EXPERIMENT.id, |_| vec!["patch".into()])?;
    let request = Request::new(operation::PATCH_EXPERIMENT, &[&arguments.campaign_id, &arguments.experiment_id])
        .if_match(&arguments.expected_revision)
        .json(&arguments.patch);
    Ok(api.write(request, &arguments.logical_key)?.project(|experiment| {
        json!({
            "campaign_id": arguments.campaign_id,
            "experiment_id": arguments.experiment_id,
            "labcode": experiment["labcode"],
            "status": experiment["status"],
            "updated_at": experiment["updated_at"],
        })
    }))
}
