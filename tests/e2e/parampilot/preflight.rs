use std::process::Command;

use bulkhead_tests::parampilot::samples::bundle;
use bulkhead_tests::parampilot::{Backend, Fault, Profile, Reply, TOKEN, bulkhead_command};
use bulkhead_tests::{Client, Lifecycle, Run, Sandbox};
use serde_json::{Value, json};

use super::catalog::{self, WORKFLOW};
use super::lab::*;
use super::{workflows, writes};

const POLICY: &str = "PARAMPILOT_SCHEMA_COMPATIBILITY";

fn other_digest() -> Value {
    json!(format!("sha256:{}", "0".repeat(64)))
}

/// A backend that announces this, under a policy. What it announces need not fit the OpenAPI document.
fn list_under(policy: Option<&str>, field: &str, value: Value) -> (Step, String) {
    let lab = Lab::unchecked(|backend, command| {
        backend.announce(field, value);
        command.envs(policy.map(|policy| (POLICY, policy)));
    });
    let step = lab.call("campaigns_list", json!({}));
    lab.backend.excuse_violations();
    (step, lab.client.stderr())
}

#[track_caller]
fn assert_incompatible(step: &Step, words: &str) {
    assert_holds(step.error(), &json!({"category": "compatibility", "code": "incompatible_server"}));
    assert!(text(&step.error()["message"]).contains(words), "{}", step.error());
    assert!(step.operations().iter().all(|&operation| operation == "getAvailability"), "{step:?}");
}

fn check(prepare: impl FnOnce(&Backend, &mut Command)) -> Run {
    let (backend, sandbox) = (Backend::start(), Sandbox::new());
    let mut command = bulkhead_command(&sandbox, &backend, Profile::Administration);
    prepare(&backend, &mut command);
    let run = Run::of(command.arg("--check"));
    assert!(backend.count("getAvailability") > 0, "{run:?}");
    assert!(run.stdout.is_empty() && !run.stderr.contains(TOKEN), "{run:?}");
    backend.excuse_violations();
    run
}

#[test]
fn it_runs_once_before_the_first_request() {
    let lab = Lab::unchecked(|_, _| {});
    lab.client.tools();
    assert!(lab.backend.exchanges().is_empty());
    assert_eq!(lab.succeed("campaigns_list", json!({})).operations(), ["getAvailability", "listCampaigns"]);
    assert_eq!(lab.succeed("campaigns_list", json!({})).operations(), ["listCampaigns"]);
}

#[test]
fn what_one_backend_announced_does_not_vouch_for_another() {
    let lab = Lab::new();
    let other = Backend::start();
    other.announce("schema_digest", other_digest());
    let client = Client::start(bulkhead_command(&lab.sandbox, &other, Profile::Administration), Lifecycle::Discover);
    client.call("campaigns_list", json!({})).refused("incompatible_server");
    lab.succeed("campaigns_list", json!({}));
}

#[test]
fn only_the_major_version_matters() {
    assert!(!list_under(None, "api_version", json!("2.1.0")).0.outcome.is_error);
    for version in ["3.0.0", "20.0.0", "1.9"] {
        assert_incompatible(&list_under(Some("ignore"), "api_version", json!(version)).0, version);
    }
}

#[test]
fn another_schema_is_refused_reported_or_ignored() {
    let digest = other_digest();
    for policy in [None, Some("strict")] {
        assert_incompatible(&list_under(policy, "schema_digest", other_digest()).0, "schema_compatibility");
    }
    for (policy, warns) in [("warn", true), ("ignore", false)] {
        let (step, stderr) = list_under(Some(policy), "schema_digest", other_digest());
        assert_eq!((step.outcome.is_error, stderr.contains(text(&digest))), (false, warns), "{policy}: {stderr}");
    }
}

#[test]
fn a_failed_preflight_is_tried_again_by_the_next_call() {
    let refusal = Reply::error(401, "authentication_failed", "The token is not valid.");
    let lab = Lab::unchecked(|backend, _| backend.inject("getAvailability", [Fault::Refuse(refusal)]));
    assert_eq!(lab.fail("campaigns_list", json!({}), "api", "authentication_failed").operations(), ["getAvailability"]);
    lab.succeed("campaigns_list", json!({}));
}

#[test]
fn a_missing_capability_disables_only_the_tools_that_need_it() {
    let observing = ["model_job_observation_get", "model_job_observations_list", "model_job_wait", WORKFLOW];
    let training =
        ["model_train", "model_ask", "model_predict", "model_job_cancel", "model_jobs_list", "model_job_get"];
    let cases: [(&str, &[&str]); 6] = [
        ("campaigns.configured-create", &["campaign_create_configured"]),
        ("campaigns.effects", &["campaign_effects_replace"]),
        ("experiments.batch-upsert", &["experiments_batch_upsert", WORKFLOW]),
        ("experiments.effective", &["effective_experiments_query"]),
        ("jobs.observations", &observing),
        ("jobs.explicit-training", &[&training[..], &["model_job_result_get", "model_job_wait", WORKFLOW]].concat()),
    ];
    let mut tools: Vec<_> = cases.iter().flat_map(|(_, tools)| *tools).copied().chain(["campaign_get"]).collect();
    tools.sort_unstable();
    tools.dedup();
    for (capability, disabled) in cases {
        let lab = Lab::unchecked(|backend, command| {
            backend.withdraw(capability);
            command.args(["--grant", r#"parampilot.approval.waive=["*"]"#]);
        });
        let campaign = lab.backend.trained();
        let job = lab.backend.ids("listModelJobs", &campaign).remove(0);
        for &tool in &tools {
            let arguments = match tool {
                WORKFLOW => workflows::request(&lab, &lab.backend.started()),
                "effective_experiments_query" => json!({"campaign_id": campaign, "request": {}}),
                "campaign_get" | "model_jobs_list" | "model_job_observations_list" => json!({"campaign_id": campaign}),
                _ if catalog::tool(tool).profile == Profile::Read => {
                    json!({"campaign_id": campaign, "job_id": job})
                }
                _ => writes::arguments(&lab, tool),
            };
            let step = lab.call(tool, arguments);
            if disabled.contains(&tool) {
                assert_incompatible(&step, capability);
            } else {
                assert!(!step.outcome.is_error, "without {capability}: {}", step.result());
            }
        }
    }
}

#[test]
fn without_the_validation_route_configured_writes_still_work() {
    let lab = Lab::unchecked(|backend, _| backend.withdraw("campaigns.configured-validation")).checked();
    for tool in ["campaign_create_configured", "campaign_domain_replace", "campaign_strategy_replace"] {
        lab.succeed(tool, writes::arguments(&lab, tool));
    }
    let step = lab.call("authoring_validate_configured", json!({"request": bundle()}));
    assert_incompatible(&step, "campaigns.configured-validation");
    assert_eq!(lab.backend.count("validateConfiguredCampaign"), 0);
}

#[test]
fn check_runs_it_before_serving() {
    check(|_, _| {}).ok();
    check(|_, command| _ = command.env("PARAMPILOT_API_TOKEN", "revoked-token")).fails_with("The token is not valid.");
    check(|backend, _| backend.announce("api_version", json!("3.0.0"))).fails_with("3.0.0");
    check(|backend, _| backend.announce("schema_digest", other_digest())).fails_with("schema_compatibility");
    check(|backend, _| backend.inject("getAvailability", vec![Fault::HangUp; 3])).fails_with("parampilot");

    let degraded = check(|backend, _| backend.withdraw("campaigns.effects"));
    assert!(degraded.stderr.contains("campaigns.effects"), "{degraded:?}");
    degraded.ok();
}
