//! Bad arguments, and what an error may and may not say.

use bulkhead_tests::parampilot::samples::{bundle, rows};
use bulkhead_tests::parampilot::{Fault, Reply, TOKEN};
use bulkhead_tests::web::{Response, Server};
use serde_json::json;

use super::lab::*;
use super::results::assert_within_budget;
use super::writes::arguments;

#[test]
fn bad_arguments_are_refused_before_any_request() {
    let lab = Lab::new();
    let changed = |tool: &'static str, change| (tool, merged(arguments(&lab, tool), change));
    let cases = [
        ("campaigns_list", json!({"limit": 0})),
        ("campaigns_list", json!({"limit": 501})),
        ("campaigns_list", json!({"cursor": "c".repeat(4097)})),
        ("campaigns_list", json!({"token": TOKEN})),
        ("campaign_get", json!({})),
        ("campaign_get", json!({"campaign_id": "not-an-id"})),
        ("campaign_get", json!({"campaign_id": format!("{:/<36}", "../availability")})),
        ("experiments_list", json!({"campaign_id": UNKNOWN, "ids": [format!("{:x<36}", "a&limit=1")]})),
        ("experiments_list", json!({"campaign_id": UNKNOWN, "status": "lost"})),
        ("model_job_wait", json!({"campaign_id": UNKNOWN, "job_id": UNKNOWN, "timeout_seconds": 31})),
        ("model_job_wait", json!({"campaign_id": UNKNOWN, "job_id": UNKNOWN, "poll_interval_seconds": 0})),
        changed("campaign_create", json!({"logical_key": "short"})),
        changed("campaign_create", json!({"logical_key": "with a space"})),
        changed("campaign_create", json!({"logical_key": "line-break\n"})),
        changed("campaign_create", json!({"request": {"name": ""}})),
        changed("campaign_create", json!({"request": {"name": "A", "owner": "me"}})),
        changed("campaign_settings_update", json!({"expected_revision": ""})),
        changed("campaign_settings_update", json!({"expected_revision": "\"v1\"\r\nX-Other: 1"})),
        changed("experiment_patch", json!({"patch": {}})),
        changed("experiments_batch_upsert", json!({"items": []})),
        changed("experiments_batch_upsert", json!({"items": rows(0..501)})),
        changed("experiments_batch_upsert", json!({"items": [{"performed_at": "yesterday"}]})),
        changed("model_ask", json!({"n": 501})),
        changed("model_predict", json!({"rows": [{}]})),
        changed("model_train", json!({"approval": "apv1-00000000000000000000000000000000"})),
    ];
    for (tool, arguments) in cases {
        let step = lab.call(tool, arguments.clone());
        assert!(step.outcome.is_error && step.calls.is_empty() && !step.was_approved, "{arguments:.200}: {step:?}");
        assert_eq!(step.result()["tool"], tool);
        assert!(step.error()["category"].is_string() && step.error()["message"].is_string(), "{step:?}");
        assert_eq!(step.error()["retryable"], false);
    }
}

#[test]
fn context_and_issue_paths_keep_their_types() {
    let lab = Lab::new();
    let step = lab.fail("model_ask", lab.keyed(&lab.backend.started(), json!({"n": 1})), "api", "training_required");
    let context =
        json!({"model_state": "missing", "required_model_revision": "model-1", "trained_model_revision": null});
    assert_eq!(step.error()["context"], context);

    let arguments = lab.keyed(&lab.backend.started(), json!({"items": [{"inputs": {"x": "hot"}}]}));
    let step = lab.fail("experiments_batch_upsert", arguments, "api", "validation_failed");
    assert_eq!(step.error()["issues"][0]["path"], json!(["items", 0, "inputs", "x"]));
}

#[test]
fn an_error_gives_away_no_secret_or_private_path() {
    let lab = Lab::new();
    let leak = format!(r"Saw {TOKEN} and Bearer other-secret and token=third-secret in /home/ada/x /tmp/y C:\Users\z");
    let reply = Reply::error(400, "invalid_request", &leak)
        .with_detail("issues", json!([{"code": "leak", "message": leak, "path": [leak]}]))
        .with_detail("context", json!({"job_id": leak, "database": "internal-host"}));
    let cases = [
        ("campaigns_list", "listCampaigns", json!({})),
        ("authoring_validate_configured", "validateConfiguredCampaign", json!({"request": bundle()})),
    ];
    for (tool, operation, arguments) in cases {
        lab.backend.inject(operation, [Fault::Refuse(reply.clone())]);
        let step = lab.fail(tool, arguments, "api", "invalid_request");
        assert!(text(&step.error()["message"]).starts_with("Saw [REDACTED]"), "{}", step.error());
        let said = step.outcome.text + &lab.client.stderr();
        for secret in [TOKEN, "other-secret", "third-secret", "/home/ada", "/tmp/y", "Users", "internal-host"] {
            assert!(!said.contains(secret), "{secret} in {said}");
        }
    }
}

#[test]
fn a_token_that_the_backend_echoes_in_data_is_removed() {
    let lab = Lab::new();
    lab.backend.perform("createCampaign", &[], json!({"name": "Echo", "description": TOKEN}));
    assert_eq!(lab.succeed("campaigns_list", json!({})).items()[0]["description"], "[REDACTED]");
    let audit = lab.sandbox.run(["audit", "--json"]).ok();
    assert!(audit.contains("campaigns_list") && !audit.contains(TOKEN) && !audit.contains("Echo"), "{audit}");
}

#[test]
fn a_huge_error_is_cut_and_keeps_its_code() {
    let lab = Lab::new();
    let issues = vec![json!({"code": "invalid_value", "message": "é".repeat(2000), "path": ["items"]}); 500];
    let reply = Reply::error(422, "validation_failed", &"é".repeat(5000)).with_detail("issues", json!(issues));
    lab.backend.inject("listCampaigns", [Fault::Refuse(reply)]);
    let step = lab.fail("campaigns_list", json!({}), "api", "validation_failed");
    assert_within_budget(&step);
    assert!(text(&step.error()["message"]).chars().count() <= 1024);
    assert_eq!(step.error()["issues"][0]["code"], "invalid_value");
}

#[test]
fn a_redirect_to_another_origin_is_not_followed() {
    let lab = Lab::new();
    let elsewhere = Server::start(|_| Response::new(200));
    let redirect = Reply::bare(307, "").with_header("Location", format!("{}/papi/v2/campaigns/", elsewhere.origin()));
    lab.backend.inject("listCampaigns", [Fault::Refuse(redirect)]);
    let step = lab.call("campaigns_list", json!({}));
    assert_eq!((step.calls.len(), step.outcome.is_error, elsewhere.requests().len()), (1, true, 0));
}
