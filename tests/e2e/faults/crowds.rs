use bulkhead_tests::soak::{CYCLE, Soak};
use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Client, Outcome, Sandbox, TestPlugin};
use serde_json::{Value, json};

use super::{audited, reference};

/// Sends every call before it waits for any.
fn at_once(clients: &[Client], calls: &[(&str, Value)]) -> Vec<Outcome> {
    let to_all =
        calls.iter().flat_map(|(tool, arguments)| clients.iter().map(|client| client.begin(tool, arguments.clone())));
    to_all.collect::<Vec<_>>().into_iter().map(|call| call.wait()).collect()
}

#[test]
fn eight_servers_on_a_new_home_share_one_chain_one_store_and_one_approval() {
    let (sandbox, backend) = (Sandbox::with_cold_cache(), Server::start(|_| Response::new(200)));
    sandbox.install(&TestPlugin::probe());
    sandbox.configure_trusting(&format!("[plugins.probe]\nendpoints.api.origin = {:?}", backend.origin()));
    sandbox.init_approver();
    let clients: Vec<_> = (0..8).map(|_| sandbox.serve(&[])).collect();
    let guarded = ("guarded", json!({"target": "/open/x"}));
    let increment = ("store", json!({"op": "increment", "key": "count"}));

    let references: Vec<_> = at_once(&clients, std::slice::from_ref(&guarded)).into_iter().map(reference).collect();
    assert!(references.iter().all(|reference| *reference == references[0]));
    sandbox.approve_with(&references[0], &["--ttl-seconds", "300"]);
    assert!(!sandbox.home().join("cache").exists());

    let calls: Vec<_> = [guarded, increment].into_iter().cycle().take(49).collect();
    let (refused, passed): (Vec<_>, Vec<_>) = at_once(&clients, &calls).into_iter().partition(|call| call.is_error);
    refused.into_iter().for_each(|refusal| _ = reference(refusal));
    assert_eq!((passed.len(), backend.requests().len()), (8 * 24 + 1, 1));
    assert_eq!(audited(&sandbox, &["--event", "call"]), 400);
    assert_eq!(audited(&sandbox, &["--outcome", "redeemed"]), 1);
    assert_eq!(clients[0].call("store", json!({"op": "get", "key": "count"})).ok(), 8 * 24);
    assert_eq!(sandbox.cache_entries().len(), 1);
}

#[test]
fn thousands_of_mixed_calls_leave_no_descriptor_behind() {
    let soak = Soak::start();
    (0..10).for_each(|number| soak.call(number));
    let descriptors = soak.descriptors();
    soak.run(0..10 * CYCLE);
    // Idle connections close after a few seconds.
    soak.client.wait_until(|_| soak.descriptors() <= descriptors);
}
