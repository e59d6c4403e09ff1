//! A run outlives its caller, keeps other mutations out, and is accounted for if it is killed.

use std::fs;

use bulkhead_tests::{Client, Pending};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::script::{EDITED, edit, finish, propose, set_r1};
use super::workbench::*;

const REQUEST: &str = "Make R1 22k";

on_both! {
    fn a_cancelled_run_commits_and_the_same_call_gets_its_result(cli) {
        let bench = Workbench::initialised(&cli);
        let (client, pending) = halfway(&bench);
        pending.cancel();
        client.kill();
        bench.model.release();

        // No call is needed for the commit to come back.
        let client = bench.serve();
        client.wait_until(|_| fs::read_to_string(bench.repo.join(SCHEMATIC)).is_ok_and(|sheet| sheet.contains("22k")));
        client.wait_until(|client| last_run(client)["result"]["data"]["status"] == "committed");
        assert_eq!(last_run(&client)["request"], REQUEST);
        assert_says(summary(&client.call("copperhead_check", json!({})).ok()), &[REQUEST, "committed: R1 is 22k."]);
        assert_eq!(bench.ask(REQUEST).ok()["data"]["commit"], bench.head());
        assert_eq!(bench.model.runs(), 1);

        // Once the result is known, the same words are a new request.
        bench.model.play(vec![finish("refuse", "It already is.")]);
        assert_says(summary(&not_ok(bench.ask(REQUEST))), &["It already is."]);
    }

    fn a_killed_run_leaves_nothing_to_repair_and_its_attempt_is_kept(cli) {
        let bench = Workbench::initialised(&cli);
        let (_client, pending) = halfway(&bench);
        kill_process(agent(&bench), Signal::KILL).unwrap();
        let message = fault(pending.wait(), "exception");
        assert_says(&message, &["nothing needs repair", ".copperhead/runs"]);
        bench.model.release();

        let stash = message.split_once("`git stash apply ").unwrap().1.split('`').next().unwrap();
        assert_says(&bench.git(&["stash", "show", "--patch", stash]), &["+| R1 | 22k |"]);
        assert_eq!(bench.status(), "");
        assert_eq!(summary(&bench.ask(REQUEST).ok()), "committed: R1 is 22k. (ERC clean, DRC not run)");
    }
}

#[test]
fn one_mutation_runs_at_a_time_across_servers() {
    let bench = Workbench::initialised(&Cli::stand_in());
    let (client, pending) = halfway(&bench);
    let other = bench.serve();
    let assert_busy = || {
        for (tool, arguments) in [
            ("copperhead_do", json!({"request": "Something else"})),
            ("copperhead_do", json!({"request": REQUEST, "dry_run": true})),
            ("copperhead_sync", json!({"resolve": true})),
            ("copperhead_init", json!({})),
        ] {
            assert_says(&fault(other.call(tool, arguments), "unavailable"), &[REQUEST, "one mutation"]);
        }
    };
    assert_busy();
    assert_says(summary(&other.call("copperhead_check", json!({})).ok()), &["still running"]);

    let stranger = Workbench::new(&Cli::stand_in());
    stranger.grant(&format!("dirs.repo={}", bench.repo.display()));
    assert_says(&fault(stranger.ask("From another home"), "unavailable"), &["one mutation"]);

    pending.cancel();
    client.kill();
    assert_busy();
    let joined = other.begin("copperhead_do", json!({"request": REQUEST}));
    other.wait_until(|other| !other.progress().is_empty());
    bench.model.release();
    assert_eq!((&joined.wait().ok()["data"]["status"], bench.model.runs()), (&json!("committed"), 1));
}

#[test]
fn racing_requests_start_one_run() {
    let bench = Workbench::initialised(&Cli::stand_in());
    bench.grant("settings.wait_seconds=0");
    bench.model.play(vec![finish("refuse", "No.")]);
    bench.model.hold(0);
    let clients: Vec<Client> = (0..4).map(|_| bench.serve()).collect();
    let begin = |client: &Client| client.begin("copperhead_do", json!({"request": format!("From {}", client.pid())}));
    let pending: Vec<Pending> = clients.iter().map(begin).collect();
    let (refused, started): (Vec<_>, Vec<_>) = pending.into_iter().map(Pending::wait).partition(|call| call.is_error);
    assert_eq!(started.len(), 1);
    for outcome in refused {
        fault(outcome, "unavailable");
    }
    bench.model.release();
    clients[0].wait_until(|client| last_run(client)["result"]["data"]["status"] == "refused");
    assert_eq!(bench.model.runs(), 1);
}

#[test]
fn a_long_sync_answers_running_and_is_joined() {
    let bench = Workbench::initialised(&Cli::stand_in());
    bench.replace(PARTS_LIST, "| R1 | 10k |", "| R1 | 47k |");
    bench.commit();
    bench.grant("settings.wait_seconds=0");
    bench.model.play(vec![propose(), vec![edit(PARTS_LIST, "47k", "10k")], finish("done", "Mended.")]);
    bench.model.hold(2);
    let client = bench.serve();
    let resolve = || client.call("copperhead_sync", json!({"resolve": true})).ok();
    assert_says(summary(&resolve()), &["running: ", "same arguments"]);
    client.wait_until(|_| bench.model.has_reached(2));
    assert_eq!(resolve()["data"]["status"], "running");
    bench.model.release();
    bench.grant("settings.wait_seconds=600");
    assert_eq!((&resolve()["data"]["commit"], bench.model.runs()), (&json!(bench.head()), 1));
}

#[test]
fn a_different_request_hears_of_the_unseen_result() {
    let bench = Workbench::initialised(&Cli::stand_in());
    let (client, pending) = halfway(&bench);
    pending.cancel();
    client.kill();
    bench.model.release();
    bench.serve().wait_until(|client| last_run(client)["result"]["data"]["status"] == "committed");
    bench.model.play(set_r1("22k", "33k"));
    let next = bench.ask("Make R1 33k").ok();
    assert_says(summary(&next), &["committed: R1 is 33k.", "Earlier", REQUEST, "committed: R1 is 22k."]);
}

#[test]
fn a_run_that_died_with_its_supervisor_or_was_stopped_leaves_its_copy_and_nothing_else() {
    for is_stopped in [false, true] {
        let bench = Workbench::initialised(&Cli::stand_in());
        let (_client, pending) = halfway(&bench);
        if is_stopped {
            let jobs: Value = serde_json::from_str(&bench.sandbox.run(["jobs", "--json"]).ok()).unwrap();
            bench.sandbox.run(["jobs", "stop", jobs[0]["id"].as_str().unwrap()]).ok();
        } else {
            let status = fs::read_to_string(format!("/proc/{}/status", agent(&bench).as_raw_pid())).unwrap();
            let supervisor =
                status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim().parse().unwrap();
            kill_process(Pid::from_raw(supervisor).unwrap(), Signal::KILL).unwrap();
        }
        let message = summary(&pending.wait().error()).to_owned();
        assert_says(&message, &[if is_stopped { "was stopped" } else { "killed along with its supervisor" }]);
        let copy = message.split_once("Its files are in ").unwrap().1.trim_end_matches('.');
        assert_says(&fs::read_to_string(format!("{copy}/{SCHEMATIC}")).unwrap(), &["22k"]);
        assert_eq!(bench.git(&["status", "--porcelain", "--ignored"]), "");
        bench.model.release();
        assert_eq!(bench.ask(REQUEST).ok()["data"]["status"], "committed");
    }
}

#[test]
fn a_run_ends_at_its_deadline() {
    let bench = Workbench::initialised(&Cli::stand_in());
    bench.grant("settings.run_seconds=1");
    bench.model.hold(0);
    assert_says(&fault(bench.ask(REQUEST), "exception"), &["deadline", "nothing needs repair"]);
}

/// A run that has made its edits and waits for the model.
fn halfway(bench: &Workbench) -> (Client, Pending) {
    bench.model.play(set_r1("10k", "22k"));
    bench.model.hold(EDITED);
    let client = bench.serve();
    let pending = client.begin("copperhead_do", json!({"request": REQUEST}));
    client.wait_until(|_| bench.model.has_reached(EDITED));
    (client, pending)
}

fn last_run(client: &Client) -> Value {
    client.call("copperhead_doctor", json!({})).structured["data"]["lastRun"].take()
}

/// The copperhead that works in this test's own repository.
fn agent(bench: &Workbench) -> Pid {
    let mut processes = fs::read_dir("/proc").unwrap().flatten();
    let agent = processes.find(|process| {
        fs::read_link(process.path().join("cwd"))
            .is_ok_and(|folder| folder.ends_with(bench.repo.strip_prefix("/").unwrap()))
            && fs::read(process.path().join("cmdline"))
                .is_ok_and(|line| line.ends_with(format!("{REQUEST}\0").as_bytes()))
    });
    Pid::from_raw(agent.unwrap().file_name().to_str().unwrap().parse().unwrap()).unwrap()
}
