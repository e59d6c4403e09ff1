//! What users stored with the released commit opens whole.

use std::fs;

use bulkhead_tests::{Run, Sandbox, assert_says};
use serde_json::json;

fn released_user() -> Sandbox {
    let (sandbox, fixture) = (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/released"));
    // Git keeps no modes, and no empty folders.
    let copy = r#"umask 077; cp -R "$0"/home/. .bulkhead; cp -R "$0"/documents .; mkdir work notes"#;
    Run::of(sandbox.program("sh").args(["-ec", copy, fixture])).ok();
    sandbox
}

#[test]
fn the_config_package_hold_store_and_jobs_are_as_they_were() {
    let sandbox = released_user();
    let (config, client) = (sandbox.config(), sandbox.serve(&[]));
    let context = client.call("context", json!({})).ok();
    assert_eq!([&context["settings"]["label"], &context["remaining_seconds"]], [&json!("kept"), &json!(77.0)]);
    client.call("count", json!({})).refused("not_granted");
    assert_eq!(client.call("store", json!({"op": "get", "key": "k"})).ok(), "kept");
    let job = client.call("program", json!({"op": "all"})).ok()["jobs"][0]["id"].take();
    assert_eq!(client.call("program", json!({"op": "output", "id": job})).ok()["stdout"], "-- from a job\n");

    let roots = |slot| client.call("file", json!({"op": "roots", "slot": slot}));
    assert_eq!(roots("work").ok(), json!([sandbox.path("work")]));
    assert_says(&roots("notes").refused("not_granted"), "`dirs.notes` is on hold");
    assert_says(&sandbox.run(["grant", "probe", "--held"]).ok(), "+ write .md files");
    assert_eq!(roots("notes").ok(), json!([sandbox.path("notes")]));
    assert_eq!(sandbox.config(), config);
}

#[test]
fn the_keys_approve_and_sign_and_the_audit_chain_goes_on() {
    let sandbox = released_user();
    sandbox.run(["audit", "verify"]).ok();
    let formats: Vec<_> = sandbox.records(&[]).iter_mut().map(|record| record["format"].take()).collect();
    assert_eq!(formats, [1, 1, 1, 1, 1, 2], "its five records, and that the config was found");
    assert_says(&sandbox.run(["audit", "summary", "--since", "2000-01-01"]).ok(), " of probe");
    assert_eq!(sandbox.run(["approve", "--json"]).json()[0]["arguments"], json!({"text": "waits"}));
    let client = sandbox.serve(&[]);
    let echo = || client.call("echo", json!({"text": "passes"}));
    sandbox.approve(echo().error()["error"]["reference"].as_str().unwrap());
    echo().ok();
    assert_eq!(sandbox.run(["audit", "verify", "--json"]).json()["records"], 11);

    let plugin = bulkhead_tests::TestPlugin::echo();
    sandbox.write("component.wasm", plugin.component);
    sandbox.write("manifest.json", serde_json::to_vec(&plugin.manifest).unwrap());
    sandbox.run(["plugin", "pack", "--component", "component.wasm", "--manifest", "manifest.json"]).ok();
    assert_says(&sandbox.run(["plugin", "verify", "echo.wasm"]).ok(), "Publisher: self");
}

#[test]
fn a_journal_resumes() {
    let sandbox = released_user();
    let journal = || fs::read_to_string(sandbox.path("documents/contract.changex")).unwrap();
    let (before, client) = (journal(), sandbox.serve(&[]));
    let handle = client.call("open_tracked", json!({"path": "contract.docx"})).ok()["handle"].take();
    assert_says(&client.call("get_outline", json!({"handle": handle})).text, "within 45 days");
    let edit =
        json!({"handle": handle, "op": "replace_text", "node_id": "p:00000001", "before": "shall", "after": "will"});
    assert_eq!(client.call("edit", edit).ok()["seq"], 2);
    assert!(journal().starts_with(&before));
}
