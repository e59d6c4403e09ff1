use bulkhead_tests::parampilot::{Fault, Pace, Reply};
use serde_json::{Value, json};

use super::lab::*;

const OBSERVE: &str = "getModelJobObservation";

/// The arguments of a wait for a training job that keeps running.
fn endless(lab: &Lab) -> Value {
    lab.backend.set_pace(Pace::Hold("train"));
    let campaign = lab.backend.started();
    let job = lab.backend.submit("createTrainingJob", &campaign, json!({}));
    json!({"campaign_id": campaign, "job_id": job, "timeout_seconds": 30, "poll_interval_seconds": 0.2})
}

/// The jobs finish only after the other calls have. Had those been blocked, the waits would have timed out.
#[test]
fn thirty_second_waits_block_no_other_call() {
    let lab = Lab::new();
    let waits = [endless(&lab), endless(&lab), endless(&lab)];
    let pending = waits.clone().map(|arguments| lab.client.begin("model_job_wait", arguments));
    let is_polled =
        |wait: &Value| lab.backend.exchanges().iter().any(|seen| seen.call.target.contains(text(&wait["job_id"])));
    lab.client.wait_until(|_| waits.iter().all(is_polled));
    lab.attempt("campaigns_list", json!({})).ok();
    lab.attempt("campaign_create", json!({"logical_key": lab.key(), "request": {"name": "Meanwhile"}})).ok();
    lab.backend.set_pace(Pace::Finish);
    for wait in pending {
        assert_eq!(wait.wait().ok()["data"]["kind"], "train");
    }
}

#[test]
fn a_cancelled_wait_leaves_the_job_running() {
    let lab = Lab::new();
    let arguments = endless(&lab);
    let pending = lab.client.begin("model_job_wait", arguments.clone());
    lab.client.wait_until(|_| lab.backend.count(OBSERVE) > 0);
    pending.cancel();
    lab.client.wait_until(|_| lab.sandbox.run(["audit", "--json"]).ok().contains("cancelled"));
    lab.backend.set_pace(Pace::Finish);
    lab.succeed("model_job_wait", arguments);
    assert_eq!(lab.backend.count("cancelModelJob"), 0);
}

#[test]
fn the_timeout_also_bounds_a_request_and_its_retries() {
    let slow_down = Reply::bare(429, "").with_header("Retry-After", "30");
    for fault in [Fault::Stall, Fault::Refuse(slow_down)] {
        let lab = Lab::new();
        let arguments = merged(endless(&lab), json!({"timeout_seconds": 1}));
        // A wait that sat this out would find the job done.
        lab.backend.set_pace(Pace::Finish);
        lab.backend.finish(text(&arguments["campaign_id"]), text(&arguments["job_id"]));
        lab.backend.inject(OBSERVE, [fault]);
        let step = lab.call("model_job_wait", arguments);
        assert_holds(step.error(), &json!({"category": "job", "context": {"last_observation": null}}));
        assert!(step.calls.len() <= 1, "{:?}", step.operations());
    }
}

#[test]
fn a_wait_polls_no_sooner_than_the_backend_asks() {
    let lab = Lab::new();
    let arguments = merged(endless(&lab), json!({"timeout_seconds": 2, "poll_interval_seconds": 0.01}));
    lab.backend.inject(OBSERVE, [Fault::Alter(|reply| reply.headers.push(("Retry-After", "20".into())))]);
    assert!(lab.fail("model_job_wait", arguments, "job", "job_wait_timeout").calls.len() <= 1);
}

#[test]
fn a_wait_that_cannot_poll_says_why() {
    let lab = Lab::new();
    let arguments = endless(&lab);
    let cases =
        [(401, "authentication_failed", "job_authentication_lost"), (403, "permission_denied", "job_polling_failed")];
    for (status, cause, code) in cases {
        lab.backend.inject(OBSERVE, [Fault::Alter(|_| {}), Fault::Refuse(Reply::error(status, cause, "No."))]);
        let step = lab.fail("model_job_wait", arguments.clone(), "job", code);
        let context = json!({
            "job_id": arguments["job_id"], "last_observation": {"status": "running"},
            "cause": {"code": cause, "status": status},
        });
        assert_holds(&step.error()["context"], &context);
    }
}

#[test]
fn a_failed_job_says_why() {
    let lab = Lab::new();
    let arguments = endless(&lab);
    lab.backend.set_pace(Pace::Fail("train"));
    let step = lab.fail("model_job_wait", arguments, "job", "job_failed");
    assert!(step.outcome.text.contains("The fit did not converge."), "{}", step.error());
}
