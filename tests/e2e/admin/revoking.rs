use bulkhead_tests::parampilot::{Backend, Profile, bulkhead_command};
use bulkhead_tests::{Client, Lifecycle, Sandbox, assert_says};
use serde_json::json;

/// ParamPilot with all its variables set, and a config that holds it back.
fn held_back(backend: &Backend) -> (Sandbox, impl Fn(&Sandbox) -> Client) {
    let sandbox = Sandbox::new();
    sandbox.run(["grant", "parampilot", "tools.deny=campaign_get", "approval.require=campaigns_list"]).ok();
    (sandbox, |sandbox: &Sandbox| Client::start(bulkhead_command(sandbox, backend, Profile::Read), Lifecycle::Discover))
}

#[test]
fn a_revoked_plugin_has_nothing_until_it_is_granted_again() {
    let backend = Backend::start();
    let (sandbox, serve) = held_back(&backend);
    let running = serve(&sandbox);
    assert!(!running.tools().is_empty());
    sandbox.run(["revoke", "parampilot"]).ok();
    let restarted = serve(&sandbox);
    assert!(running.tools().is_empty() && restarted.tools().is_empty());
    assert_says(&running.call("campaigns_list", json!({})).text, "it was revoked");
    assert_says(&restarted.stderr(), "bulkhead grant parampilot");
    assert_says(&sandbox.run(["plugin", "inspect", "parampilot"]).ok(), "Not served: it was revoked");
    assert!(backend.exchanges().is_empty());

    sandbox.run(["grant", "parampilot"]).ok();
    for client in [running, restarted] {
        client.call("campaigns_list", json!({})).ok();
    }
}

#[test]
fn a_revoked_endpoint_is_not_reached_through_variables_or_flags() {
    let backend = Backend::start();
    let sandbox = Sandbox::new();
    let serve = || {
        let mut command = bulkhead_command(&sandbox, &backend, Profile::Read);
        command.args(["--grant", &format!("parampilot.endpoints.api={}", backend.origin())]);
        Client::start(command, Lifecycle::Discover)
    };
    let running = serve();
    running.call("campaigns_list", json!({})).ok();
    let before = backend.exchanges().len();
    sandbox.run(["revoke", "parampilot", "endpoints.api"]).ok();
    assert_says(&running.call("campaigns_list", json!({})).text, "grant parampilot endpoints.api");
    assert!(serve().tools().is_empty());
    assert_eq!(backend.exchanges().len(), before);
}

#[test]
fn a_revoke_that_would_lift_a_restriction_is_refused() {
    let backend = Backend::start();
    let (sandbox, serve) = held_back(&backend);
    for key in ["tools", "approval"] {
        sandbox.run(["revoke", "parampilot", key]).fails_with("could do more without that");
    }
    assert!(serve(&sandbox).call("campaigns_list", json!({})).is_error);
    assert_says(&sandbox.run(["revoke", "parampilot", "approval.require=campaigns_list"]).ok(), "Lifted");
    serve(&sandbox).call("campaigns_list", json!({})).ok();
}
