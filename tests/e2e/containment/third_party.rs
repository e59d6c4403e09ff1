use bulkhead_tests::docx::{Docx, unzip};
use bulkhead_tests::{Sandbox, TestPlugin, assert_says};
use serde_json::{Value, json};

/// All that a client sees of a short redlining, without what differs from run to run.
fn redline(sandbox: &Sandbox, plugin: &str) -> Value {
    sandbox.write("documents/contract.docx", Docx::of(&["The fee is due in 30 days."]).bytes());
    sandbox.write("private/other.docx", Docx::of(&["Secret"]).bytes());
    sandbox.run(["grant", plugin, "dirs.documents=documents"]).ok();
    let client = sandbox.serve(&[]);
    let outside = client.call("open_tracked", json!({"path": "~/private/other.docx"})).error();
    assert_says(outside["detail"].as_str().unwrap(), &format!("bulkhead grant {plugin} dirs.documents="));
    let handle = client.call("open_tracked", json!({"path": "contract.docx"})).ok()["handle"].take();
    let edit = json!({"handle": handle, "op": "replace_text", "node_id": "p:00000001", "before": "30", "after": "60"});
    client.call("edit", edit).ok();
    client.kill();

    let client = sandbox.serve(&[]);
    let text = client.call("read_node", json!({"handle": handle, "node_id": "p:00000001"})).ok()["text"].take();
    assert_eq!(text, "The fee is due in 60 days.");
    assert_eq!(client.call("save_tracked", json!({"handle": handle, "out": "redline.docx"})).ok()["verified"], true);
    let saved = unzip(&std::fs::read(sandbox.path("documents/redline.docx")).unwrap());
    let parts: Vec<_> = saved.iter().map(|(name, bytes)| (name, bytes.len())).collect();
    json!({"tools": client.tools(), "refusal": outside["error"], "parts": parts})
}

#[test]
fn a_built_in_works_alike_from_another_publisher_under_another_name() {
    let elsewhere = TestPlugin::changex().named("redliner").sandbox("");
    assert_eq!(redline(&elsewhere, "redliner"), redline(&Sandbox::new(), "changex"));
}

#[test]
fn a_slot_that_the_manifest_lacks_cannot_be_used() {
    let renamed = TestPlugin::probe().with(|manifest| {
        manifest.endpoints = manifest.endpoints.values().map(|slot| ("other_api".into(), slot.clone())).collect();
        manifest.programs = manifest.programs.values().map(|slot| ("other".into(), slot.clone())).collect();
    });
    let sandbox = renamed.sandbox("");
    let client = sandbox.serve(&[]);
    assert_says(&client.call("request", json!({"target": "/open/x"})).refused("forbidden"), "no `endpoints.api`");
    #[cfg(unix)]
    assert_says(&super::act(&client, &[]).refused("forbidden"), "no `programs.child`");
    super::assert_still_answers(&client);
}
