//! Who gets in without a token.

use bulkhead_tests::{Run, binary};
use rustix::process::{Pid, Signal, Uid, kill_process};
use rustix::thread::set_thread_uid;
use serde_json::json;

use super::wire::Request;
use super::{Listening, TOKEN, TRANSPORTS, call, ping, probe};

/// Where the server listens, and how a client spells that.
const ROUTES: [(&str, &str); 4] =
    [("127.0.0.1", "127.0.0.1"), ("127.0.0.2", "127.0.0.2"), ("127.0.0.1", "[::ffff:127.0.0.1]"), ("::1", "[::1]")];

/// On Linux each thread has its own user, and a socket belongs to that of the thread that made it.
pub fn as_other_user(work: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        scope.spawn(|| {
            set_thread_uid(Uid::from_raw(54321)).expect("this test needs root");
            work();
        });
    });
}

fn on_every_route(test: impl Fn(Request)) {
    let sandbox = probe();
    for transport in TRANSPORTS {
        for (host, spelling) in ROUTES {
            if host == "::1" && std::net::TcpListener::bind("[::1]:0").is_err() {
                // A machine without IPv6 has no such route, and the server must say so.
                sandbox.run(["serve", transport, "--host", host, "--port", "0"]).fails_with("cannot listen");
                continue;
            }
            test(Listening::open(&sandbox, &[transport, "--host", host]).greeting().through(spelling));
        }
    }
}

#[test]
fn this_user_gets_in() {
    on_every_route(|greeting| _ = greeting.send().expect(200));
}

#[test]
fn a_socket_that_has_been_closed_is_nobodys() {
    let sandbox = probe();
    let server = Listening::open(&sandbox, &["--http"]);
    let (session, pid) = (server.session(), Pid::from_child(&server.child));
    kill_process(pid, Signal::STOP).unwrap();
    rustix::process::waitpid(Some(pid), rustix::process::WaitOptions::UNTRACED).unwrap();
    session.method("DELETE").send_and_leave();
    // A child that another test is starting may hold the socket until its exec.
    std::thread::sleep(std::time::Duration::from_millis(500));
    kill_process(pid, Signal::CONT).unwrap();
    for _ in 0..10 {
        assert_eq!(session.json(&ping()).send().expect(200).message()["result"], json!({}));
    }
}

#[test]
#[ignore = "slow group users: needs root, to connect as another user"]
fn another_user_is_refused() {
    on_every_route(|greeting| {
        as_other_user(|| greeting.send().refused(403, "only programs of the user who started it"));
        greeting.send().expect(200);
    });
}

#[test]
#[ignore = "slow group users: needs root, to connect as another user"]
fn only_a_token_lets_another_user_in() {
    let sandbox = probe();
    let (open, guarded) = (Listening::open(&sandbox, &["--http"]), Listening::with_token(&sandbox, &["--http"]));
    let echo = call("echo", json!({"text": "hello"}));
    let (in_session, stateless) = (open.session().json(&echo), guarded.stateless_call(echo));
    as_other_user(|| {
        in_session.bearer(TOKEN).send().expect(403);
        stateless.send().expect(401);
        assert_eq!(stateless.bearer(TOKEN).send().message()["result"]["structuredContent"]["text"], "hello");
    });
}

#[test]
#[ignore = "slow group users: needs the right to make a user namespace"]
fn a_token_is_required_where_users_cannot_be_told_apart() {
    let sandbox = probe();
    let mut unmapped = sandbox.program("unshare");
    unmapped.arg("--user").arg(binary()).args(["serve", "--http", "--plugin", "absent"]);
    Run::of(&mut unmapped).fails_with("cannot tell which user connects, so the server needs a bearer token");
}
