//! The 64 KiB budget, and lists.

use bulkhead_tests::parampilot::samples::rows;
use serde_json::{Value, json};

use super::lab::*;

#[track_caller]
pub fn assert_within_budget(step: &Step) {
    let size = step.result().to_string().len();
    assert!(size <= 65_536, "{} returned {size} bytes", step.tool);
}

/// The ids on all pages. `arguments` gives those for a cursor.
fn walk(lab: &Lab, tool: &str, arguments: impl Fn(&Value) -> Value) -> Vec<String> {
    let (mut ids, mut cursor) = (Vec::new(), Value::Null);
    loop {
        let page = lab.succeed(tool, arguments(&cursor));
        assert_within_budget(&page);
        assert!(!page.items().is_empty());
        ids.extend(page.items().iter().map(|item| text(&item["id"]).to_owned()));
        cursor = page.meta()["next_cursor"].clone();
        assert_eq!((&page.data()["next_cursor"], &page.data()["has_more"]), (&cursor, &json!(!cursor.is_null())));
        if cursor.is_null() {
            return ids;
        }
    }
}

/// A campaign with 500 experiments, and their ids.
fn crowded(lab: &Lab) -> (String, Vec<String>) {
    let campaign = lab.backend.started();
    let upserted = lab.backend.perform("batchUpsertExperiments", &[&campaign], json!({"items": rows(0..500)})).json();
    let items = upserted["items"].as_array().unwrap();
    (campaign, items.iter().map(|item| text(&item["experiment"]["id"]).into()).collect())
}

#[test]
fn a_page_over_the_budget_shrinks_and_loses_nothing() {
    let lab = Lab::new();
    let (campaign, ids) = crowded(&lab);
    let listing = |cursor: &Value| json!({"campaign_id": campaign, "limit": 500, "cursor": cursor});
    assert_eq!(walk(&lab, "experiments_list", listing), ids);
    let query = |cursor: &Value| json!({"campaign_id": campaign, "request": {"limit": 500, "cursor": cursor}});
    assert_eq!(walk(&lab, "effective_experiments_query", query), ids);
}

#[test]
fn a_page_whose_first_items_are_the_large_ones_shrinks_too() {
    let lab = Lab::new();
    let create =
        |size| lab.backend.perform("createCampaign", &[], json!({"name": "C", "description": "é".repeat(size)}));
    let ids: Vec<_> = [25_000; 3].into_iter().chain([0; 60]).map(|size| create(size).id()).collect();
    assert_eq!(walk(&lab, "campaigns_list", |cursor| json!({"cursor": cursor})), ids);
}

#[test]
fn one_thing_over_the_budget_is_refused() {
    let lab = Lab::new();
    let campaign = &lab.backend.trained();
    let job = lab.backend.submit("createPredictionJob", campaign, json!({"rows": vec![json!({"x": 1}); 3000]}));
    lab.backend.finish(campaign, &job);
    for tool in ["model_job_result_get", "model_job_wait"] {
        let step = lab.fail(tool, json!({"campaign_id": campaign, "job_id": job}), "budget", "result_budget_exceeded");
        assert_eq!(step.error()["context"]["job_id"], job);
    }
}

#[test]
fn an_empty_list_of_ids_matches_nothing() {
    let lab = Lab::new();
    let step = lab.succeed("experiments_list", json!({"campaign_id": lab.backend.started(), "ids": []}));
    assert_holds(step.data(), &json!({"items": [], "has_more": false, "next_cursor": null}));
}
