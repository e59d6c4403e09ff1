use bulkhead_tests::parampilot::samples::rows;
use bulkhead_tests::parampilot::{Fault, Pace, Reply};
use serde_json::{Value, json};

use super::catalog::{RESUME, WORKFLOW};
use super::lab::*;
use super::results::assert_within_budget;

const WRITES: [&str; 3] = ["batchUpsertExperiments", "createTrainingJob", "createAskJob"];

/// A workflow's arguments: two rows, and two suggestions.
pub fn request(lab: &Lab, campaign: &str) -> Value {
    json!({
        "campaign_id": campaign, "items": rows(3..5), "n": 2, "workflow_key": lab.key(), "poll_interval_seconds": 0.01,
    })
}

/// The operations that were sent with a key.
pub fn writes(step: &Step) -> Vec<&str> {
    step.calls.iter().filter(|call| call.header("idempotency-key").is_some()).map(|call| call.operation).collect()
}

pub fn locked() -> Fault {
    Fault::Refuse(Reply::error(423, "model_busy", "The model is in use."))
}

fn stop(lab: &Lab, tool: &str, arguments: Value) -> Value {
    lab.fail(tool, arguments, "workflow", "workflow_stage_failed").error()["context"].clone()
}

/// Runs a workflow on a new campaign until these faults stop it. Returns the arguments to resume it, and the context.
pub fn stopped_by(lab: &Lab, operation: &str, faults: impl IntoIterator<Item = Fault>) -> (Value, Value) {
    let arguments = request(lab, &lab.backend.started());
    lab.backend.inject(operation, faults);
    let context = stop(lab, WORKFLOW, arguments.clone());
    (merged(arguments, json!({"checkpoint": context["checkpoint"]})), context)
}

#[test]
fn every_stage_can_fail_with_its_cause_and_be_resumed() {
    let lab = Lab::new();
    let cases = [
        // What fails, how many requests of it pass first, the phase, the stage, and the writes that remain.
        ("batchUpsertExperiments", 0, "upload", "initialized", 3),
        ("createTrainingJob", 0, "training", "experiments_upserted", 2),
        ("getModelJobResult", 0, "training", "training_submitted", 1),
        ("createAskJob", 0, "ask", "training_completed", 1),
        ("getModelJobResult", 1, "ask", "ask_submitted", 0),
        ("listExperiments", 0, "suggestions", "ask_completed", 0),
    ];
    for (operation, passing, phase, stage, remaining) in cases {
        let faults = vec![Fault::Alter(|_| {}); passing].into_iter().chain([locked()]);
        let (arguments, context) = stopped_by(&lab, operation, faults);
        assert_holds(&context, &json!({"failed_phase": phase, "checkpoint": {"stage": stage}}));
        assert!(context["cause"].to_string().contains("model_busy"), "{context}");
        assert_eq!(keys(&context["checkpoint"]).len(), 12);

        let resumed = lab.succeed(RESUME, arguments.clone());
        assert_eq!(writes(&resumed), WRITES[3 - remaining..], "{stage}");
        assert_eq!(resumed.was_approved, remaining >= 2, "only a resume that may train needs approval: {stage}");
        let campaign = text(&arguments["campaign_id"]);
        let experiments = lab.backend.ids("listExperiments", campaign);
        assert_eq!(resumed.data()["suggested_experiment_ids"], json!([experiments[6], experiments[5]]));
        assert_eq!(lab.backend.ids("listModelJobs", campaign).len(), 2);
    }
}

#[test]
fn a_long_training_needs_one_approval_and_a_timeout_is_told_from_a_failure() {
    let lab = Lab::new();
    let (arguments, _) = stopped_by(&lab, "getModelJobObservation", [locked()]);
    lab.backend.set_pace(Pace::Hold("train"));
    let impatient = merged(arguments.clone(), json!({"timeout_seconds": 0.2}));
    let late = lab.fail(RESUME, impatient, "workflow", "workflow_stage_failed");
    assert_holds(&late.error()["context"], &json!({"cause": {"code": "job_wait_timeout"}, "failed_phase": "training"}));
    assert_eq!(late.error()["context"]["checkpoint"], arguments["checkpoint"]);
    assert!(!late.was_approved && writes(&late).is_empty());

    lab.backend.set_pace(Pace::Fail("train"));
    assert_eq!(stop(&lab, RESUME, arguments)["cause"]["code"], "job_failed");
    assert_eq!((lab.backend.count("createAskJob"), lab.backend.count("cancelModelJob")), (0, 0));
}

/// Training takes two polls, and so one interval. A second interval fits only if Ask gets a timeout of its own.
#[test]
fn the_two_waits_share_one_timeout() {
    let lab = Lab::new();
    lab.backend.set_pace(Pace::Hold("ask"));
    let timing = json!({"timeout_seconds": 3, "poll_interval_seconds": 1.6});
    let context = stop(&lab, WORKFLOW, merged(request(&lab, &lab.backend.started()), timing));
    assert_eq!(context["cause"]["code"], "job_wait_timeout");
    assert!(lab.backend.count("getModelJobObservation") <= 3);
}

#[test]
fn a_stage_whose_replies_were_lost_happens_once() {
    let lab = Lab::new();
    for operation in WRITES {
        let (arguments, _) = stopped_by(&lab, operation, vec![Fault::LoseReply; 3]);
        lab.succeed(RESUME, arguments.clone());
        let count = |listing| lab.backend.ids(listing, text(&arguments["campaign_id"])).len();
        assert_eq!((count("listExperiments"), count("listModelJobs")), (7, 2), "{operation}");
    }
}

#[test]
fn the_checkpoint_matches_upstreams_known_values() {
    let lab = Lab::new();
    let arguments = json!({
        "campaign_id": "00000000-0000-0000-0000-000000000001", "workflow_key": "workflow-0001", "n": 2,
        "items": [{"labcode": "ü", "inputs": {"x": 0.5, "z": null}, "outputs": null}],
    });
    let expected = json!({
        "request_fingerprint": "01337d398d65ae9bb5731b5cea654b92c50f62c75f63a554ef2ec0e6f3aa802b",
        "idempotency_keys": {"ask": "ppw1.ask.94502ce56d0a57f85e0c4b8cddfd64cf9ef7ff771d7b8d04d014b775c610ad88"},
    });
    assert_holds(&stop(&lab, WORKFLOW, arguments)["checkpoint"], &expected);
}

#[test]
fn a_checkpoint_fits_only_its_own_request() {
    let lab = Lab::new();
    let (arguments, _) = stopped_by(&lab, "createTrainingJob", [locked()]);
    let changes = [
        json!({"campaign_id": lab.backend.started()}),
        json!({"items": rows(4..6)}),
        json!({"n": 1}),
        json!({"workflow_key": lab.key()}),
    ];
    for change in changes {
        let step = lab.fail(RESUME, merged(arguments.clone(), change), "workflow", "workflow_resume_mismatch");
        assert!(step.calls.is_empty() && !step.was_approved);
    }
    for change in [json!({"stage": "ask_submitted"}), json!({"training_job_id": UNKNOWN})] {
        let mut arguments = arguments.clone();
        arguments["checkpoint"] = merged(arguments["checkpoint"].take(), change);
        assert!(lab.fail(RESUME, arguments, "input", "invalid_checkpoint").calls.is_empty());
    }
}

#[test]
fn a_checkpoint_that_claims_too_much_is_not_believed() {
    let lab = Lab::new();
    let (mut arguments, _) = stopped_by(&lab, "getModelJobObservation", [locked()]);
    let result = json!({
        "kind": "train", "model_revision": "made-up", "artifact_ready": true, "grid_predictions_ready": true,
        "shap_results_ready": true,
    });
    let claim = json!({"stage": "training_completed", "training_result": result});
    arguments["checkpoint"] = merged(arguments["checkpoint"].take(), claim);
    lab.backend.set_pace(Pace::Fail("train"));
    let step = lab.call(RESUME, arguments);
    assert!(step.outcome.is_error && writes(&step).is_empty(), "{step:?}");

    lab.backend.set_pace(Pace::Finish);
    let (mut arguments, _) = stopped_by(&lab, "listExperiments", [locked()]);
    let measured = json!(lab.backend.ids("listExperiments", text(&arguments["campaign_id"]))[..2]);
    arguments["checkpoint"]["ask_result"]["created_experiment_ids"] = measured.clone();
    let step = lab.call(RESUME, arguments);
    assert_ne!(step.data()["suggested_experiment_ids"], measured);
    assert!(writes(&step).is_empty());
}

#[test]
fn suggestions_that_are_not_all_there_fail_the_last_phase() {
    let lab = Lab::new();
    let drop_one = Fault::Alter(|reply| reply.edit(|page| _ = page["items"].as_array_mut().unwrap().pop()));
    let (_, context) = stopped_by(&lab, "listExperiments", [drop_one]);
    assert_holds(&context, &json!({"failed_phase": "suggestions", "checkpoint": {"stage": "ask_completed"}}));
}

#[test]
fn the_largest_workflow_fits_a_proxy_and_the_budget() {
    let lab = Lab::new();
    let arguments = merged(request(&lab, &lab.backend.started()), json!({"items": rows(0..500), "n": 500}));
    let step = lab.succeed(WORKFLOW, arguments);
    assert_within_budget(&step);
    let asked = &step.meta()["checkpoint"]["ask_result"]["created_experiment_ids"];
    assert_eq!((&step.data()["suggested_experiment_ids"], asked.as_array().unwrap().len()), (asked, 500));
}
