use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use super::{Listening, TOKEN, TRANSPORTS, assert_says, call, eventually, ping, probe};

const MAX_BODY_BYTES: usize = 16 << 20;

/// These tests hold hundreds of sockets, and other tests run beside them.
fn allow_many_open_files() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
}

#[test]
fn a_body_past_the_limit_is_refused() {
    let sandbox = probe();
    for transport in TRANSPORTS {
        let server = Listening::with_token(&sandbox, &[transport]);
        // The body never comes, so these answers do not wait for it.
        let announced = server.request("POST").header("content-length", &(MAX_BODY_BYTES + 1).to_string());
        announced.send().expect(401);
        announced.bearer(TOKEN).send().refused(413, "at most 16 MiB");

        let chunks = format!("100000\r\n{}\r\n", " ".repeat(1 << 20)).repeat(16) + "1\r\n \r\n";
        let chunked = server.request("POST").bearer(TOKEN).header("transfer-encoding", "chunked");
        chunked.body(chunks).without("content-length").send().refused(413, "at most 16 MiB");
        chunked.body("not a chunk\r\n").without("content-length").send().refused(400, "body is broken");
        server.greeting().bearer(TOKEN).send().expect(200);
    }
}

#[test]
fn a_body_at_the_limit_is_taken() {
    let sandbox = probe();
    let padded = ping().to_string() + &" ".repeat(MAX_BODY_BYTES - ping().to_string().len());
    let http = Listening::open(&sandbox, &["--http"]);
    assert_eq!(http.session().body(padded.clone()).send().message()["result"], json!({}));
    let sse = Listening::open(&sandbox, &["--sse"]);
    let (session, mut events) = sse.sse_session();
    session.body(padded).send().expect(202);
    assert_eq!(events.message()["result"], json!({}));
}

#[test]
fn a_head_past_the_limit_is_refused() {
    let sandbox = probe();
    let server = Listening::open(&sandbox, &["--http"]);
    server.greeting().header("cookie", &"x".repeat(60 << 10)).send().expect(200);
    server.greeting().header("cookie", &"x".repeat(200 << 10)).send().expect(431);
}

#[test]
fn a_bad_message_is_refused_and_its_session_lives_on() {
    let sandbox = probe();
    let (http, sse) = (Listening::open(&sandbox, &["--http"]), Listening::open(&sandbox, &["--sse"]));
    let (sse_session, _events) = sse.sse_session();
    for (session, accepted) in [(http.session(), 200), (sse_session, 202)] {
        for body in [b"".as_slice(), b"{", b"{}", b"\xff", "[".repeat(100_000).as_bytes()] {
            session.body(body).send().expect(400);
        }
        session.json(&ping()).header("content-type", "text/plain").send().refused(415, "application/json");
        session.json(&ping()).method("PUT").send().expect(405);
        session.json(&ping()).header("content-type", "Application/JSON; charset=utf-8").send().expect(accepted);
    }
    let misrouted = http.stateless_call(call("echo", json!({"text": ""}))).header("mcp-name", "count");
    assert_says(&misrouted.send().expect(400).message().to_string(), "Mcp-Name");
}

#[test]
fn connections_past_the_limit_are_turned_away_until_one_closes() {
    let sandbox = probe();
    let server = Listening::open(&sandbox, &["--http"]);
    let greeting = server.greeting();
    allow_many_open_files();
    // An unfinished request keeps its place for longer than an idle connection does.
    let unfinished = greeting.body("").header("content-length", "1").header("expect", "100-continue");
    let mut held: Vec<_> = (0..512).map(|_| unfinished.send().expect(100)).collect();
    greeting.send().refused(503, "limit of 512 connections");
    held.pop();
    eventually(|| (greeting.send().status == 200).then_some(()));
}

#[test]
fn the_stalest_idle_session_makes_room_for_a_new_one() {
    let sandbox = probe();
    let server = Listening::open(&sandbox, &["--http"]);
    let (listening, used_lately, stalest, next) =
        (server.session(), server.session(), server.session(), server.session());
    let _stream = listening.method("GET").send().expect(200);
    for session in [&stalest, &next, &used_lately] {
        session.json(&ping()).send().expect(200).message();
    }
    let greeting = server.greeting();
    for _ in 4..1024 + 1 {
        greeting.send().expect(200).message();
    }
    stalest.json(&ping()).send().expect(404);
    for session in [listening, used_lately, next] {
        session.json(&ping()).send().expect(200);
    }
}

#[test]
fn sse_sessions_past_the_limit_are_refused_until_one_ends() {
    let sandbox = probe();
    let server = Listening::open(&sandbox, &["--sse"]);
    let (greeting, (session, mut events)) = (server.greeting(), server.sse_session());
    allow_many_open_files();
    let mut held: Vec<_> = (1..256).map(|_| greeting.send().expect(200)).collect();
    greeting.send().refused(503, "limit of 256 sessions");
    session.json(&ping()).send().expect(202);
    assert_eq!(events.message()["id"], "ping");
    held.pop();
    eventually(|| (greeting.send().status == 200).then_some(()));
}
