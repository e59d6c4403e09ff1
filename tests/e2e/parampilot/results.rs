//! The 64 KiB budget, and lists.

use bulkhead_tests::parampilot::Fault;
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
    let campaign =
        lab.backend.perform("createCampaign", &[], json!({"name": "C", "description": "é".repeat(40_000)})).id();
    let step = lab.fail("campaign_get", json!({"campaign_id": campaign}), "budget", "result_budget_exceeded");
    assert!(text(&step.error()["message"]).contains("settings.result_budget_kb=128"));
}

#[test]
fn a_long_result_comes_in_pages_from_both_tools() {
    let lab = Lab::new();
    let campaign = &lab.backend.trained();
    let job = lab.backend.submit("createPredictionJob", campaign, json!({"rows": [{"x": 1}]}));
    lab.backend.finish(campaign, &job);
    fn predictions() -> Value {
        let one = |row: u32| json!({"mean": f64::from(row) + 1.0 / 3.0, "std": 1.0 / 7.0});
        (0..500).map(|row| json!({"yield": one(row), "purity": one(row), "cost": one(row)})).collect()
    }
    for tool in ["model_job_result_get", "model_job_wait"] {
        let read = |cursor: &Value| {
            lab.backend.inject(
                "getModelJobResult",
                [Fault::Alter(|reply| reply.edit(|body| body["predictions"] = predictions()))],
            );
            lab.call(tool, json!({"campaign_id": campaign, "job_id": job, "cursor": cursor}))
        };
        let (mut rows, mut cursor, mut pages) = (Vec::new(), Value::Null, 0);
        while pages == 0 || !cursor.is_null() {
            let page = read(&cursor);
            assert_within_budget(&page);
            cursor = page.meta()["next_cursor"].clone();
            assert_holds(page.data(), &json!({"offset": rows.len(), "total": 500, "next_cursor": cursor}));
            rows.extend(page.data()["predictions"].as_array().unwrap().clone());
            pages += 1;
        }
        assert_eq!((json!(rows), pages), (predictions(), 2));
        for foreign in ["rows-500", "other"] {
            assert_eq!(read(&json!(foreign)).error()["code"], "invalid_argument");
        }
    }
}

#[test]
fn any_number_of_ids_is_listed_with_urls_under_8_kb() {
    let lab = Lab::new();
    let (campaign, all) = crowded(&lab);
    for (count, limit) in [(100, 100), (101, 100), (250, 7), (500, 100), (500, 500)] {
        let (mut ids, asked) = (all[500 - count..].to_vec(), [&all[500 - count..], &all[499..]].concat());
        let asked = &asked[..asked.len().min(500)];
        let listing = |cursor: &Value| json!({"campaign_id": campaign, "ids": asked, "limit": limit, "cursor": cursor});
        let mut listed = walk(&lab, "experiments_list", listing);
        listed.sort();
        ids.sort();
        assert_eq!(listed, ids);
    }
    let targets = lab.transcript.take().into_iter().flat_map(|step| step.calls).map(|call| call.target.len());
    assert!(targets.max().unwrap() < 8000);
    let whole = lab.succeed("experiments_list", json!({"campaign_id": campaign, "ids": all[..120], "limit": 120}));
    assert_eq!((whole.items().len(), &whole.data()["has_more"]), (120, &json!(false)));
    lab.fail(
        "experiments_list",
        json!({"campaign_id": campaign, "ids": all, "cursor": "ids-5:"}),
        "input",
        "invalid_argument",
    );
}

#[test]
fn an_empty_list_of_ids_matches_nothing() {
    let lab = Lab::new();
    let step = lab.succeed("experiments_list", json!({"campaign_id": lab.backend.started(), "ids": []}));
    assert_holds(step.data(), &json!({"items": [], "has_more": false, "next_cursor": null}));
}
