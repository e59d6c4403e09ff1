use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::super::assert_still_answers;
use super::{Stage, WORKING, acting, assert_says, is_alive, request, start, wait_until, with};

fn stage() -> Stage {
    Stage::new(&format!("{WORKING}grace_seconds = 1\nstdin = true"), "limits.output_mb = 2")
}

#[test]
fn a_run_returns_its_streams_and_its_exit() {
    let stage = stage();
    let step = acting(&["input", "read|/dev/stdin", "log|first", "write|/dev/stderr|second", "exit|3"]);
    let output = stage.run(with(step, "stdin", "é")).ok();
    assert_eq!(
        [&output["exit"], &output["stdout"], &output["stderr"]],
        ["exited with code 3", "ok é\nok é\nok\nok\n", "first\nsecond"]
    );
    assert_eq!(stage.run(acting(&["abort"])).ok()["exit"], "was ended by signal 6");
    assert_eq!(stage.run(acting(&["flood-stdout|1024", "exit|0"])).ok()["stdout_bytes"], (1 << 20) + 3);

    let scratch = stage.act(&["say|${TMPDIR}"]).remove(0);
    wait_until(|| !Path::new(scratch.strip_prefix("ok ").unwrap()).parent().unwrap().exists());
    assert_eq!(fs::read_dir(stage.sandbox.home().join("jobs/probe/runs")).unwrap().count(), 0);
}

#[test]
fn stderr_becomes_progress_while_the_program_runs() {
    let stage = stage();
    let pending = stage.client.begin("program", request("run", acting(&["log|turn 1", "log|turn 2", "await|go"])));
    stage.client.wait_until(|client| client.progress().len() == 2);
    stage.sandbox.write("work/go", "");
    pending.wait().ok();
    let mut progress: Vec<_> =
        stage.client.progress().into_iter().map(|note| (note.progress as u32, note.message.unwrap())).collect();
    progress.sort();
    assert_eq!(progress, [(1, "turn 1".into()), (2, "turn 2".into())]);
}

#[test]
fn a_daemon_left_behind_gets_term_and_then_kill() {
    let stage = stage();
    stage.act(&["daemon|daemon", "await|daemon"]);
    assert!(!is_alive(stage.announced("daemon")));
    assert!(stage.sandbox.path("work/daemon.term").exists());
}

#[test]
fn children_end_with_their_call_and_with_the_server() {
    for signal in [None, Some(Signal::TERM), Some(Signal::KILL)] {
        let mut stage = stage();
        let step = acting(&["announce-parent|supervisor", "daemon|daemon", "endure-term|child"]);
        let pending = stage.client.begin("program", request("run", step));
        let pids = ["supervisor", "daemon", "child"].map(|name| stage.announced(name));
        assert!(pids.iter().all(|pid| is_alive(*pid)));
        match signal {
            Some(signal) => _ = stage.client.stop(signal),
            None => pending.cancel(),
        }
        stage.client.wait_until(|_| !pids.into_iter().any(is_alive));
        assert_eq!(fs::read_dir(stage.sandbox.home().join("jobs/probe/runs")).unwrap().count(), 0);
    }
}

#[test]
fn all_descendants_end_when_their_supervisor_is_killed() {
    let stage = Stage::new(WORKING, "");
    let others = ["daemon|daemon", "start|endure-term|plain", "start|setpgid;endure-term|grouped"];
    start(&stage.client, acting(&[&others[..], &["announce-parent|supervisor", "endure-term|child"]].concat()));
    let pids = ["daemon", "plain", "grouped", "child"].map(|name| stage.announced(name));
    assert!(pids.iter().all(|pid| is_alive(*pid)));
    let supervisor = Pid::from_raw(stage.announced("supervisor") as i32).unwrap();
    stage.client.kill();
    kill_process(supervisor, Signal::KILL).unwrap();
    wait_until(|| !pids.into_iter().any(is_alive));
}

#[test]
fn a_spare_supervisor_that_has_died_is_not_used() {
    let stage = stage();
    assert_eq!(stage.act(&["say|first"]), ["ok first"]);
    stage.client.wait_until(|client| client.kill_children() > 0);
    assert_eq!(stage.act(&["say|second"]), ["ok second"]);
}

#[test]
fn a_runs_processes_share_its_limits() {
    for (limit, actions) in [
        ("program_memory_mb=100", &["start|hog|40;hang"; 3][..]),
        ("program_cpu_seconds=1", &["start|spin"]),
        ("program_written_mb=10", &["start|flood-files|6;hang"; 2]),
    ] {
        let stage = Stage::new(WORKING, &format!("limits.{limit}"));
        assert_eq!(stage.act(&["hog|40", "flood-files|6"]), ["ok"; 2]);
        let output = stage.run(acting(&[actions, &["hang"]].concat())).ok();
        let (key, value) = limit.split_once('=').unwrap();
        let doubled = 2 * value.parse::<u32>().unwrap();
        assert_says(output["exit"].as_str().unwrap(), &format!("bulkhead grant probe limits.{key}={doubled}"));
    }
}

#[test]
fn a_run_ends_at_its_deadline() {
    let stage = stage();
    assert_eq!(stage.run(with(acting(&["hang"]), "timeout", 100)).ok()["exit"], "was ended at its deadline");
    stage.sandbox.run(["grant", "probe", "programs.child.timeout_seconds=1"]).ok();
    assert_eq!(stage.run(with(acting(&["hang"]), "timeout", 600_000)).ok()["exit"], "was ended at its deadline");
}

#[test]
fn a_flood_of_output_ends_the_run_and_nothing_else() {
    let stage = stage();
    for flood in ["flood-stdout|8192", "flood-stderr|8192"] {
        let output = stage.run(acting(&[flood, "hang"])).ok();
        assert_says(output["exit"].as_str().unwrap(), "bulkhead grant probe limits.output_mb=4");
        assert!(output["stdout_bytes"].as_u64().max(output["stderr_bytes"].as_u64()) <= Some(2 << 20));
        assert_still_answers(&stage.client);
    }
    assert_says(&stage.run(with(acting(&[]), "stdin", "x".repeat(3 << 20))).refused("limit_exceeded"), "output_mb");
}

#[test]
fn a_flood_of_processes_ends_the_run_and_nothing_else() {
    let stage = stage();
    let output = stage.run(acting(&["daemon|daemon", "await|daemon", "flood-processes|280", "hang"])).ok();
    assert_eq!(output["exit"], "was ended: the program had more than 256 processes");
    assert!(!is_alive(stage.announced("daemon")));
    assert_still_answers(&stage.client);
}

#[test]
fn a_file_that_cannot_be_put_back_is_kept_and_named() {
    let stage = Stage::new(&format!("{WORKING}restore = ['${{dirs.work}}/git/config']"), "");
    stage.sandbox.write("work/git/config", "good");
    let output = stage.run(acting(&["remove|git/config", "rename|git|elsewhere"])).ok();
    let (_, folder) = output["restore_error"].as_str().unwrap().split_once("the earlier files are in ").unwrap();
    assert_eq!(fs::read_to_string(Path::new(folder).join("git/config")).unwrap(), "good");
}

#[test]
fn changes_to_restored_paths_are_undone_and_set_aside() {
    let stage = Stage::new(&format!("{WORKING}restore = ['${{dirs.work}}/hooks', '${{dirs.work}}/config']"), "");
    let (hook, config) = (stage.sandbox.write("work/hooks/old", "good"), stage.sandbox.write("work/config", "good"));
    let outside = stage.sandbox.write("private/diary", "mine");
    assert_eq!(stage.run(acting(&["write|other|new"])).ok()["restored"], json!([]));

    let actions = [
        "write|hooks/old|evil",
        "chmod|hooks/old",
        "write|hooks/new|evil",
        "remove|config",
        "link|../private/diary|config",
    ];
    let output = stage.run(acting(&actions)).ok();
    assert_eq!(output["restored"], json!(["hooks/new", "hooks/old", "config"]));
    assert_eq!([&hook, &config, &outside].map(|file| fs::read_to_string(file).unwrap()), ["good", "good", "mine"]);
    assert_eq!(fs::metadata(hook).unwrap().permissions().mode() & 0o111, 0);
    assert!(!stage.sandbox.path("work/hooks/new").exists() && stage.sandbox.path("work/other").exists());
    assert_eq!(fs::read_to_string(Path::new(output["set_aside"].as_str().unwrap()).join("hooks/new")).unwrap(), "evil");
}
