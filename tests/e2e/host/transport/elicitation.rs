//! A client that can open a URL gets one, and its call goes on once that is signed.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use bulkhead_tests::page::Passkey;
use bulkhead_tests::{Sandbox, TestPlugin, program};
use serde_json::{Value, json};

use super::pipes::Piped;
use super::{Listening, TOKEN, assert_says, call, initialize, initialized, ping};
use crate::host::agreeable_server;
use crate::host::page::{decide, enrol};

fn desk() -> (Sandbox, Passkey) {
    let sandbox = TestPlugin::probe().sandbox("dirs.work = \"~/work\"");
    sandbox.write("work/a.txt", "the user's");
    let passkey = enrol(&sandbox);
    (sandbox, passkey)
}

fn publish() -> Value {
    call("publish", json!({"path": "a.txt", "text": "new"}))
}

fn text(sandbox: &Sandbox) -> String {
    std::fs::read_to_string(sandbox.path("work/a.txt")).unwrap()
}

fn greeted(sandbox: &Sandbox, modes: Value) -> Piped {
    let (mut server, mut hello) = (Piped::start(&mut sandbox.command(["serve"])), initialize());
    hello["params"]["capabilities"] = json!({"elicitation": modes});
    server.send(hello.to_string());
    server.message();
    server.send(initialized().to_string());
    server
}

/// Makes the call, and gives the server's question with its URL.
fn asked(sandbox: &Sandbox) -> (Piped, Value, String) {
    let mut server = greeted(sandbox, json!({"url": {}}));
    server.send(publish().to_string());
    let question = server.message();
    assert_eq!([&question["method"], &question["params"]["mode"]], ["elicitation/create", "url"]);
    let url = question["params"]["url"].as_str().unwrap().into();
    (server, question, url)
}

fn answer(question: &Value, action: &str) -> String {
    json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": action}}).to_string()
}

fn refusal(reply: &Value) -> &str {
    reply["result"]["structuredContent"]["error"]["message"].as_str().unwrap_or_else(|| panic!("{reply}"))
}

#[test]
fn accepting_approves_nothing_and_the_signature_lets_the_call_go_on() {
    for answers_first in [true, false] {
        let (sandbox, passkey) = desk();
        let (mut server, question, url) = asked(&sandbox);
        answers_first.then(|| server.send(answer(&question, "accept")));
        server.send(ping().to_string());
        assert_eq!((&server.message()["id"], &*text(&sandbox)), (&json!("ping"), "the user's"));

        decide(&url, "approve", &passkey);
        let complete = server.message();
        assert_eq!(complete["method"], "notifications/elicitation/complete");
        assert_eq!(complete["params"]["elicitationId"], question["params"]["elicitationId"]);
        assert_eq!((&server.message()["result"]["isError"], &*text(&sandbox)), (&json!(false), "new"));
    }
}

#[test]
fn a_no_on_the_page_or_in_the_client_ends_the_call() {
    let (sandbox, passkey) = desk();
    let (mut server, question, url) = asked(&sandbox);
    server.send(answer(&question, "accept"));
    decide(&url, "decline", &passkey);
    server.message();
    assert_says(refusal(&server.message()), "the approver has declined this call");

    let failure =
        |question: &Value| json!({"jsonrpc": "2.0", "id": question["id"], "error": {"code": -1, "message": ""}});
    for action in [Some("decline"), Some("cancel"), None] {
        let (mut server, question, url) = asked(&sandbox);
        server.send(action.map_or(failure(&question).to_string(), |action| answer(&question, action)));
        assert_says(refusal(&server.message()), &format!("open {url} "));
    }
    assert_eq!(text(&sandbox), "the user's");
}

#[test]
fn a_call_that_was_cancelled_does_not_run_when_it_is_signed() {
    let (sandbox, passkey) = desk();
    let (mut server, question, url) = asked(&sandbox);
    server.send(answer(&question, "accept"));
    server.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}).to_string());
    server.send(ping().to_string());
    server.message();
    decide(&url, "approve", &passkey);
    std::thread::sleep(std::time::Duration::from_secs(1));
    server.close_stdin();
    assert!(server.wait().success());
    assert_eq!(text(&sandbox), "the user's");
}

#[test]
fn a_call_that_has_changed_something_is_not_repeated_for_its_caller() {
    let backend = agreeable_server();
    let sandbox = TestPlugin::probe().sandbox(&format!("endpoints.api = {:?}", backend.origin()));
    let mut server = greeted(&sandbox, json!({"url": {}}));
    server.send(call("request", json!({"first": "/items/1", "method": "POST", "target": "/items/launch"})).to_string());
    assert_says(refusal(&server.message()), "Done before that: POST api.write");
    assert_eq!(backend.requests().len(), 1);
}

#[test]
fn a_client_with_forms_alone_is_asked_nothing() {
    let (sandbox, _) = desk();
    for modes in [json!({}), json!({"form": {}})] {
        let mut server = greeted(&sandbox, modes);
        server.send(publish().to_string());
        assert_says(refusal(&server.message()), "needs a person's approval");
    }
}

#[test]
fn without_a_handshake_the_call_comes_again_with_the_answer() {
    let (sandbox, passkey) = desk();
    let (mut server, mut request) = (Piped::start(&mut sandbox.command(["serve"])), publish());
    request["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"url": {}}},
    });
    server.send(request.to_string());
    let required = server.message()["result"].take();
    let url = required["inputRequests"]["approval"]["params"]["url"].as_str().unwrap();
    let mut again = |id: u8, state: &Value, action: &str| {
        (request["id"], request["params"]["requestState"]) = (id.into(), state.clone());
        request["params"]["inputResponses"] = json!({"approval": {"action": action}});
        request.to_string()
    };
    for (id, state, action) in [(2, &required["requestState"], "decline"), (3, &json!("../salt"), "accept")] {
        server.send(again(id, state, action));
        assert_says(refusal(&server.message()), "needs a person's approval");
    }
    server.send(again(4, &required["requestState"], "accept"));
    decide(url, "approve", &passkey);
    assert_eq!((&server.message()["result"]["isError"], &*text(&sandbox)), (&json!(false), "new"));
}

#[test]
fn a_server_for_other_machines_gives_no_link() {
    let (sandbox, _) = desk();
    let server = Listening::with_token(&sandbox, &["--http", "--allow-host", "mcp.example"]);
    let reply = server.stateless_call(publish()).bearer(TOKEN).send().message();
    assert!(!refusal(&reply).contains("http://"), "{reply}");
    let local = Listening::open(&sandbox, &["--http"]);
    assert_says(refusal(&local.stateless_call(publish()).send().message()), "http://localhost:");
}

#[test]
#[ignore = "slow group programs: needs python-with-mcp"]
fn the_official_client_goes_on_over_every_transport() {
    const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/python/elicitation_example.py");
    for transport in ["--stdio", "--http", "--sse"] {
        for mode in ["auto", "legacy"] {
            let (sandbox, passkey) = desk();
            let server = (transport != "--stdio").then(|| Listening::open(&sandbox, &[transport]));
            let place =
                server.as_ref().map_or(bulkhead_tests::binary().display().to_string(), |server| server.url.clone());
            let mut client = sandbox.program(program("python-with-mcp"));
            let mut client = client.args([SCRIPT, transport, mode, &place]).stdout(Stdio::piped()).spawn().unwrap();
            let url =
                BufReader::new(client.stdout.as_mut().unwrap()).lines().next().expect("it was not asked").unwrap();
            decide(&url, "approve", &passkey);
            assert!(client.wait().unwrap().success(), "{transport} {mode}");
            assert_eq!(text(&sandbox), "new");
        }
    }
}
