//! What the audit log says of programs and jobs.

use serde_json::{Value, json};

use super::{Stage, WORKING, acting, request};

fn ended_job(stage: &Stage, count: usize) -> Value {
    stage.client.wait_until(|_| stage.sandbox.records(&["--event", "job"]).len() == count);
    stage.sandbox.last_record("job")
}

#[test]
fn a_run_is_named_by_its_shape_without_its_arguments() {
    let stage = Stage::new(WORKING, "");
    stage.run(acting(&["say|PAYLOAD", "exit|3"])).ok();
    let mut target = json!({"kind": "program", "slot": "child", "shape": "only", "change": true});
    assert_eq!(stage.sandbox.last_record("change")["targets"], json!([target]));
    target["status"] = 3.into();
    assert_eq!(stage.sandbox.last_record("call")["targets"], json!([target]));

    stage.client.call("program_read_only", request("run", acting(&["say|PAYLOAD"]))).refused("forbidden");
    let refused = json!([{"kind": "program", "slot": "child", "shape": "only", "outcome": "refused"}]);
    assert_eq!(stage.sandbox.last_record("refusal")["targets"], refused);
    assert!(!stage.sandbox.run(["audit"]).ok().contains("PAYLOAD"));
}

#[test]
fn a_jobs_end_is_recorded_though_its_server_is_gone() {
    let mut stage = Stage::new(WORKING, "");
    let start = |stage: &Stage, actions: &[&str]| {
        stage.client.call("program", request("start", acting(actions))).ok()["id"].take()
    };
    let id = start(&stage, &["await|go", "exit|4"]);
    let call = stage.sandbox.last_record("call");
    assert_eq!(call["targets"][0]["job"], id);
    std::mem::replace(&mut stage.client, stage.sandbox.serve(&[])).kill();
    stage.sandbox.write("work/go", "");
    let end = ended_job(&stage, 1);
    assert_eq!(
        [&end["outcome"], &end["targets"][0]["status"], &end["targets"][0]["job"]],
        [&json!("error"), &json!(4), &id]
    );
    assert_eq!([&end["call"], &end["user"]], [&call["call"], &call["user"]]);

    let id = start(&stage, &["await|never"]);
    stage.client.call("program", json!({"op": "stop", "id": id})).ok();
    assert_eq!(
        stage.sandbox.last_record("call")["targets"],
        json!([{"kind": "job", "job": id, "action": "stopped", "change": true}])
    );
    assert_eq!(ended_job(&stage, 2)["outcome"], "stopped");
}
