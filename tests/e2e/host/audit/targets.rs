//! A record names what the call reached, and is on disk before a change.

use std::sync::{Arc, Mutex};

use bulkhead_tests::TestPlugin;
use bulkhead_tests::web::{Response, Server};
use serde_json::json;

use super::super::{Desk, agreeable_server, assert_says, step};

#[test]
fn files_are_named_with_what_was_done_to_them() {
    let desk = Desk::new("");
    let steps = [
        step("read", "a.txt", ""),
        step("read", "./a.txt", ""),
        step("write", "new.txt", "PAYLOAD"),
        step("remove", "a.txt", ""),
        step("write", "../outside.txt", "PAYLOAD"),
    ];
    desk.client.call("files", json!({"steps": steps})).refused("not_granted");
    let (record, undo) = (desk.sandbox.last_record("call"), desk.sandbox.copies()[0]["id"].clone());
    let refused =
        json!({"kind": "file", "path": desk.sandbox.path("outside.txt"), "action": "written", "outcome": "refused"});
    assert_eq!(
        record["targets"],
        json!([
            {"kind": "file", "path": desk.path("a.txt"), "action": "read", "repeats": 1},
            {"kind": "file", "path": desk.path("new.txt"), "action": "written", "change": true},
            {"kind": "file", "path": desk.path("a.txt"), "action": "removed", "undo": undo, "change": true},
            refused,
        ])
    );
    assert_eq!(desk.sandbox.last_record("refusal")["targets"], json!([refused]));
    assert_eq!(desk.sandbox.last_record("change")["call"], record["call"]);
    assert!(!desk.sandbox.run(["audit"]).ok().contains("PAYLOAD"));
}

#[test]
fn a_requests_path_is_named_only_where_the_manifest_allows_and_its_query_never() {
    let backend = agreeable_server();
    let plugin = TestPlugin::probe().with(|manifest| {
        manifest.endpoints.get_mut("api").unwrap().routes.get_mut("write").unwrap().log_path = true;
    });
    let desk = Desk::of(&plugin, &format!("endpoints.api.origin = {:?}", backend.origin()));
    let logged = |tool: &str, method: &str, target: &str| {
        desk.client.call(tool, json!({"method": method, "target": target, "body": "PAYLOAD"}));
        desk.sandbox.last_record("call")["targets"][0].take()
    };
    assert_eq!(
        [
            logged("request", "GET", "/open/PAYLOAD"),
            logged("request", "POST", "/items/7?key=PAYLOAD"),
            logged("look", "POST", "/items/8?key=PAYLOAD"),
            logged("request", "DELETE", "/PAYLOAD"),
        ],
        [
            json!({"kind": "request", "slot": "api", "route": "read", "method": "GET", "status": 200}),
            json!({"kind": "request", "slot": "api", "route": "write", "method": "POST", "path": "/items/7", "change": true, "status": 200}),
            json!({"kind": "request", "slot": "api", "route": "write", "method": "POST", "path": "/items/8", "outcome": "refused"}),
            json!({"kind": "request", "slot": "api", "method": "DELETE", "outcome": "refused"}),
        ]
    );
    assert_eq!(desk.sandbox.records(&["--event", "change"]).len(), 1);
}

#[test]
fn a_write_is_in_the_log_when_it_reaches_the_backend() {
    let segment = Arc::new(Mutex::new(std::path::PathBuf::new()));
    let watched = segment.clone();
    let backend = Server::start(move |_| Response::new(200).body(std::fs::read(&*watched.lock().unwrap()).unwrap()));
    let desk = Desk::new(&format!("endpoints.api.origin = {:?}", backend.origin()));
    *segment.lock().unwrap() = super::segments(&desk.sandbox).remove(0);
    let seen = desk.client.call("request", json!({"method": "POST", "target": "/items/1"})).ok();
    assert_says(seen["body"].as_str().unwrap().lines().last().unwrap(), r#""route":"write""#);
}

#[test]
fn a_flood_of_targets_is_counted_and_hides_no_copy() {
    let desk = Desk::new("");
    let flood = json!({"op": "flood_files", "path": ".tmp", "number": 250});
    desk.client.call("files", json!({"steps": [flood, step("write", "a.txt", "damage")]})).ok();
    let record = desk.sandbox.last_record("call");
    assert_eq!((record["targets"].as_array().unwrap().len(), &record["omitted"]), (100, &json!({"changes": 151})));
    assert_eq!(desk.sandbox.records(&["--event", "change"]).len(), 101);
    assert_says(&desk.sandbox.run(["audit", "--file", "work/a.txt"]).stderr, "more targets than a record lists");
    assert_says(&desk.sandbox.run(["undo", "--file", "work/a.txt"]).ok(), "a.txt");
}

#[test]
fn a_call_that_is_cut_off_says_what_it_had_done() {
    let desk = Desk::new("limits.wall_seconds = 1");
    let refusal = desk.client.call("files", json!({"steps": [step("write", "a.txt", ""), step("stall", "", "")]}));
    assert_says(
        &refusal.refused("timeout"),
        &format!("Done before that: written {} undo ", desk.path("a.txt").display()),
    );
}
