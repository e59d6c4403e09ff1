//! The stand-in's own checks, which the other tests rely on and a correct client never trips.

use std::env;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use bulkhead_tests::parampilot::{Backend, DOCUMENT, HOLD_ALL_TO_DOCUMENT, TOKEN};
use bulkhead_tests::{Run, test_data};
use serde_json::json;

/// Sends a request with the token, and returns its status.
fn send(backend: &Backend, method: &str, target: &str, headers: &str, body: &str) -> u16 {
    let mut stream = TcpStream::connect(&backend.origin()["http://".len()..]).unwrap();
    let kind = if body.is_empty() { "" } else { "Content-Type: application/json\r\n" };
    let head = format!("Authorization: Bearer {TOKEN}\r\n{headers}{kind}Content-Length: {}\r\n", body.len());
    write!(stream, "{method} /papi/v2{target} HTTP/1.1\r\n{head}\r\n{body}").unwrap();
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

/// Asserts the status of each, and then gives `check` the words of its violation.
fn send_requests_that_break_the_api(check: impl Fn(&Backend, &str)) {
    let backend = Backend::start();
    let start = format!("/campaigns/{}/start/", backend.configured());
    let (key, revision) = ("Idempotency-Key: key-0001\r\n", "If-Match: \"campaign-v0\"\r\n");
    let cases = [
        ("POST", start.as_str(), revision, "{}", 400, "Idempotency-Key is missing"),
        ("POST", &start, key, "{}", 428, "If-Match is missing"),
        ("POST", "/campaigns/", key, r#"{"name": "A", "settings": null}"#, 422, "request/settings"),
        ("POST", "/campaigns/", "Idempotency-Key: short\r\n", r#"{"name": "A"}"#, 201, "Idempotency-Key"),
        ("GET", "/campaigns/?limit=501", "", "", 422, "limit"),
        ("GET", "/campaigns/?order=name", "", "", 200, "order is not a parameter"),
        ("GET", "/campaigns/", "", "{}", 200, "a body"),
        ("GET", "/campaigns/1/", "", "", 404, "campaign_id"),
        ("GET", "/campaigns", "", "", 404, "no such operation"),
    ];
    for (method, target, headers, body, status, violation) in cases {
        assert_eq!(send(&backend, method, target, headers, body), status, "{violation}");
        check(&backend, violation);
    }
}

#[test]
fn it_answers_requests_that_break_the_api() {
    send_requests_that_break_the_api(|backend, _| backend.excuse_violations());
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA"]
fn it_reports_requests_that_break_the_api() {
    send_requests_that_break_the_api(|backend, violation| {
        let found = backend.take_violations();
        assert!(found.len() == 1 && found[0].contains(violation), "expected {violation}: {found:?}");
    });
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA"]
fn it_reports_its_own_replies_too() {
    let backend = Backend::start();
    backend.announce("user", json!({"id": "not-a-uuid", "username": "owner"}));
    assert_eq!(send(&backend, "GET", "/availability/", "", ""), 200);
    let found = backend.take_violations();
    assert!(found.len() == 1 && found[0].contains("reply/user/id"), "{found:?}");
}

/// Runs ParamPilot's default tests again, so that they need no outside data themselves.
#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA"]
fn every_exchange_of_the_default_tests_fits_the_openapi_document() {
    // Fails once here, and not in each of those tests.
    test_data(DOCUMENT);
    let mut tests = Command::new(env::current_exe().unwrap());
    let run = Run::of(tests.arg("parampilot::").env(HOLD_ALL_TO_DOCUMENT, "1"));
    assert!(run.code == Some(0) && !run.stdout.contains(" 0 passed"), "{}{}", run.stdout, run.stderr);
}
