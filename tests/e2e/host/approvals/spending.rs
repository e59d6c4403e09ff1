//! What uses a proof up, and what does not.

use std::net::TcpListener;
use std::sync::{Mutex, mpsc};

use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Run, Sandbox, TestPlugin};
use serde_json::{Value, json};

use super::{Setup, agreeable_server, arguments, assert_says, reference};

fn decline(sandbox: &Sandbox, reference: &str) -> String {
    let dialogue = [(Sandbox::APPROVAL_PROMPT, "no")];
    Run::on_terminal(sandbox.command(["approve", reference]), &dialogue).fails_with("nothing was approved")
}

fn outcomes(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.records(&["--event", "approval"]).iter_mut().map(|record| record["outcome"].take()).collect()
}

#[test]
#[cfg(target_os = "linux")]
fn a_token_that_is_minted_anew_keeps_the_approval_and_another_command_voids_it() {
    let backend = agreeable_server();
    let table = |format: &str| {
        format!("endpoints.api = {{ origin = {:?}, bearer.command = [\"date\", \"+{format}\"] }}", backend.origin())
    };
    let sandbox = TestPlugin::probe().sandbox(&table("token-%s%N"));
    sandbox.init_approver();
    let call = || sandbox.run(["call", "guarded", &arguments().to_string()]);
    let approve = || {
        let refusal: Value = serde_json::from_str(&call().stdout).unwrap();
        sandbox.approve(refusal["error"]["reference"].as_str().unwrap());
    };
    approve();
    call().ok();
    approve();
    sandbox.configure(&sandbox.config().replace("token-", "admin-"));
    call().fails_with("policy_denied");
    assert_eq!(backend.requests().len(), 1);
}

#[test]
fn a_proof_is_not_spent_when_nothing_was_sent() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let sandbox = TestPlugin::probe().sandbox(&format!("endpoints.api.origin = \"http://{closed}\""));
    sandbox.init_approver();
    let client = sandbox.serve(&[]);
    let launch = json!({"method": "POST", "target": "/items/launch"});
    for (tool, arguments) in [("guarded", arguments()), ("request", launch)] {
        sandbox.approve(&reference(client.call(tool, arguments.clone()), "policy_denied"));
        for _ in 0..2 {
            client.call(tool, arguments.clone()).refused("unreachable");
        }
    }
    assert_eq!(outcomes(&sandbox)[..5], ["signed", "redeemed", "returned", "redeemed", "returned"]);
}

#[test]
fn a_proof_is_spent_when_the_request_may_have_arrived() {
    let backend = Server::start(|_| Response::hang_up());
    let sandbox = TestPlugin::probe().sandbox(&format!("endpoints.api.origin = {:?}", backend.origin()));
    sandbox.init_approver();
    let client = sandbox.serve(&[]);
    sandbox.approve(&reference(client.call("guarded", arguments()), "policy_denied"));
    assert_says(&client.call("guarded", arguments()).refused("failed"), "its outcome is unknown");
    client.call("guarded", arguments()).refused("policy_denied");
}

#[test]
fn a_call_that_only_reads_uses_its_approval_up() {
    let setup = Setup::new("approval.require = \"echo\"");
    let echo = || setup.client.call("echo", json!({"text": "once"}));
    setup.sandbox.approve(&reference(echo(), "policy_denied"));
    echo().ok();
    echo().refused("policy_denied");
}

#[test]
fn declining_voids_an_earlier_proof_and_any_copy_of_it() {
    let setup = Setup::new("");
    let asked = setup.ask();
    let proof = setup.take_proof(&asked);
    assert_says(&decline(&setup.sandbox, &asked), "the earlier approval of this call is void");
    setup.ask();
    setup.put_proof(&asked, proof);
    setup.guarded().refused("approval_invalid");
    setup.assert_sent(0);
}

#[test]
fn a_proof_that_was_declined_while_a_call_held_it_does_not_come_back() {
    let setup = Setup::new("approval.require = \"file\"");
    let stall = || setup.client.begin("file", json!({"op": "stall"}));
    let asked = reference(stall().wait(), "policy_denied");
    setup.sandbox.approve(&asked);
    let holder = stall();
    setup.client.wait_until(|client| !client.progress().is_empty());
    reference(stall().wait(), "policy_denied");
    decline(&setup.sandbox, &asked);
    holder.cancel();
    setup.client.wait_until(|_| !setup.sandbox.records(&["--outcome", "cancelled"]).is_empty());
    stall().wait().refused("policy_denied");
}

#[test]
#[cfg(unix)]
fn a_write_that_is_cut_off_says_that_its_outcome_is_unknown() {
    let (release, held) = mpsc::channel::<()>();
    let held = Mutex::new(held);
    let backend = Server::start(move |_| {
        _ = held.lock().unwrap().recv();
        Response::new(200)
    });
    let sandbox = TestPlugin::probe().sandbox(&format!("endpoints.api.origin = {:?}", backend.origin()));
    let mut client = sandbox.serve(&[]);
    let assert_recorded = || {
        let record = sandbox.last_record("call");
        assert_eq!([&record["outcome"], &record["targets"][0]["outcome"]], ["cancelled", "unknown"]);
    };
    let cancelled = client.begin("request", arguments());
    client.wait_until(|_| backend.requests().len() == 1);
    cancelled.cancel();
    client.wait_until(|_| !sandbox.records(&["--event", "call"]).is_empty());
    assert_recorded();

    let mut timed = arguments();
    timed["timeout_milliseconds"] = 300.into();
    assert_says(&client.call("request", timed).refused("timeout"), "its outcome is unknown");

    let (sent, ended) = (backend.requests().len(), client.begin("request", arguments()));
    client.wait_until(|_| backend.requests().len() > sent);
    client.stop(rustix::process::Signal::TERM);
    assert_says(&ended.wait().refused("cancelled"), "POST api.write; its outcome is unknown");
    assert_recorded();
    drop(release);
}
