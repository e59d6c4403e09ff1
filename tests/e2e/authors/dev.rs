//! `plugin dev`. A script stands in for npm, and "builds" the probe.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Client, Run, Sandbox, TestPlugin, assert_says};
use serde_json::json;

const WATCHING: &str = "for changes.";
const QUESTION: &str = "Lift the hold?";
const CTRL_C: &str = "\x03";

fn manifest(more_routes: &str) -> String {
    let probe = include_str!("../../plugins/probe/plugin.toml").replace(", tools = [\"look\"]", "");
    let tool = "[[tools]]\nname = 'request'\ndescription = 'Sends.'\nopen_world = true\ninput_schema.type = 'object'";
    probe.replace("routes.read", &format!("{more_routes}\nroutes.read")) + tool
}

fn project() -> (Sandbox, Command) {
    let sandbox = Sandbox::new();
    sandbox.run(["key", "generate", "--no-passphrase"]).ok();
    sandbox.write("probe.component", TestPlugin::probe().component);
    sandbox.write("probe/package.json", "{}");
    sandbox.write("probe/plugin.toml", manifest(""));
    let npm =
        sandbox.write("bin/npm", "#!/bin/sh\ncp ../probe.component build/component.wasm; date > package-lock.json");
    fs::set_permissions(npm, fs::Permissions::from_mode(0o755)).unwrap();
    let mut dev = sandbox.command(["plugin", "dev", "probe"]);
    dev.env("PATH", format!("{}:/usr/bin:/bin", sandbox.path("bin").display()));
    (sandbox, dev)
}

#[test]
fn each_change_is_installed_and_only_a_yes_lifts_a_hold() {
    let ((sandbox, dev), backend) = (project(), Server::start(|_| Response::new(200).body("Hello \x1b[2J")));
    let route = |name: &str| format!("routes.{name} = {{ method = 'GET', path = '/{name}/{{id}}' }}\n");
    let get =
        |client: &Option<Client>, target: &str| client.as_ref().unwrap().call("request", json!({"target": target}));
    let mut client = None;
    let prompts = [WATCHING, "probe: [", "ended with forbidden", WATCHING, QUESTION, WATCHING, QUESTION, WATCHING];
    let run = Run::acting_on_terminal(dev, &prompts, |step| {
        match step {
            0 => {
                sandbox.run(["plugin", "dev", "probe"]).fails_with("already running");
                sandbox.run(["grant", "probe", &format!("endpoints.api={}", backend.origin())]).ok();
                client = Some(sandbox.serve(&["--plugin", "probe"]));
                get(&client, "/open/x").ok();
            }
            1 => drop(get(&client, "/one/7").refused("forbidden")),
            2 => drop(sandbox.write("probe/plugin.toml", "name = ")),
            3 => {
                get(&client, "/open/x").ok();
                sandbox.write("probe/plugin.toml", manifest(&route("one")));
            }
            4 => return "n".into(),
            5 => {
                assert_says(&get(&client, "/one/7").refused("not_granted"), "on hold");
                sandbox.write("probe/plugin.toml", manifest(&(route("one") + &route("two"))));
            }
            6 => return "y".into(),
            _ => {
                get(&client, "/one/7").ok();
                get(&client, "/two/7").ok();
                return CTRL_C.into();
            }
        }
        // It was typed before any question, so it must answer none.
        "y".into()
    });
    let shown = run.ok();
    for words in ["It asks to:", "plugin.toml, line 1", "+ endpoints.api: GET /one/*", "The hold stays", "Lifted."] {
        assert_says(&shown, words);
    }
    assert!(!shown.contains("Hello \x1b") && shown.matches("Packed probe").count() == 3, "{shown}");
    assert_eq!(sandbox.last_record("grant")["details"], json!(["--held endpoints.api"]));
    assert_eq!(sandbox.files_in(".bulkhead/dev"), [] as [std::path::PathBuf; 0]);
}

#[test]
fn no_log_is_written_for_a_watcher_that_is_gone() {
    let sandbox = TestPlugin::probe().sandbox("");
    let left = sandbox.write(".bulkhead/dev/probe.log", "");
    sandbox.run(["call", "request", r#"{"target": "/open/x"}"#]).fails_with("not_granted");
    assert_eq!(fs::read(left).unwrap(), b"");
}
