use std::io::Write;
use std::process::Stdio;

use bulkhead_tests::{Client, Lifecycle, Sandbox, TestPlugin};
#[cfg(unix)]
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{assert_says, assert_still_answers};

fn in_both_lifecycles(test: impl Fn(Client)) {
    let sandbox = TestPlugin::probe().sandbox("");
    for lifecycle in Lifecycle::BOTH {
        test(sandbox.serve_with(lifecycle, &[]));
    }
}

/// Sends raw lines, closes stdin, and returns each line of stdout.
fn exchange(sandbox: &Sandbox, lines: &[String]) -> Vec<Value> {
    let mut server =
        sandbox.command(["serve"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    server.stdin.take().unwrap().write_all((lines.join("\n") + "\n").as_bytes()).unwrap();
    let output = server.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn request(id: u32, method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string()
}

fn initialize(id: u32, version: &str) -> String {
    request(
        id,
        "initialize",
        json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}),
    )
}

fn meta() -> Value {
    json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}})
}

#[test]
fn tools_resources_and_prompts_are_served() {
    in_both_lifecycles(|client| {
        assert_eq!(client.instructions(), "probe: Only for tests.");
        let echo = client.tools().remove(0);
        assert_eq!((&echo["name"], &echo["description"]), (&json!("echo"), &json!("Returns its text.")));
        assert_eq!(
            echo["annotations"],
            json!({"readOnlyHint": true, "destructiveHint": false, "idempotentHint": false, "openWorldHint": false})
        );
        assert_still_answers(&client);
        let picture = client.call("picture", json!({}));
        assert_eq!(picture.content[1], json!({"type": "image", "data": "cG5n", "mimeType": "image/png"}));

        assert_eq!(client.resources()[0]["uri"], "probe://greeting");
        assert_eq!(client.resource_templates()[0]["uriTemplate"], "probe://items/{id}");
        assert_eq!(client.read_resource("probe://greeting").unwrap()["text"], "hello");
        assert_eq!(client.read_resource("probe://items/7").unwrap()["blob"], "cHJvYmU6Ly9pdGVtcy83");
        assert_says(&client.read_resource("probe://items/7/8").unwrap_err().to_string(), "unknown resource");

        assert_eq!(
            client.prompts()[0]["arguments"],
            json!([{"name": "whom", "description": "Who is greeted.", "required": true}])
        );
        assert_eq!(
            client.prompt("greet", json!({"whom": "the team"})).unwrap()[0]["content"]["text"],
            "Greet the team."
        );
        assert_says(&client.prompt("greet", json!({})).unwrap_err().to_string(), "needs the argument `whom`");
        assert_says(
            &client.begin("eco", json!({})).try_wait().unwrap_err().to_string(),
            "the nearest valid one is `echo`",
        );
    });
}

#[test]
fn a_plugin_learns_the_client_and_has_clocks_and_randomness() {
    in_both_lifecycles(|client| {
        let (first, second) = (client.call("context", json!({})).ok(), client.call("context", json!({})).ok());
        assert_eq!(first["client"], json!([Client::NAME, Client::VERSION]));
        assert_ne!(first["request_id"], second["request_id"]);
        assert_eq!(first["client_id"], second["client_id"]);
        assert_ne!(first["uuid"], second["uuid"]);
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
        assert!(now.abs_diff(first["now"].as_u64().unwrap()) < 3600);
    });
}

#[test]
fn progress_arrives_and_only_grows() {
    in_both_lifecycles(|client| {
        client.call("wait", json!({"steps": [1, 3, 2, 3, 4], "milliseconds": 1})).ok();
        client.wait_until(|client| client.progress().len() >= 3);
        let mut steps: Vec<_> = client.progress().into_iter().map(|step| (step.message.unwrap(), step.total)).collect();
        steps.sort_by(|one, other| one.0.cmp(&other.0));
        assert_eq!(steps, ["step 1", "step 3", "step 4"].map(|message| (message.into(), Some(10.0))));
    });
}

#[test]
#[cfg(unix)]
fn closing_stdin_or_a_signal_ends_the_server_cleanly() {
    let sandbox = TestPlugin::probe().sandbox("");
    for lifecycle in Lifecycle::BOTH {
        assert!(sandbox.serve_with(lifecycle, &[]).close().success());
        for signal in [Signal::INT, Signal::TERM] {
            assert!(sandbox.serve_with(lifecycle, &[]).stop(signal).success());
            let mut busy = sandbox.serve_with(lifecycle, &[]);
            let _spinning = busy.begin("misbehave", json!({"how": "spin"}));
            busy.wait_until(|client| !client.progress().is_empty());
            assert!(busy.stop(signal).success());
        }
    }
    assert_eq!(sandbox.run(["serve"]).ok(), "");
}

#[test]
fn every_published_revision_is_answered_in_kind() {
    let sandbox = TestPlugin::probe().sandbox("");
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        assert_eq!(exchange(&sandbox, &[initialize(1, version)])[0]["result"]["protocolVersion"], version);
    }
    let listed = exchange(&sandbox, &[request(1, "tools/list", json!({"_meta": meta()}))]);
    assert_eq!(listed[0]["result"]["tools"][0]["name"], "echo");
    assert_eq!(listed[0]["result"].get("nextCursor"), None);
}

#[test]
fn initialize_may_follow_discover_on_the_same_pipe() {
    let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string();
    let lines = [
        request(1, "server/discover", json!({"_meta": meta()})),
        initialize(2, "2025-11-25"),
        initialized,
        request(3, "tools/list", json!({})),
    ];
    let replies = exchange(&TestPlugin::probe().sandbox(""), &lines);
    assert_eq!(replies.iter().map(|reply| reply["result"].is_object()).collect::<Vec<_>>(), [true; 3], "{replies:?}");
}

#[test]
fn stdout_carries_only_frames_and_a_bad_line_is_survived() {
    let sandbox = TestPlugin::probe().sandbox("");
    assert_still_answers(&sandbox.serve(&[]));
    let print = json!({"name": "misbehave", "arguments": {"how": {"wasi": "print"}}});
    let replies =
        exchange(&sandbox, &[initialize(1, "2025-11-25"), "not json".into(), request(2, "tools/call", print)]);
    assert!(replies.iter().all(|reply| reply["method"] != "forged"));
    assert_eq!(replies.last().unwrap()["result"]["content"][0]["text"], "true");
}

#[test]
fn check_decides_whether_to_serve() {
    assert_still_answers(&TestPlugin::probe().sandbox("").serve(&["--check"]));
    let sick = TestPlugin::probe().sandbox("settings = { extras = true, sick = true }");
    sick.run(["serve", "--check"]).fails_with("probe: the probe is sick");
}

#[test]
fn call_and_tools_work_from_the_command_line() {
    let sandbox = TestPlugin::probe().sandbox("");
    assert_eq!(sandbox.run(["call", "echo", r#"{"text": "é"}"#]).json(), json!({"text": "é"}));
    sandbox.run(["call", "echo"]).fails_with("invalid_argument");
    sandbox.run(["call", "echo", "text=x"]).fails_with("must be one JSON object");
    sandbox.run(["call", "eco"]).fails_with("the nearest valid one is `echo`");
    assert_eq!(sandbox.run(["tools", "--json"]).json(), json!(sandbox.serve(&[]).tools()));
    assert_says(&sandbox.run(["tools"]).ok(), "Returns its text.");
}
