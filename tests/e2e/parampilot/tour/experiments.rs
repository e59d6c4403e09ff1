use serde_json::json;

use crate::parampilot::lab::*;

pub fn experiments_are_upserted_by_lab_code(lab: &Lab) {
    let campaign = &lab.backend.started();
    let items = json!([
        {"labcode": "run-1", "outputs": {"y": 0.1}, "valid_outputs": {"y": true}, "extra_fields": null},
        {"labcode": "ü", "inputs": {"x": 1e-7, "z": null}, "performed_at": "2026-02-03T04:05:06Z"},
        {},
    ]);
    let step = lab.succeed("experiments_batch_upsert", lab.keyed(campaign, json!({"items": items})));
    assert_eq!(step.only_call().body, json!({"items": items}), "explicit nulls are kept");
    let ids = lab.backend.ids("listExperiments", campaign);
    let expected = json!({"items": [
        {"index": 0, "created": false, "experiment_id": ids[1]},
        {"index": 1, "created": true, "experiment_id": ids[3]},
        {"index": 2, "created": true, "experiment_id": ids[4]},
    ]});
    assert_eq!(step.data(), &expected);
    assert_eq!(step.meta(), &json!({"request_id": "req-batchUpsertExperiments", "replayed": false}));

    let arguments = lab.keyed(campaign, json!({"items": [{}, {"inputs": {"x": "hot"}}]}));
    let step = lab.fail("experiments_batch_upsert", arguments, "api", "validation_failed");
    assert_holds(step.error(), &json!({"status": 422, "issues": [{"code": "invalid_value"}]}));
    assert_eq!(lab.backend.ids("listExperiments", campaign), ids);
}

pub fn experiments_are_filtered_and_paged(lab: &Lab) {
    let campaign = &lab.backend.started();
    let ids = lab.backend.ids("listExperiments", campaign);
    let all = lab.succeed("experiments_list", json!({"campaign_id": campaign, "status": null, "ids": null}));
    assert_eq!(all.only_call().query.len(), 2, "nulls are left out");
    assert_eq!(all.only_call().parameter("include_transfer"), Some("false"));
    lab.assert_relayed(&all, &lab.backend.read("listExperiments", &[campaign]));

    let filter = json!({
        "campaign_id": campaign, "ids": [ids[0], ids[2].to_uppercase()], "status": "done", "include_transfer": true,
        "limit": 1,
    });
    let first = lab.succeed("experiments_list", filter.clone());
    assert_eq!(first.only_call().parameters("ids"), [&ids[0], &ids[2]]);
    assert_eq!(first.only_call().parameter("status"), Some("done"));
    assert_eq!(first.only_call().parameter("include_transfer"), Some("true"));
    let last = lab.succeed("experiments_list", merged(filter, json!({"cursor": first.meta()["next_cursor"]})));
    assert_holds(last.data(), &json!({"items": [{"id": ids[2]}], "has_more": false}));

    let request = json!({
        "limit": 2, "grouping_input_keys": ["x"], "grouping_extra_field_names": null,
        "numeric_input_tolerances": {"x": 0.5},
    });
    let first = lab.succeed("effective_experiments_query", json!({"campaign_id": campaign, "request": request}));
    assert_eq!(first.only_call().body, request);
    lab.assert_relayed(&first, &lab.backend.perform("queryEffectiveExperiments", &[campaign], request).json());
    let request = json!({"cursor": first.meta()["next_cursor"], "include_transfer": true});
    let last = lab.succeed("effective_experiments_query", json!({"campaign_id": campaign, "request": request}));
    assert_holds(last.data(), &json!({"items": [{"id": ids[2]}], "has_more": false}));
}

pub fn an_experiment_is_patched_and_deleted_under_its_own_revision(lab: &Lab) {
    let campaign = &lab.backend.started();
    let experiment = &lab.backend.ids("listExperiments", campaign)[1];
    let target = json!({"campaign_id": campaign, "experiment_id": experiment});
    let read = lab.succeed("experiment_get", target.clone());
    lab.assert_relayed(&read, &lab.backend.read("getExperiment", &[campaign, experiment]));
    assert_eq!(read.meta(), &json!({"request_id": "req-getExperiment", "revision": "\"experiment-v1\""}));

    let patch = json!({"status": "invalid", "performed_at": null});
    let arguments = json!({"experiment_id": experiment, "expected_revision": read.meta()["revision"], "patch": patch});
    let patched = lab.succeed("experiment_patch", lab.keyed(campaign, arguments));
    assert_eq!(patched.only_call().body, patch);
    assert_eq!(keys(patched.data()), ["campaign_id", "experiment_id", "labcode", "status", "updated_at"]);
    assert_holds(patched.data(), &merged(target.clone(), json!({"labcode": "run-1", "status": "invalid"})));

    let arguments = json!({"experiment_id": experiment, "expected_revision": patched.meta()["revision"]});
    let deleted = lab.succeed("experiment_delete", lab.keyed(campaign, arguments));
    assert_eq!(deleted.data(), &json!({"experiment_id": experiment, "deleted": true}));
    lab.fail("experiment_get", target, "api", "resource_not_found");
}
