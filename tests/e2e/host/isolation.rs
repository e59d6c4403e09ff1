//! One broken part costs only the calls that need it. A stall shows as a test that never gets its answer.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use bulkhead_manifest::Instancing;
use bulkhead_tests::{Run, Sandbox, TestPlugin};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::programs::is_alive;
use super::transport::pipes::Piped;
use super::{TOKEN, agreeable_server, assert_says, assert_still_answers, probe_on, probe_table};

#[test]
fn calls_go_on_and_are_recorded_while_another_process_keeps_the_audits_lock() {
    let sandbox = TestPlugin::probe().sandbox("");
    let client = sandbox.serve(&[]);
    assert_still_answers(&client);
    let head = File::open(sandbox.home().join("audit/head")).unwrap();
    head.lock().unwrap();
    assert_still_answers(&client);
    assert!(client.begin("absent", json!({})).try_wait().is_err());
    sandbox.run(["call", "echo", r#"{"text": "from a process that ends before the lock is free"}"#]).ok();
    client.kill();

    drop(head);
    assert_eq!(sandbox.run(["audit", "verify", "--json"]).json()["records"], 6);
    assert_eq!(sandbox.records(&["--event", "call"])[2]["outcome"], "not_found");
}

#[test]
fn a_credential_that_blocks_holds_up_only_the_calls_that_need_it() {
    let backend = agreeable_server();
    let sandbox = TestPlugin::probe().sandbox(&probe_table(&backend, ""));
    Run::of(sandbox.program("mkfifo").arg("token")).ok();
    let client = sandbox.serve(&[]);
    let waiting = client.begin("request", json!({"target": "/open/x"}));
    assert_still_answers(&client);
    assert!(!client.tools().is_empty());
    fs::write(sandbox.path("token"), TOKEN).unwrap();
    waiting.wait().ok();
    assert_eq!(backend.requests()[0].header("authorization"), Some(&*format!("Bearer {TOKEN}")));
}

#[test]
fn a_credential_command_ends_with_its_call() {
    let backend = agreeable_server();
    let command = r#"["sh", "-c", "sleep 1000 & echo $! > $HOME/pid; wait"]"#;
    let table = format!("endpoints.api = {{ origin = '{}', bearer.command = {command} }}", backend.origin());
    let sandbox = TestPlugin::probe().sandbox(&format!("{table}\nlimits.wall_seconds = 1"));
    let client = sandbox.serve(&[]);
    for tool in ["request", "guarded"] {
        assert_says(&client.call(tool, json!({"target": "/open/x"})).refused("timeout"), "limits.wall_seconds = 1");
        let sleeper = fs::read_to_string(sandbox.path("pid")).unwrap().trim().parse().unwrap();
        client.wait_until(|_| !is_alive(sleeper));
    }
}

#[test]
fn an_unread_stderr_stalls_no_call_and_no_signal() {
    let sandbox = TestPlugin::probe().sandbox("");
    let mut server = Piped::start_with(&mut sandbox.command(["serve", "--audit-stderr"]), Stdio::piped()).greet();
    // Far more than a pipe holds.
    for id in 1..=6 {
        let params = json!({"name": "misbehave", "arguments": {"how": "flood_log"}});
        server.send(json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}).to_string());
        assert_eq!(server.message()["result"]["isError"], false);
    }
    kill_process(Pid::from_child(&server.child), Signal::TERM).unwrap();
    assert!(server.wait().success());
}

#[test]
fn granting_one_plugin_a_credential_leaves_the_others_running_and_out_of_it() {
    let sandbox =
        TestPlugin::probe().with(|manifest| manifest.instance = Instancing::Shared).sandbox("dirs.work = '~/work'");
    sandbox.write("work/token", TOKEN);
    let client = sandbox.serve(&["--plugin", "probe"]);
    let read = || client.call("file", json!({"op": "read", "path": "token"}));
    client.call("count", json!({})).ok();
    read().ok();
    sandbox
        .run([
            "grant",
            "parampilot",
            "endpoints.api=https://parampilot.example",
            "endpoints.api.bearer.file=work/token",
        ])
        .ok();
    assert_eq!(client.call("count", json!({})).ok(), json!({"instance": 2, "server": 2}));
    read().refused("forbidden");
}

#[test]
fn a_token_file_that_comes_later_is_found() {
    let backend = agreeable_server();
    let required = TestPlugin::probe().with(|manifest| manifest.endpoints.get_mut("api").unwrap().required = true);
    let sandbox = required.sandbox(&probe_table(&backend, ""));
    let client = sandbox.serve(&[]);
    assert_says(&client.call("request", json!({"target": "/open/x"})).refused("not_granted"), "cannot read the file");
    sandbox.write("token", TOKEN);
    client.call("request", json!({"target": "/open/x"})).ok();
}

#[test]
fn a_locked_folder_of_approvals_refuses_only_what_needs_one() {
    let backend = agreeable_server();
    let sandbox = probe_on(&backend, "");
    let client = sandbox.serve(&[]);
    client.call("guarded", json!({"target": "/open/x"})).refused("policy_denied");
    let folder = File::open(sandbox.home().join("approvals")).unwrap();
    folder.lock().unwrap();
    client.call("request", json!({"target": "/open/x"})).ok();
    sandbox.run(["grant", "probe", "limits.wall_seconds=1"]).ok();
    assert_says(
        &client.call("guarded", json!({"target": "/open/x"})).refused("policy_denied"),
        "another process keeps",
    );
}

#[test]
fn code_that_others_could_have_written_is_not_loaded() {
    let sandbox = Sandbox::with_cold_cache();
    sandbox.install(&TestPlugin::echo());
    sandbox.configure_trusting("[plugins.echo]");
    let cache = sandbox.home().join("cache");
    let is_loaded_from_cache = || {
        let client = sandbox.serve(&[]);
        assert_still_answers(&client);
        (fs::read_to_string(format!("/proc/{}/maps", client.pid())).unwrap().contains(".cwasm"), client.stderr())
    };
    assert!(is_loaded_from_cache().0);
    for mode in [0o777, 0o770] {
        fs::set_permissions(&cache, Permissions::from_mode(mode)).unwrap();
        let (is_loaded, stderr) = is_loaded_from_cache();
        assert!(!is_loaded);
        assert_says(&stderr, "chmod go-w");
    }

    fs::set_permissions(&cache, Permissions::from_mode(0o700)).unwrap();
    let entry = sandbox.cache_entries().remove(0);
    fs::set_permissions(&entry, Permissions::from_mode(0o666)).unwrap();
    is_loaded_from_cache();
    assert_eq!(fs::metadata(&entry).unwrap().permissions().mode() & 0o777, 0o600, "it was made again");
}
