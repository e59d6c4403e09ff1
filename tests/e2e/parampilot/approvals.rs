//! The gates on ParamPilot's tools. That each of the 15 is denied before any write is asserted by `Lab::call`.

use std::process::Command;

use bulkhead_tests::parampilot::{Backend, Profile, bulkhead_command};
use bulkhead_tests::{Client, Lifecycle, Outcome};
use serde_json::{Value, json};

use super::catalog::{WORKFLOW, single_writes};
use super::lab::*;
use super::writes::arguments;

/// Has a call approved without making it, and returns what the person saw.
fn approve(lab: &Lab, tool: &str, arguments: &Value) -> String {
    lab.sandbox.approve(&reference(&lab.attempt(tool, arguments.clone())))
}

/// Another server of the same user.
fn second_server(lab: &Lab, backend: &Backend, profile: Profile, change: impl FnOnce(&mut Command)) -> Client {
    let mut command = bulkhead_command(&lab.sandbox, backend, profile);
    change(&mut command);
    Client::start(command, Lifecycle::Discover)
}

#[track_caller]
fn assert_denied(lab: &Lab, outcome: Outcome) {
    let result = outcome.error();
    assert_holds(&result["error"], &json!({"category": "policy", "retryable": false}));
    assert!(["policy_denied", "approval_invalid"].contains(&text(&result["error"]["code"])), "{result}");
    assert!(result["tool"].is_string());
    assert!(lab.backend.take_calls().iter().all(|call| call.method == "GET"));
}

#[test]
fn every_review_names_the_campaign_and_what_its_other_ids_stand_for() {
    let lab = Lab::new();
    for tool in single_writes().filter(|tool| tool.needs_approval) {
        let arguments = arguments(&lab, tool.name);
        let campaign = lab.backend.read("getCampaign", &[text(&arguments["campaign_id"])]);
        let shown = approve(&lab, tool.name, &arguments);
        let more = match tool.name {
            "experiment_delete" => "Experiment: ",
            "model_job_cancel" => "Job: ",
            "campaign_access_delete" => "User: ",
            "campaign_transfer_link_create" | "campaign_transfer_link_delete" => "From: ",
            _ => "",
        };
        let is_named = shown.contains(&format!("Campaign: {}", text(&campaign["name"]))) && shown.contains(more);
        assert!(is_named && !shown.contains("not found"), "{shown}");
    }
}

#[test]
fn a_review_sums_up_the_rows() {
    let lab = Lab::new();
    let row = |number: u32| {
        let outputs = json!({"y": (number < 400).then_some(f64::from(number) / 2.0)});
        json!({"labcode": format!("r{number}"), "inputs": {"x": number, "solvent": (["water", "oil"][number as usize % 2])}, "outputs": outputs})
    };
    let order = json!({"campaign_id": lab.backend.started(), "items": Vec::from_iter((0..500).map(row)), "n": 3, "workflow_key": lab.key()});
    let shown = approve(&lab, WORKFLOW, &order);
    for part in ["Campaign: ", "ask for 3 experiments", "Rows: 500, of which 400 have measurements", "r0, r1"] {
        assert!(shown.contains(part), "{part} is not in {shown}");
    }
    let shown =
        lab.sandbox.approve_with(&reference(&lab.attempt(WORKFLOW, merged(order, json!({"n": 4})))), &["--full"]);
    for part in ["0 to 499", r#""oil", "water""#, "0.0 to 199.5"] {
        assert!(shown.contains(part), "{part} is not in the review");
    }
}

#[test]
fn a_proof_does_not_outlast_a_renaming() {
    let lab = Lab::new();
    let train = arguments(&lab, "model_train");
    approve(&lab, "model_train", &train);
    lab.backend.perform("updateCampaignSettings", &[text(&train["campaign_id"])], json!({"name": "Another"}));
    assert_denied(&lab, lab.attempt("model_train", train));
}

#[test]
fn the_person_sees_the_target_and_the_arguments() {
    let lab = Lab::new();
    let arguments = arguments(&lab, "campaign_access_upsert");
    let shown = approve(&lab, "campaign_access_upsert", &arguments);
    for part in ["campaign_access_upsert", text(&arguments["campaign_id"]), "ada", "modify", &lab.backend.origin()] {
        assert!(shown.contains(part), "{part} is not in {shown}");
    }
}

#[test]
fn an_approval_passes_its_own_call_once() {
    let lab = Lab::new();
    let start = arguments(&lab, "campaign_start");
    approve(&lab, "campaign_start", &start);
    let changes = [
        json!({"campaign_id": lab.backend.configured()}),
        json!({"logical_key": lab.key()}),
        json!({"expected_revision": "\"campaign-v1\""}),
    ];
    for change in changes {
        assert_denied(&lab, lab.attempt("campaign_start", merged(start.clone(), change)));
    }
    assert_denied(&lab, lab.attempt("campaign_archive", start.clone()));

    lab.attempt("campaign_start", start.clone()).ok();
    assert_eq!(lab.backend.take_calls().iter().filter(|call| call.method == "POST").count(), 1);
    assert_denied(&lab, lab.attempt("campaign_start", start));
}

#[test]
fn an_expired_approval_passes_nothing() {
    let lab = Lab::new();
    let start = arguments(&lab, "campaign_start");
    lab.sandbox.approve_with(&reference(&lab.attempt("campaign_start", start.clone())), &["--ttl-seconds", "1"]);
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_denied(&lab, lab.attempt("campaign_start", start));
}

#[test]
fn an_approval_holds_for_one_origin_on_any_server() {
    // An approval binds the settings too, so all these servers have the default ones.
    let lab = Lab::unchecked(|_, _| {});
    let start = arguments(&lab, "campaign_start");
    approve(&lab, "campaign_start", &start);
    let call = |backend, change: fn(&mut Command)| {
        second_server(&lab, backend, Profile::Administration, change).call("campaign_start", start.clone())
    };

    let elsewhere = Backend::start();
    assert_denied(&lab, call(&elsewhere, |_| {}));
    assert_eq!(elsewhere.count("startCampaign"), 0);
    call(&lab.backend, |command| _ = command.env("PARAMPILOT_API_TOKEN", "someone-elses-token"))
        .refused("authentication_failed");
    call(&lab.backend, |_| {}).ok();
}

#[test]
fn training_can_be_approved_without_the_administration_tools() {
    let lab = Lab::new();
    let client = second_server(&lab, &lab.backend, Profile::Mutation, |_| {});
    let train = arguments(&lab, "model_train");
    lab.sandbox.approve(&reference(&client.call("model_train", train.clone())));
    assert_eq!(client.call("model_train", train).ok()["data"]["kind"], "train");
}
