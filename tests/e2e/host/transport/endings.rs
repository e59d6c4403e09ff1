use std::io::Write;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::pipes::Piped;
use super::{assert_says, call, endless_call, eventually, initialize, ping, probe};

#[test]
fn after_stdin_closes_a_short_call_finishes_and_a_longer_one_is_cancelled() {
    let sandbox = probe();
    let mut server = Piped::greeted(&mut sandbox.command(["serve"]));
    let mut longer = endless_call();
    longer["params"]["arguments"]["milliseconds"] = json!(4000);
    server.send(longer.to_string());
    assert_eq!(server.message()["params"]["progressToken"], "endless");
    let mut short = call("wait", json!({"steps": [1], "milliseconds": 50}));
    short["id"] = json!("short");
    // With no line break, as from printf.
    write!(server.child.stdin.take().unwrap(), "{short}").unwrap();

    assert_eq!(server.message()["result"]["structuredContent"], json!({"waited": true}));
    assert_eq!(server.message()["result"]["structuredContent"]["error"]["code"], "cancelled");
    assert!(server.wait().success());
}

#[test]
fn a_signal_answers_the_call_under_way() {
    let sandbox = probe();
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let mut server = Piped::greeted(&mut sandbox.command(["serve"]));
        server.send(endless_call().to_string());
        assert_eq!(server.message()["params"]["progressToken"], "endless");
        kill_process(Pid::from_child(&server.child), signal).unwrap();
        assert_eq!(server.message()["result"]["structuredContent"]["error"]["code"], "cancelled");
        assert!(server.wait().success());
    }
}

#[test]
fn a_refusal_goes_out_although_stdin_has_closed() {
    let sandbox = probe();
    let mut server = Piped::start(&mut sandbox.command(["serve"]));
    server.send("not json");
    server.close_stdin();
    assert_says(&server.line(), "not valid JSON");
    assert!(server.wait().success());
}

#[test]
fn a_closed_stdout_ends_the_server() {
    let sandbox = probe();
    let mut server = Piped::start(&mut sandbox.command(["serve"]));
    server.child.stdout.take();
    // Another test's child may hold the pipe for a moment, between its fork and its exec.
    let status = eventually(|| {
        _ = writeln!(server.child.stdin.as_ref().unwrap(), "{}", ping());
        server.child.try_wait().unwrap()
    });
    assert!(status.success());
}

#[test]
fn an_unread_stdout_does_not_keep_the_server() {
    let sandbox = probe();
    let mut overflowing = ping();
    overflowing["id"] = json!("x".repeat(2 << 20));
    for opening in [vec![], vec![initialize()]] {
        for signal in [None, Some(Signal::TERM)] {
            let mut server = Piped::start(&mut sandbox.command(["serve"]));
            opening.iter().chain([&overflowing]).for_each(|message| server.send(message.to_string()));
            match signal {
                Some(signal) => kill_process(Pid::from_child(&server.child), signal).unwrap(),
                None => server.close_stdin(),
            }
            assert!(server.wait().success());
        }
    }
}
