use bulkhead_tests::Sandbox;
use rustix::process::Signal;
use serde_json::json;

use super::wire::{Reply, Request};
use super::{Listening, call, endless_call, eventually, ping, probe};

/// Each way of calling, with an endless call under way and the stream on which it will end.
fn busy_servers(sandbox: &Sandbox) -> [(Listening, Option<Request>, Reply); 3] {
    let [stateless, http, sse] = ["--http", "--http", "--sse"].map(|transport| Listening::open(sandbox, &[transport]));
    let stateless_events = stateless.stateless_call(endless_call()).send();
    let http_session = http.session();
    let http_events = http_session.json(&endless_call()).send();
    let (sse_session, sse_events) = sse.sse_session();
    sse_session.json(&endless_call()).send().expect(202);
    let mut servers = [
        (stateless, None, stateless_events),
        (http, Some(http_session), http_events),
        (sse, Some(sse_session), sse_events),
    ];
    for (.., events) in &mut servers {
        assert_eq!(events.message()["params"]["progressToken"], "endless");
    }
    servers
}

#[test]
fn a_signal_answers_the_calls_under_way_and_ends_the_server() {
    let sandbox = probe();
    for signal in [Signal::INT, Signal::TERM] {
        for (mut server, _, mut events) in busy_servers(&sandbox) {
            assert!(server.stop(signal).success());
            assert_eq!(events.message()["result"]["structuredContent"]["error"]["code"], "cancelled");
            assert_eq!(events.event(), None);
            server.wait_for_a_cancelled_call();
        }
    }
}

#[test]
fn a_signal_ends_a_stream_that_only_listens() {
    let sandbox = probe();
    let mut server = Listening::open(&sandbox, &["--http"]);
    let mut events = server.session().method("GET").send().expect(200);
    assert!(server.stop(Signal::TERM).success());
    assert_eq!(events.event(), None);
}

#[test]
fn a_client_that_leaves_takes_its_calls_with_it() {
    let sandbox = probe();
    let [(stateless, _, stateless_events), (http, http_session, _http_events), (sse, sse_session, sse_events)] =
        busy_servers(&sandbox);
    let (http_session, sse_session) = (http_session.unwrap(), sse_session.unwrap());
    drop((stateless_events, sse_events));
    assert!(http_session.method("DELETE").send().status < 300);

    for server in [&stateless, &http, &sse] {
        server.wait_for_a_cancelled_call();
    }
    http_session.json(&ping()).send().expect(404);
    eventually(|| (sse_session.json(&ping()).send().status == 404).then_some(()));
}

#[test]
fn a_call_in_a_session_outlives_its_stream_and_can_be_resumed() {
    let sandbox = probe();
    let server = Listening::open(&sandbox, &["--http"]);
    let (session, mut long_call) = (server.session(), endless_call());
    long_call["params"]["arguments"] = json!({"steps": Vec::from_iter(1..3000), "milliseconds": 100});
    let last_seen = session.json(&long_call).send().event_id();

    let mut resumed = session.method("GET").header("last-event-id", &last_seen).send().expect(200);
    assert!(resumed.message()["params"]["progress"].as_f64().unwrap() > 1.0);
}

#[test]
fn one_session_cannot_cancel_or_hear_another() {
    let sandbox = probe();
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    let echo = call("echo", json!({"text": "mine"}));
    let [_, (http, http_session, _http_events), (sse, sse_session, _sse_events)] = busy_servers(&sandbox);

    let other = http.session();
    other.json(&cancel).send().expect(202);
    assert_eq!(other.json(&echo).send().message()["result"]["structuredContent"]["text"], "mine");
    let (other, mut events) = sse.sse_session();
    other.json(&cancel).send().expect(202);
    other.json(&echo).send().expect(202);
    assert_eq!(events.message()["result"]["structuredContent"]["text"], "mine");

    for (server, session) in [(http, http_session), (sse, sse_session)] {
        assert!(!server.stderr().contains("cancelled"));
        session.unwrap().json(&cancel).send().expect(202);
        server.wait_for_a_cancelled_call();
    }
}

#[test]
fn a_message_outside_a_session_is_refused() {
    let sandbox = probe();
    let http = Listening::open(&sandbox, &["--http"]);
    http.post(&ping()).send().refused(400, "Session ID is required");
    http.post(&ping()).header("mcp-session-id", "unknown").send().refused(404, "Session not found");
    let sse = Listening::open(&sandbox, &["--sse"]);
    sse.post(&ping()).send().refused(405, "use --http");
    sse.post(&ping()).target("/mcp?session_id=unknown").send().refused(404, "no such session");
}

#[test]
fn a_revoked_tool_stops_working_in_an_open_session() {
    let sandbox = probe();
    let server = Listening::open(&sandbox, &["--http"]);
    let echo = server.session().json(&call("echo", json!({"text": "hello"})));
    assert_eq!(echo.send().message()["result"]["structuredContent"]["text"], "hello");
    sandbox.run(["grant", "probe", "tools.deny=echo"]).ok();
    assert_eq!(echo.send().message()["result"]["structuredContent"]["error"]["code"], "not_granted");
}

#[test]
fn a_plugin_tells_one_session_from_another() {
    let sandbox = probe();
    let (server, ask) = (Listening::open(&sandbox, &["--http"]), call("context", json!({})));
    let (first, second) = (server.session(), server.session());
    let [one, again, other] = [&first, &first, &second]
        .map(|session| session.json(&ask).send().message()["result"]["structuredContent"]["client_id"].take());
    assert!(one.is_string() && one == again && one != other, "{one} {again} {other}");
}
