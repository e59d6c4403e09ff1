use bulkhead_tests::parampilot::Pace;
use bulkhead_tests::parampilot::samples::rows;
use serde_json::{Value, json};

use crate::parampilot::lab::*;

/// Submits a job, and returns the arguments that name it.
fn submit(lab: &Lab, tool: &str, campaign: &str, body: Value) -> Value {
    let step = lab.succeed(tool, lab.keyed(campaign, body.clone()));
    assert_eq!(step.only_call().body, body, "it neither trains nor waits");
    let fields = ["campaign_id", "created_at", "job_id", "kind", "result_available", "status", "updated_at"];
    assert_eq!(keys(step.data()), fields);
    assert_holds(step.data(), &json!({"kind": tool.strip_prefix("model_"), "status": "queued"}));
    assert_eq!(step.meta()["job_id"], step.data()["job_id"]);
    json!({"campaign_id": campaign, "job_id": step.data()["job_id"]})
}

fn briskly(job: &Value) -> Value {
    merged(job.clone(), json!({"poll_interval_seconds": 0.01}))
}

pub fn a_model_is_trained_asked_and_used_to_predict(lab: &Lab) {
    let campaign = &lab.backend.started();
    let training = submit(lab, "model_train", campaign, json!({}));
    let ids = [campaign, text(&training["job_id"])];
    let job = lab.succeed("model_job_get", training.clone());
    lab.assert_relayed(&job, &lab.backend.read("getModelJob", &ids));
    lab.fail("model_job_result_get", training.clone(), "api", "job_not_complete");
    lab.fail("model_ask", lab.keyed(campaign, json!({"n": 1})), "api", "model_busy");
    let observed = lab.succeed("model_job_observation_get", training.clone());
    assert_holds(observed.data(), &json!({"status": "running", "progress": {"stage": "fitting_model"}}));
    let trained = lab.succeed("model_job_wait", briskly(&training));
    assert_eq!(trained.operations(), ["getModelJobObservation", "getModelJobResult"]);
    assert_eq!(trained.data(), &lab.backend.read("getModelJobResult", &ids));
    for step in [job, observed, trained] {
        assert_eq!(step.meta()["job_id"], training["job_id"]);
    }

    let ask = submit(lab, "model_ask", campaign, json!({"n": 2}));
    let asked = lab.succeed("model_job_wait", briskly(&ask));
    assert_eq!(asked.operations(), ["getModelJobObservation", "getModelJobObservation", "getModelJobResult"]);
    let experiments = lab.backend.ids("listExperiments", campaign);
    assert_eq!(asked.data(), &json!({"kind": "ask", "created_experiment_ids": [experiments[4], experiments[3]]}));

    let prediction = submit(lab, "model_predict", campaign, json!({"rows": [{"x": 1.25}, {"x": null}]}));
    let expected = json!([{"y": {"mean": 2.5, "std": 0.25}}, {"y": {"mean": null, "std": 0.25}}]);
    for (tool, arguments) in [("model_job_wait", briskly(&prediction)), ("model_job_result_get", prediction)] {
        assert_eq!(lab.succeed(tool, arguments).data(), &json!({"kind": "predict", "predictions": expected}));
    }

    let asks = lab.succeed("model_jobs_list", json!({"campaign_id": campaign, "kind": "ask", "status": "done"}));
    assert_holds(asks.data(), &json!({"items": [{"id": ask["job_id"]}]}));
    assert_eq!(asks.only_call().parameter("status"), Some("done"));
    let observations = lab.succeed("model_job_observations_list", json!({"campaign_id": campaign}));
    lab.assert_relayed(&observations, &lab.backend.read("listModelJobObservations", &[campaign]));
    assert_eq!(observations.items().len(), 3, "those of the whole campaign");
}

pub fn ask_and_predict_never_train(lab: &Lab) {
    let stale = lab.backend.trained();
    lab.backend.perform("batchUpsertExperiments", &[&stale], json!({"items": rows(3..4)}));
    for (campaign, state) in [(lab.backend.started(), "missing"), (stale, "stale")] {
        for (tool, more) in [("model_ask", json!({"n": 1})), ("model_predict", json!({"rows": [{"x": 1}]}))] {
            let step = lab.fail(tool, lab.keyed(&campaign, more), "api", "training_required");
            assert_eq!(step.error()["context"]["model_state"], state);
            assert_ne!(step.only_call().operation, "createTrainingJob");
        }
    }
}

pub fn a_wait_reports_how_a_job_ended_and_never_cancels_it(lab: &Lab) {
    let campaign = &lab.backend.trained();
    lab.backend.set_pace(Pace::Fail("ask"));
    let failing = submit(lab, "model_ask", campaign, json!({"n": 1}));
    let failed = lab.fail("model_job_wait", briskly(&failing), "job", "job_failed");
    assert_holds(&failed.error()["context"], &merged(failing, json!({"last_observation": {"status": "failed"}})));

    lab.backend.set_pace(Pace::Hold("ask"));
    let held = submit(lab, "model_ask", campaign, json!({"n": 1}));
    let once = merged(held.clone(), json!({"timeout_seconds": 3, "poll_interval_seconds": 30}));
    let late = lab.fail("model_job_wait", once, "job", "job_wait_timeout");
    assert_holds(&late.error()["context"], &merged(held.clone(), json!({"last_observation": {"status": "running"}})));
    assert_eq!(late.operations(), ["getModelJobObservation"]);

    let canceled = lab.succeed("model_job_cancel", lab.keyed(campaign, held.clone()));
    assert_eq!(canceled.only_call().body, json!({}));
    assert_holds(canceled.data(), &merged(held.clone(), json!({"status": "canceled"})));
    lab.fail("model_job_wait", held, "job", "job_canceled");
    lab.backend.set_pace(Pace::Finish);
}
