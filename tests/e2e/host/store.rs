use bulkhead_tests::{Client, Outcome, TestPlugin};
use serde_json::{Value, json};

use super::assert_says;

fn store(client: &Client, op: &str, key: &str, value: &str) -> Outcome {
    client.call("store", json!({"op": op, "key": key, "value": value}))
}

#[test]
fn values_survive_a_crash_and_stay_private() {
    let sandbox = TestPlugin::probe().sandbox("[plugins.other]\nprefix = \"other_\"");
    sandbox.install(&TestPlugin::probe().named("other"));
    let client = sandbox.serve(&[]);
    for key in ["a/2", "a/1", "b", "a%", "../other"] {
        store(&client, "set", key, key).ok();
    }
    store(&client, "delete", "b", "").ok();
    client.kill();

    let client = sandbox.serve(&[]);
    assert_eq!(store(&client, "get", "a/1", "").ok(), "a/1");
    assert_eq!(store(&client, "get", "b", "").ok(), Value::Null);
    assert_eq!(store(&client, "keys", "a/", "").ok(), json!(["a/1", "a/2"]));
    assert_eq!(client.call("other_store", json!({"op": "keys", "key": ""})).ok(), json!([]));
}

#[test]
fn a_full_store_refuses_and_keeps_what_it_has() {
    let sandbox = TestPlugin::probe().sandbox("limits.store_mb = 1");
    let client = sandbox.serve(&[]);
    let value = "x".repeat(600_000);
    store(&client, "set", "first", &value).ok();
    assert_says(&store(&client, "set", "second", &value).refused("limit_exceeded"), "limits.store_mb=2");
    assert_eq!(store(&client, "get", "first", "").ok(), value);
    store(&client, "delete", "first", "").ok();
    store(&client, "set", "second", &value).ok();
    store(&client, "set", &"k".repeat(2000), "").refused("limit_exceeded");
}

#[test]
fn servers_that_share_a_new_store_lose_no_update() {
    let sandbox = TestPlugin::probe().sandbox("");
    let clients: Vec<Client> = (0..3).map(|_| sandbox.serve(&[])).collect();
    let sent: Vec<_> =
        (0..30).map(|index| clients[index % 3].begin("store", json!({"op": "increment", "key": "n"}))).collect();
    sent.into_iter().for_each(|call| _ = call.wait().ok());
    assert_eq!(store(&clients[0], "get", "n", "").ok(), 30);
}
