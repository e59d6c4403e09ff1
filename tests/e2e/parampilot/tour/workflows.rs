use bulkhead_tests::parampilot::{Fault, Reply};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::parampilot::catalog::{RESUME, WORKFLOW};
use crate::parampilot::lab::*;
use crate::parampilot::workflows::{request, writes};

pub fn the_workflow_uploads_trains_and_asks(lab: &Lab) {
    let campaign = &lab.backend.started();
    let items = json!([
        {"labcode": "ü😀", "inputs": {"x": 0.5, "z": null, "tiny": 1e-7, "huge": 1e22, "whole": 2.0}, "outputs": null},
        {"outputs": {"y": 3}, "performed_at": "2026-02-03T04:05:06Z"},
    ]);
    let arguments = merged(request(lab, campaign), json!({"items": items}));
    let step = lab.succeed(WORKFLOW, arguments.clone());
    let wait = ["getModelJobObservation", "getModelJobObservation", "getModelJobResult"];
    let stages = [&["batchUpsertExperiments", "createTrainingJob"][..], &wait, &["createAskJob"], &wait];
    assert_eq!(step.operations(), [stages.concat(), vec!["listExperiments"]].concat());

    let hash = hex::encode(Sha256::digest(text(&arguments["workflow_key"])));
    let subkey = |name: &str| format!("ppw1.{name}.{hash}");
    let sent: Vec<_> = step.calls.iter().filter_map(|call| call.header("idempotency-key")).collect();
    assert_eq!(sent, ["experiments", "training", "ask"].map(subkey));

    let (experiments, jobs) =
        (lab.backend.ids("listExperiments", campaign), lab.backend.ids("listModelJobs", campaign));
    assert_eq!(step.data(), &json!({"suggested_experiment_ids": [experiments[6], experiments[5]]}), "in Ask's order");
    let names = ["experiments", "training", "ask", "training_cancel", "ask_cancel"];
    let checkpoint = json!({
        "version": 1, "storage": "caller_held", "stage": "completed", "campaign_id": campaign,
        "experiment_count": 2, "requested_suggestions": 2,
        "request_fingerprint": text(&step.meta()["checkpoint"]["request_fingerprint"]),
        "idempotency_keys": serde_json::Value::from_iter(names.map(|name| (name, subkey(name)))),
        "training_job_id": jobs[0], "training_result": lab.backend.read("getModelJobResult", &[campaign, &jobs[0]]),
        "ask_job_id": jobs[1], "ask_result": lab.backend.read("getModelJobResult", &[campaign, &jobs[1]]),
    });
    assert_eq!(step.meta()["checkpoint"], checkpoint);
}

pub fn a_resumed_workflow_repeats_no_finished_stage(lab: &Lab) {
    let arguments = request(lab, &lab.backend.started());
    lab.backend.inject("createAskJob", [Fault::Refuse(Reply::error(423, "model_busy", "The model is in use."))]);
    let stopped = lab.fail(WORKFLOW, arguments.clone(), "workflow", "workflow_stage_failed");
    let context = &stopped.error()["context"];
    let expected = json!({"stage": "training_completed", "ask_job_id": null, "ask_result": null});
    assert_holds(context, &json!({"failed_phase": "ask", "checkpoint": expected}));

    let arguments = merged(arguments, json!({"checkpoint": context["checkpoint"]}));
    let changed = lab.fail(RESUME, merged(arguments.clone(), json!({"n": 3})), "workflow", "workflow_resume_mismatch");
    assert_eq!((changed.calls.len(), &changed.error()["context"]["failed_phase"]), (0, &json!("validation")));
    let resumed = lab.succeed(RESUME, arguments);
    assert_eq!(writes(&resumed), ["createAskJob"]);
    assert_eq!(resumed.meta()["checkpoint"]["stage"], "completed");
}
