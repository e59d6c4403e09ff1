//! What only `wasi:http` has: URLs, and bodies that come in parts. The checks beneath it are tested both ways elsewhere.

use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Client, Outcome, TestPlugin};
use serde_json::{Value, json};

use super::{TOKEN, agreeable_server, assert_says, assert_still_answers, probe_on, probe_table};

fn get(client: &Client, origin: &str, target: &str) -> Outcome {
    client.call("request", json!({"origin": origin.split_once("://"), "target": target}))
}

#[test]
fn a_url_names_a_slot_or_its_origin_and_nothing_else() {
    let (server, other) = (agreeable_server(), agreeable_server());
    let sandbox = probe_on(&server, "");
    let client = sandbox.serve(&[]);
    for origin in ["https://api", "http://API", &server.origin()] {
        assert_eq!(get(&client, origin, "/open/x").ok()["body"], "done");
    }
    assert!(server.take_requests().iter().all(|sent| sent.header("authorization").unwrap().ends_with(TOKEN)));

    let (own, elsewhere) = (server.address(), other.address());
    for origin in [&other.origin(), &format!("https://{own}"), "https://api:8443", "https://api.invalid"] {
        assert_says(&get(&client, origin, "/open/x").refused("forbidden"), "outside every endpoint granted");
    }
    for origin in [format!("http://{own}@{elsewhere}"), format!("http://api@{elsewhere}")] {
        assert_says(&get(&client, &origin, "/open/x").refused("forbidden"), "no login");
    }
    assert_eq!((server.requests().len(), other.connections()), (0, 0));
    assert_eq!(sandbox.last_record("refusal")["targets"][0]["method"], "GET");
}

#[test]
fn the_command_for_a_missing_grant_does_not_hold_the_plugins_url() {
    let other = agreeable_server();
    let sandbox = TestPlugin::probe().sandbox("");
    let refusal = get(&sandbox.serve(&[]), &other.origin(), "/open/x").refused("not_granted");
    assert_says(&refusal, "grant probe endpoints.api.origin=https://HOST");
    assert_eq!(other.connections(), 0);
}

#[test]
fn slots_on_one_origin_are_told_apart_by_base_path_and_routes() {
    let server = agreeable_server();
    let plugin = TestPlugin::probe().with(|manifest| {
        let mut second = manifest.endpoints["api"].clone();
        second.routes.retain(|name, _| name == "read");
        let based = bulkhead_manifest::EndpointSlot { base_path: true, ..second.clone() };
        manifest.endpoints.extend([("anonymous".into(), second), ("team".into(), based)]);
    });
    let origin = server.origin();
    let more = format!("endpoints.anonymous = \"{origin}\"\nendpoints.team = \"{origin}/team\"");
    let sandbox = plugin.sandbox(&probe_table(&server, &more));
    sandbox.write("token", TOKEN);
    let client = sandbox.serve(&[]);
    assert_says(&get(&client, &origin, "/open/x").refused("invalid_argument"), "write https://SLOT");
    get(&client, &origin, "/team/open/x").ok();
    get(&client, &origin, "/teams/open/x").refused("forbidden");
    client.call("look", json!({"origin": origin.split_once("://"), "target": "/reserved"})).ok();
    let sent: Vec<_> =
        server.requests().into_iter().map(|sent| (sent.header("authorization").is_some(), sent.target)).collect();
    assert_eq!(sent, [(false, "/team/open/x".into()), (true, "/reserved".into())]);
}

fn post(target: &str, body: &str, repeats: u32) -> Value {
    json!({"origin": ["https", "api"], "method": "POST", "target": target, "body": body, "repeats": repeats})
}

#[test]
fn an_approval_is_for_the_whole_body_and_the_audit_names_the_route() {
    let server = agreeable_server();
    let sandbox = probe_on(&server, "");
    sandbox.init_approver();
    let client = sandbox.serve(&[]);
    let launch = || client.call("request", post("/items/launch", "go", 3));
    let reference = launch().error()["error"]["reference"].take();
    assert_says(&sandbox.approve(reference.as_str().unwrap()), "gogogo");
    assert_eq!(server.connections(), 0);
    launch().ok();
    assert_eq!(sandbox.last_record("call")["targets"][0]["route"], "launch");
    launch().refused("policy_denied");
    assert_eq!(server.requests().into_iter().map(|sent| sent.body).collect::<Vec<_>>(), [b"gogogo"]);
}

#[test]
fn a_body_is_bounded_like_the_plugins_memory() {
    let server = agreeable_server();
    let sandbox = probe_on(&server, "limits.memory_mb = 4");
    let (client, page) = (sandbox.serve(&[]), "x".repeat(4096));
    assert_says(&client.call("request", post("/items/1", &page, 1100)).refused("limit_exceeded"), "memory_mb=8");
    assert_eq!(server.connections(), 0);
    client.call("request", post("/items/1", &page, 900)).ok();
    assert_eq!(server.requests()[0].body.len(), 900 * 4096);
    assert_still_answers(&client);
}

#[test]
fn the_stated_length_is_that_of_the_redacted_body() {
    let server = Server::start(|_| Response::new(200).body(TOKEN));
    let sandbox = probe_on(&server, "");
    let reply = get(&sandbox.serve(&[]), "https://api", "/open/x").ok();
    assert_eq!(reply["body"], "[REDACTED]");
    assert!(reply["headers"].as_array().unwrap().contains(&json!(["content-length", "10"])), "{reply}");
}
