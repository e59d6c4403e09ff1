use std::fs;

use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Run, Sandbox, TestPlugin, assert_says};

fn healthy(table: &str) -> Sandbox {
    let sandbox = TestPlugin::probe().sandbox(&format!("dirs.work = \"~/work\"\n{table}"));
    sandbox.folder("work");
    sandbox.init_approver();
    sandbox
}

/// The failed checks' lines.
#[track_caller]
fn failures(run: Run) -> String {
    run.fails_with("FAILED").lines().filter(|line| line.starts_with("FAILED")).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_new_home_and_a_sound_setup_pass() {
    assert_says(&Sandbox::new().run(["doctor"]).ok(), "changex dirs.documents");
    let checks = healthy("").run(["doctor", "--json"]).json();
    let status = |check: &serde_json::Value| {
        if cfg!(windows) && check["subject"] == "probe programs" { "warning" } else { "ok" }
    };
    assert!(checks.as_array().unwrap().iter().all(|check| check["status"] == status(check)), "{checks:#}");
}

#[test]
fn each_fault_comes_with_its_fix() {
    let diagnose = |damage: &dyn Fn(&Sandbox)| {
        let sandbox = healthy("");
        damage(&sandbox);
        failures(sandbox.run(["doctor"]))
    };
    assert_says(
        &diagnose(&|user| user.configure("[plugins.probe]\ndir = 1")),
        "line 2: unknown key `dir`; the nearest valid one is `dirs`",
    );
    assert_says(&diagnose(&|user| _ = user.run(["trust", "remove", "tests"]).ok()), "bulkhead trust add");
    assert_says(&diagnose(&|user| user.install_bytes("probe", TestPlugin::probe().component)), "unsigned");
    assert_says(&diagnose(&|user| fs::remove_dir(user.path("work")).unwrap()), "bulkhead grant probe dirs.work=FOLDER");
    assert_says(&diagnose(&|user| _ = user.run(["approver", "remove", "owner"]).ok()), "bulkhead approver init");
    assert_says(
        &diagnose(&|user| _ = user.run(["grant", "probe", "settings.extras=true", "settings.sick=true"]).ok()),
        "the probe is sick",
    );
    let tamper = |user: &Sandbox| {
        user.run(["call", "count"]).ok();
        user.write(".bulkhead/audit/000000000001.jsonl", "");
    };
    assert_says(&diagnose(&tamper), "records 1 to 3 were removed");
}

#[test]
fn credentials_and_backends_are_tried_without_the_shells_variables() {
    let backend = Server::start(|request| {
        if request.header("authorization") == Some("Bearer up") { Response::new(404) } else { Response::hang_up() }
    });
    let sandbox =
        healthy(&format!("endpoints.api = {{ origin = \"{}\", bearer.env = \"MY_TOKEN\" }}", backend.origin()));
    let doctor =
        |token: &str, flags: &[&str]| Run::of(sandbox.command(["doctor"].iter().chain(flags)).env("MY_TOKEN", token));
    let stripped = doctor("up", &[]).fails_with("MY_TOKEN is required");
    assert_says(&stripped, "MY_TOKEN is set in your shell");
    assert_says(&stripped, "connect CLIENT --write --env MY_TOKEN");
    assert_eq!(backend.connections(), 0);
    doctor("up", &["--env", "MY_TOKEN"]).ok();
    assert_says(&failures(doctor("down", &["--env", "MY_TOKEN"])), "Start that service");
}

#[test]
#[cfg(unix)]
fn programs_and_their_confinement_are_checked() {
    let slot = TestPlugin::probe().manifest.programs.into_keys().next().unwrap();
    let sandbox = healthy(&format!("programs.{slot} = \"/bin/sh\""));
    assert_says(&sandbox.run(["doctor"]).ok(), "confinement");
    let without_landlock = || Run::of(sandbox.command(["doctor"]).env("BULKHEAD_LANDLOCK_ABI", "0"));
    assert_says(&failures(without_landlock()), &format!("programs.{slot}.accept=files"));
    sandbox.run(["grant", "probe", &format!("programs.{slot}=~/absent")]).ok();
    assert_says(&failures(sandbox.run(["doctor"])), "was not found");
}
