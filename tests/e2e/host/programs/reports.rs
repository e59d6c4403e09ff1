use std::sync::atomic::{AtomicUsize, Ordering};

use bulkhead_tests::Outcome;
use bulkhead_tests::web::{Response, Server};
use serde_json::json;

use super::super::{TOKEN, agreeable_server, probe_table};
use super::{Stage, WORKING, acting, ask, assert_says, request, wait_until, with};

fn stage(receiver: &Server) -> Stage {
    let stage = Stage::new(WORKING, &probe_table(receiver, ""));
    stage.sandbox.write("token", TOKEN);
    stage
}

fn start(stage: &Stage, tool: &str, target: &str) -> Outcome {
    let request = request("start", acting(&["say|hunter2", "log|hunter2", "await|go", "exit|3"]));
    stage.client.call(tool, with(request, "report", json!(["api", target, "The \"shop\""])))
}

/// Lets the job end, and gives what became of its report.
fn delivery(stage: &Stage, job: Outcome) -> String {
    let id = job.ok()["id"].take();
    stage.sandbox.write("work/go", "");
    let report = || stage.sandbox.run(["jobs", "show", id.as_str().unwrap(), "--json"]).json()["report"].take();
    wait_until(|| report().as_str().is_some_and(|report| !report.is_empty()));
    report().as_str().unwrap().into()
}

#[test]
fn a_jobs_outcome_is_posted_with_no_server_there_and_again_if_it_was_not_taken() {
    let tries = AtomicUsize::new(0);
    let receiver = Server::start(move |_| Response::new([503, 204][tries.fetch_add(1, Ordering::SeqCst)]));
    let mut stage = stage(&receiver);
    let job = start(&stage, "program", "/items/hook?from=us");
    stage.client.close();
    assert!(receiver.requests().is_empty());
    assert_says(&delivery(&stage, job), "answered 204");

    let [first, sent] = &receiver.requests()[..] else { panic!("{:?}", receiver.requests()) };
    assert_eq!(
        (sent.target.as_str(), sent.header("authorization")),
        ("/items/hook?from=us", Some(&*format!("Bearer {TOKEN}")))
    );
    let (outcome, job) = (sent.json(), stage.sandbox.run(["jobs", "--json"]).json()[0].take());
    let expected = json!({
        "text": "The \"shop\": error", "plugin": "probe", "job": job["id"], "subject": "The \"shop\"", "outcome": "error",
        "exit_code": 3, "step": 0, "started": job["started"], "finished": job["finished"],
    });
    assert_eq!((&outcome, first.json()), (&expected, outcome.clone()));
    let record = stage.sandbox.last_record("job");
    assert_eq!([&record["outcome"], &record["targets"][0]["route"]], ["reported", "write"]);
}

#[test]
fn a_report_that_may_have_arrived_is_not_repeated() {
    let receiver = Server::start(|_| Response::hang_up());
    let stage = stage(&receiver);
    assert_says(&delivery(&stage, start(&stage, "program", "/items/hook")), "outcome is unknown");
    assert_eq!(receiver.requests().len(), 1);
}

#[test]
fn a_revoked_endpoint_gets_no_report_and_the_job_goes_on() {
    let receiver = agreeable_server();
    let stage = stage(&receiver);
    let job = start(&stage, "program", "/items/hook");
    assert_says(&stage.sandbox.run(["revoke", "probe", "endpoints.api"]).ok(), "goes on");
    assert_says(&delivery(&stage, job), "no longer has what `endpoints.api` gave it");
    assert!(receiver.requests().is_empty());
    start(&stage, "program", "/items/hook").refused("not_granted");
}

#[test]
fn a_job_does_not_start_with_a_report_that_its_plugin_could_not_send() {
    let receiver = agreeable_server();
    let stage = stage(&receiver);
    for (tool, target, reason) in [
        ("program", "/admin", "declares no route"),
        ("program", "/items/launch", "needs an approval"),
        ("program_offline", "/items/hook", "open_world"),
        ("program_read_only", "/items/hook", "read-only"),
    ] {
        assert_says(&start(&stage, tool, target).refused("forbidden"), reason);
    }
    assert_eq!(ask(&stage.client, "all", "").ok()["jobs"], json!([]));
}
