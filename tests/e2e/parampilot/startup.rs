//! The variables of an existing setup, and the config that can replace them.

use bulkhead_tests::parampilot::{Backend, Profile, TOKEN, bulkhead_command};
use bulkhead_tests::{Run, Sandbox};
use serde_json::json;

/// Serves until stdin ends, with these variables changed or removed.
fn serve(changes: &[(&str, Option<&str>)]) -> Run {
    let (backend, sandbox) = (Backend::start(), Sandbox::new());
    let mut command = bulkhead_command(&sandbox, &backend, Profile::Read);
    for (name, value) in changes {
        match value {
            Some(value) => command.env(format!("PARAMPILOT_{name}"), value.replace("HOST", &backend.origin()[7..])),
            None => command.env_remove(format!("PARAMPILOT_{name}")),
        };
    }
    let run = Run::of(&mut command);
    assert!(run.stdout.is_empty() && !run.stderr.contains(TOKEN) && backend.exchanges().is_empty(), "{run:?}");
    run
}

#[test]
fn the_token_and_the_url_are_required() {
    for token in [None, Some(""), Some(" \t")] {
        serve(&[("API_TOKEN", token)]).fails_with("PARAMPILOT_API_TOKEN is required");
    }
    for url in [None, Some("")] {
        serve(&[("API_URL", url)]).fails_with("PARAMPILOT_API_URL is required");
    }
}

#[test]
fn the_url_is_a_bare_origin_with_https_or_on_loopback() {
    let urls = [
        "http://HOST/papi",
        "http://HOST?a=1",
        "http://HOST#a",
        "http://ada:hunter2@HOST",
        "http://127.0.0.1:0",
        "http://parampilot.invalid",
        "ftp://HOST",
        "HOST",
    ];
    for url in urls {
        let printed = serve(&[("API_URL", Some(url))]).fails_with("PARAMPILOT_API_URL");
        assert!(printed.contains("origin") && !printed.contains("hunter2"), "{url}: {printed}");
    }
    serve(&[("API_URL", Some("https://HOST"))]).ok();
}

#[test]
fn the_flags_and_the_policy_are_checked() {
    for name in ["ENABLE_MUTATIONS", "ENABLE_HIGH_IMPACT", "SCHEMA_COMPATIBILITY"] {
        serve(&[(name, Some("perhaps"))]).fails_with(&format!("PARAMPILOT_{name}"));
    }
    serve(&[("ENABLE_HIGH_IMPACT", Some("1"))]).fails_with("PARAMPILOT_ENABLE_MUTATIONS");
    serve(&[("ENABLE_MUTATIONS", Some("0")), ("ENABLE_HIGH_IMPACT", Some("0"))]).ok();
}

#[test]
fn the_approval_variables_are_said_to_be_replaced() {
    assert!(!serve(&[]).stderr.contains("PARAMPILOT_APPROVAL"));
    for name in ["APPROVAL_DIRECTORY", "APPROVAL_KEY_FILE"] {
        let run = serve(&[(name, Some("/no/longer/there"))]);
        assert!(run.stderr.contains(name) && run.stderr.contains("bulkhead approve"), "{run:?}");
        run.ok();
    }
}

#[test]
fn a_config_can_replace_the_variables() {
    let (backend, sandbox) = (Backend::start(), Sandbox::new());
    let (origin, file) = (backend.origin(), sandbox.write("token", format!("{TOKEN}\r\n")));
    sandbox.configure(&format!(
        "[plugins.parampilot]
        endpoints.api = {{ origin = {origin:?}, bearer = {{ file = {file:?} }} }}
        settings.mutations = true
        tools.deny = [\"experiment_patch\"]"
    ));
    let client = sandbox.serve(&[]);
    assert_eq!(client.tools().len(), 30);
    let created = client.call("campaign_create", json!({"logical_key": "key-0001", "request": {"name": "A"}})).ok();
    assert_eq!(created["data"]["name"], "A");
}
