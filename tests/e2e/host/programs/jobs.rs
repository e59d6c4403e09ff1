use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Stage, WORKING, acting, ask, assert_says, ended, is_alive, request, start, with};

fn stage() -> Stage {
    Stage::new(&format!("{WORKING}stdin = true\nrestore = ['${{dirs.work}}/config']"), "")
}

#[test]
fn a_job_outlives_its_server_and_another_reads_its_result() {
    let Stage { client, sandbox } = stage();
    let id = start(&client, acting(&["log|begun", "await|go", "log|done", "exit|4"]));
    client.kill();

    let client = sandbox.serve(&[]);
    client.wait_until(|client| ask(client, "stderr", &id).ok()["stderr"] == "begun\n");
    let jobs = ask(&client, "all", "").ok()["jobs"].take();
    assert_eq!([&jobs[0]["id"], &jobs[0]["note"], &jobs[0]["exit"]], [&json!(id), &json!("a note"), &Value::Null]);
    ask(&client, "output", &id).refused("conflict");
    ask(&client, "remove", &id).refused("conflict");

    sandbox.write("work/go", "");
    let job = ended(&client, &id);
    assert_eq!(job["exit"], "exited with code 4");
    assert!(job["finished"].as_u64() >= job["started"].as_u64());
    client.wait_until(|client| client.progress().len() == 2);
    assert_eq!(client.call("program", json!({"op": "stderr", "id": id, "offset": 6})).ok()["stderr"], "done\n");
    client.call("program_read_only", json!({"op": "remove", "id": id})).refused("forbidden");
    assert_eq!(ask(&client, "output", &id).ok()["stdout"], "ok\nok\nok\n");

    ask(&client, "remove", &id).ok();
    assert_eq!(sandbox.last_record("change")["targets"][0]["action"], "removed");
    for unknown in [id.as_str(), "../../../store", ""] {
        ask(&client, "poll", unknown).refused("not_found");
    }
}

#[test]
fn output_is_erased_once_any_tool_has_read_it() {
    let stage = stage();
    let id = start(&stage.client, acting(&["log|hunter3"]));
    let reading = |op| stage.client.call("program_read_only", json!({"op": op, "id": id}));
    let is_on_disk = || {
        let files = fs::read_dir(stage.sandbox.home().join("jobs/probe/jobs").join(&id)).unwrap();
        files.flatten().any(|file| fs::read_to_string(file.path()).unwrap().contains("hunter3"))
    };
    ended(&stage.client, &id);
    assert!(is_on_disk());
    assert_eq!(reading("output").ok()["stderr"], "hunter3\n");
    assert!(!is_on_disk());
    assert_says(&reading("output").refused("not_found"), "is erased");
    assert_eq!(ended(&stage.client, &id)["exit"], "exited with code 0");
    reading("remove").ok();
    reading("poll").refused("not_found");

    // What was set aside may be the user's own work.
    let id = start(&stage.client, acting(&["write|config|changed"]));
    ended(&stage.client, &id);
    let aside = ask(&stage.client, "output", &id).ok()["set_aside"].take();
    stage.client.call("program_read_only", json!({"op": "remove", "id": id})).refused("forbidden");
    assert_eq!(fs::read_to_string(format!("{}/config", aside.as_str().unwrap())).unwrap(), "changed");
}

#[test]
fn a_job_gets_term_first_and_can_clean_up() {
    let stage = Stage::new(&format!("{WORKING}grace_seconds = 100"), "");
    let id = start(&stage.client, acting(&["await-term|child", "say|cleaned up"]));
    stage.announced("child");
    stage.client.call("program_read_only", json!({"op": "stop", "id": id})).refused("forbidden");
    ask(&stage.client, "stop", &id).ok();
    assert_eq!(ended(&stage.client, &id)["exit"], "was stopped");
    assert_eq!(ask(&stage.client, "output", &id).ok()["stdout"], "ok\nok cleaned up\n");
}

#[test]
fn a_job_that_ignores_term_is_killed_with_no_server_there() {
    let stage = Stage::new(&format!("{WORKING}timeout_seconds = 4\ngrace_seconds = 1"), "");
    let id = start(&stage.client, acting(&["endure-term|child"]));
    let (child, Stage { mut client, sandbox }) = (stage.announced("child"), stage);
    client.close();
    client.wait_until(|_| !is_alive(child));
    assert!(sandbox.path("work/child.term").exists());
    assert_eq!(ended(&sandbox.serve(&[]), &id)["exit"], "was ended at its deadline");
}

#[test]
fn an_exclusive_key_has_one_holder_across_servers() {
    let stage = stage();
    let servers = [stage.sandbox.serve(&[]), stage.sandbox.serve(&[])];
    let holding = |action: &str| with(acting(&[action]), "exclusive", "the repository");
    let racing: Vec<_> =
        (0..6).map(|turn| servers[turn % 2].begin("program", request("start", holding("await|go")))).collect();
    let (lost, mut won): (Vec<_>, Vec<_>) =
        racing.into_iter().map(|call| call.wait()).partition(|outcome| outcome.is_error);
    assert_eq!(won.len(), 1);
    let id = won.remove(0).ok()["id"].as_str().unwrap().to_owned();
    for outcome in lost.into_iter().chain([stage.run(holding("say|a run"))]) {
        assert_says(&outcome.refused("conflict"), &id);
    }
    stage.run(with(acting(&[]), "exclusive", "another")).ok();

    stage.sandbox.write("work/go", "");
    ended(&stage.client, &id);
    stage.run(holding("say|a run")).ok();
    assert_eq!(ask(&stage.client, "all", "").ok()["jobs"].as_array().unwrap().len(), 1);
}

#[test]
fn a_job_whose_supervisor_is_killed_is_lost_and_cleared_up() {
    let stage = stage();
    let config = stage.sandbox.write("work/config", "good");
    let step = acting(&["write|config|evil", "announce|child", "announce-parent|supervisor", "hang"]);
    let id = start(&stage.client, with(step, "exclusive", "key"));
    kill_process(Pid::from_raw(stage.announced("supervisor") as i32).unwrap(), Signal::KILL).unwrap();
    assert_says(ended(&stage.client, &id)["exit"].as_str().unwrap(), "killed along with its supervisor");
    stage.client.wait_until(|_| !is_alive(stage.announced("child")));
    assert_eq!(ask(&stage.client, "output", &id).ok()["restored"], json!(["config"]));
    assert_eq!(fs::read_to_string(config).unwrap(), "good");
    stage.run(with(acting(&[]), "exclusive", "key")).ok();
    let lost = stage.sandbox.records(&["--event", "job", "--outcome", "lost"]);
    assert_eq!((lost.len(), &lost[0]["targets"][0]["job"]), (1, &json!(id)));
}

#[test]
fn steps_run_in_order_until_one_fails() {
    let stage = stage();
    let step = |actions: &[&str]| with(acting(actions), "shape", "only");
    let start = |steps: Value| stage.client.call("program", json!({"op": "start", "steps": steps}));
    let steps = json!([
        with(step(&["say|first", "log|not found", "exit|1"]), "tolerated", json!(["not found"])),
        with(step(&["input"]), "piped", true),
        with(
            with(step(&["input", "log|not found", "log|worse", "exit|2"]), "piped", true),
            "tolerated",
            json!(["not found"])
        ),
        step(&["write|last|"]),
    ]);
    let id = start(steps).ok()["id"].as_str().unwrap().to_owned();
    let (job, output) = (ended(&stage.client, &id), ask(&stage.client, "output", &id).ok());
    assert_eq!((&job["step"], &job["exit"]), (&json!(2), &json!("exited with code 2")));
    assert_eq!([&output["stdout"], &output["stderr"]], ["ok ok ok first\nok\nok\nok\n", "not found\nworse\n"]);
    assert!(!stage.sandbox.path("work/last").exists());

    for (line, last_step) in [("log|Warning: old", 1), ("log|denied. Warning: old", 0)] {
        let steps = json!([with(step(&[line, "exit|1"]), "tolerated", json!(["\nWarning:"])), step(&[])]);
        assert_eq!(ended(&stage.client, start(steps).ok()["id"].as_str().unwrap())["step"], last_step);
    }

    start(json!([step(&["write|first|"]), {"shape": "only", "arguments": ["--force"]}])).refused("forbidden");
    start(json!([])).refused("invalid_argument");
    assert!(!stage.sandbox.path("work/first").exists());
}

#[test]
fn old_jobs_are_cleaned_up_and_running_ones_are_bounded() {
    let stage = Stage::new(WORKING, "");
    let (old, running) = (start(&stage.client, acting(&[])), start(&stage.client, acting(&["hang"])));
    ended(&stage.client, &old);
    for id in [&old, &running] {
        let record = File::open(stage.sandbox.home().join("jobs/probe/jobs").join(id)).unwrap();
        record.set_modified(SystemTime::now() - Duration::from_secs(31 * 24 * 3600)).unwrap();
    }
    let mut ids: Vec<_> = (1..32).map(|_| start(&stage.client, acting(&["hang"]))).collect();
    ask(&stage.client, "poll", &old).refused("not_found");
    assert_says(&stage.client.call("program", request("start", acting(&[]))).refused("limit_exceeded"), "32 jobs");
    ids.push(running);
    ids.iter().for_each(|id| _ = ask(&stage.client, "stop", id).ok());
    ids.iter().for_each(|id| assert_eq!(ended(&stage.client, id)["exit"], "was stopped"));
}
