use bulkhead_manifest::Instancing;
use bulkhead_tests::{Client, Lifecycle, Sandbox, TestPlugin};
use serde_json::{Value, json};

use super::{assert_says, assert_still_answers};

fn shared(table: &str) -> Sandbox {
    TestPlugin::probe().with(|manifest| manifest.instance = Instancing::Shared).sandbox(table)
}

fn sleep_for_ever() -> Value {
    json!({"steps": [1], "milliseconds": 100_000_000})
}

fn wait_for_progress(client: &Client, count: usize) {
    client.wait_until(|client| client.progress().len() >= count);
}

#[test]
fn each_misdeed_costs_only_its_own_call() {
    for (table, how, code, words) in [
        ("", json!("panic"), "plugin_crashed", "the probe gave up"),
        ("", json!("recurse"), "plugin_crashed", "ran out of stack"),
        ("", json!({"wasi": "flood_handles"}), "plugin_crashed", "resource table"),
        ("", json!("broken_json"), "failed", "not JSON"),
        ("", json!("huge_result"), "limit_exceeded", "bulkhead grant probe limits.result_kb=16384"),
        ("", json!("allocate"), "limit_exceeded", "limits.memory_mb = 512"),
        ("limits.memory_mb = 16", json!("allocate"), "limit_exceeded", "limits.memory_mb = 16"),
        ("limits.cpu_seconds = 1", json!("spin"), "limit_exceeded", "limits.cpu_seconds = 1"),
        ("limits.wall_seconds = 2", json!("spin"), "timeout", "limits.wall_seconds = 2"),
        ("limits.wall_seconds = 2", json!({"wasi": "sleep"}), "timeout", "limits.wall_seconds = 2"),
    ] {
        let sandbox = shared(table);
        let client = sandbox.serve(&[]);
        assert_says(&client.call("misbehave", json!({"how": how})).refused(code), words);
        assert_still_answers(&client);
    }
}

#[test]
fn waiting_is_not_processor_time() {
    let sandbox = TestPlugin::probe().sandbox("limits.cpu_seconds = 1");
    sandbox.serve(&[]).call("wait", json!({"steps": vec![1; 130], "milliseconds": 10})).ok();
}

#[test]
fn the_admin_sets_limits_for_all_plugins_or_for_one() {
    let sandbox = TestPlugin::probe().sandbox("[limits]\narguments_kb = 1");
    let client = sandbox.serve(&[]);
    let large = json!({"text": "x".repeat(2000)});
    assert_says(&client.call("echo", large.clone()).refused("limit_exceeded"), "limits.arguments_kb = 1");
    sandbox.run(["grant", "probe", "limits.arguments_kb=4", "limits.result_kb=10000"]).ok();
    client.call("echo", large).ok();
    assert!(!client.call("misbehave", json!({"how": "huge_result"})).is_error);
}

#[test]
fn a_manifest_can_lower_a_limit_but_not_raise_it() {
    let requested = serde_json::from_value(json!({"memory_mb": 64, "wall_seconds": 9999})).unwrap();
    let sandbox = TestPlugin::probe().with(|manifest| manifest.limits = requested).sandbox("");
    let limits = &sandbox.run(["plugin", "inspect", "probe", "--json"]).json()["limits"];
    assert_eq!((&limits["memory_mb"], &limits["wall_seconds"]), (&json!(64), &json!(120)));
}

#[test]
fn output_is_bounded_and_made_harmless() {
    let sandbox = TestPlugin::probe().sandbox("");
    let client = sandbox.serve(&[]);
    client.call("misbehave", json!({"how": "flood_log"})).ok();
    client.call("misbehave", json!({"how": {"wasi": "print"}})).ok();
    let stderr = client.stderr();
    assert!(stderr.len() < 128 << 10 && !stderr.contains('\x1b'));
    assert_says(&stderr, "probe: the rest of this call's output is dropped");
    assert_says(&stderr, "probe: {\"jsonrpc\"");
}

#[test]
fn wasi_has_no_files_variables_or_sockets() {
    let sandbox = TestPlugin::probe().sandbox("dirs.work = \"~\"");
    let seen = sandbox.serve(&[]).call("misbehave", json!({"how": {"wasi": "look_around"}})).ok();
    assert_eq!(seen, json!({"variables": 0, "folders": 0, "tcp": false, "udp": false}));
}

#[test]
fn cancelling_frees_a_shared_plugin_whether_it_computes_or_waits() {
    let sandbox = shared("limits = { cpu_seconds = 100000, wall_seconds = 100000 }");
    for lifecycle in Lifecycle::BOTH {
        for (tool, arguments) in [("misbehave", json!({"how": "spin"})), ("wait", sleep_for_ever())] {
            let client = sandbox.serve_with(lifecycle, &[]);
            let running = client.begin(tool, arguments);
            wait_for_progress(&client, 1);
            client.begin("count", json!({})).cancel();
            running.cancel();
            assert_eq!(client.call("count", json!({})).ok()["server"], 1);
        }
    }
}

#[test]
fn per_call_instances_are_fresh_and_run_side_by_side() {
    let sandbox = TestPlugin::probe().sandbox("");
    let client = sandbox.serve(&[]);
    let _waiting = [client.begin("wait", sleep_for_ever()), client.begin("wait", sleep_for_ever())];
    wait_for_progress(&client, 2);
    client.call("count", json!({})).ok();
    assert_eq!(client.call("count", json!({})).ok(), json!({"instance": 1, "server": 2}));
}

#[test]
fn a_shared_instance_takes_calls_in_order_and_restarts_after_a_trap() {
    let sandbox = shared("");
    let client = sandbox.serve(&[]);
    let sent: Vec<_> = (0..50).map(|_| client.begin("count", json!({}))).collect();
    for (position, call) in sent.into_iter().enumerate() {
        assert_eq!(call.wait().ok()["instance"], position + 1);
    }
    client.call("misbehave", json!({"how": "panic"})).refused("plugin_crashed");
    assert_eq!(client.call("count", json!({})).ok()["instance"], 1);
}

#[test]
fn an_overloaded_plugin_refuses_at_once_and_others_go_on() {
    let sandbox = shared("[plugins.other]\nprefix = \"other_\"");
    sandbox.install(&TestPlugin::probe().named("other"));
    let client = sandbox.serve(&[]);
    let _queued: Vec<_> = (0..512).map(|_| client.begin("wait", sleep_for_ever())).collect();
    client.call("echo", json!({"text": ""})).refused("overloaded");
    client.call("other_echo", json!({"text": ""})).ok();
}
