//! Downloads and uploads, which the host streams between a granted file and an endpoint.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::{Mutex, mpsc};

use bulkhead_signing::Digest;
use bulkhead_tests::Outcome;
use bulkhead_tests::web::{Response, Server};
use serde_json::json;

use super::{Desk, TOKEN, agreeable_server, assert_says, probe_table, reference_of};

fn desk_on(server: &Server, more: &str) -> Desk {
    let desk = Desk::new(&probe_table(server, more));
    desk.sandbox.write("token", TOKEN);
    desk
}

fn download(desk: &Desk, target: &str, path: &str) -> Outcome {
    desk.client.call("request", json!({"target": target, "download": path}))
}

fn upload(desk: &Desk, target: &str, path: &str) -> Outcome {
    desk.client.call("request", json!({"method": "POST", "target": target, "body": "head ", "upload": path}))
}

#[test]
fn a_file_larger_than_the_plugins_memory_goes_both_ways_unchanged() {
    let large: Vec<u8> = (0..=255).cycle().take(9 << 20 | 7).collect();
    let served = large.clone();
    let server =
        Server::start(move |request| Response::new(200).body(if request.method == "GET" { &served[..] } else { &[] }));
    let desk = desk_on(&server, "limits = { memory_mb = 4, response_kb = 64 }");
    let saved = download(&desk, "/open/large", "new/large.bin").ok();
    assert_eq!((&saved["size"], &saved["sha256"]), (&json!(large.len()), &json!(Digest::of(&large).to_string())));
    assert!(fs::read(desk.path("new/large.bin")).unwrap() == large);
    upload(&desk, "/items/1", "new/large.bin").ok();
    assert!(server.requests()[1].body == [b"head ", &large[..]].concat());
    let files = desk.sandbox.records(&["--event", "call", "--file", desk.path("new/large.bin").to_str().unwrap()]);
    assert_eq!(files.len(), 2);
}

#[test]
fn a_download_that_is_refused_or_fails_leaves_nothing() {
    let server = Server::start(|request| match request.path() {
        "/open/secret" => Response::new(200).body(format!("{}{TOKEN}\n", "row\n".repeat(100_000))),
        "/open/large" => Response::new(200).body(vec![0; 2 << 20]),
        _ => Response::new(404).body("no such file"),
    });
    let desk = desk_on(&server, "limits.written_mb = 1");
    download(&desk, "/open/x", "a.txt").refused("conflict");
    download(&desk, "/open/x", "../outside").refused("not_granted");
    download(&desk, "/open/x", ".git/hooks/pre-commit").error();
    assert_says(
        &desk.client.call("look", json!({"target": "/open/x", "download": "b"})).refused("forbidden"),
        "read-only",
    );
    assert!(server.requests().is_empty());

    assert_says(&download(&desk, "/open/secret", "b.csv").refused("forbidden"), "was not saved");
    assert_eq!(desk.sandbox.records(&["--event", "redaction"]).len(), 1);
    assert_says(&download(&desk, "/open/large", "b.csv").refused("limit_exceeded"), "written_mb");
    assert_eq!(download(&desk, "/open/gone", "b.csv").ok()["body"], "no such file");
    assert_eq!((desk.sandbox.files_in("work"), desk.text("a.txt")), (vec![desk.path("a.txt")], "the user's".into()));
}

#[test]
fn a_file_that_someone_saves_during_a_download_stays_theirs() {
    let (release, held) = mpsc::channel();
    let held = Mutex::new(held);
    let server = Server::start(move |_| held.lock().unwrap().recv().map(|()| Response::new(200).body("ours")).unwrap());
    let desk = desk_on(&server, "");
    let pending = desk.client.begin("request", json!({"target": "/open/x", "download": "b.txt"}));
    desk.client.wait_until(|_| !server.requests().is_empty());
    desk.save("b.txt", "theirs");
    release.send(()).unwrap();
    pending.wait().refused("conflict");
    assert_eq!(desk.text("b.txt"), "theirs");
}

#[test]
fn an_upload_breaks_off_when_its_file_is_written_to() {
    const LENGTH: usize = 64 << 20;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let desk = Desk::new(&format!("endpoints.api = \"http://{}\"", listener.local_addr().unwrap()));
    desk.save("large", vec![b'a'; LENGTH]);
    let pending = desk.client.begin("request", json!({"method": "POST", "target": "/items/1", "upload": "large"}));
    let (mut stream, _) = listener.accept().unwrap();
    fs::File::options().append(true).open(desk.path("large")).unwrap().write_all(b"more").unwrap();
    let mut received = Vec::new();
    _ = stream.read_to_end(&mut received);
    assert!(received.len() < LENGTH);
    assert_says(&pending.wait().refused("failed"), "changed while it was being sent");
}

#[test]
fn an_upload_reads_only_what_is_granted_and_an_approval_binds_its_contents() {
    let server = agreeable_server();
    let desk = desk_on(&server, "");
    desk.sandbox.init_approver();
    upload(&desk, "/items/1", "~/token").error();
    upload(&desk, "/items/1", "absent").refused("not_found");
    assert_says(&desk.sandbox.approve(&reference_of(upload(&desk, "/items/launch", "a.txt"))), "a.txt");
    desk.save("a.txt", "the other's");
    upload(&desk, "/items/launch", "a.txt").refused("policy_denied");
    assert!(server.requests().is_empty());
    desk.sandbox.approve(&reference_of(upload(&desk, "/items/launch", "a.txt")));
    upload(&desk, "/items/launch", "a.txt").ok();
    assert_eq!(server.requests()[0].body, b"head the other's");
}
