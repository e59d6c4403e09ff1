//! The config while an editor saves it.

use std::fs;

use bulkhead_tests::{PUBLISHER, Pending, Sandbox, TestPlugin};
use serde_json::json;

use super::assert_says;

fn held_back() -> (Sandbox, String) {
    let sandbox = TestPlugin::probe().sandbox("");
    let whole = format!(
        "[trust]\ntests = '{}'\n[plugins.probe]\ntools.deny = 'count'\napproval.require = 'echo'\n",
        PUBLISHER.public()
    );
    sandbox.configure(&whole);
    (sandbox, whole)
}

fn passes(call: Pending) -> bool {
    call.try_wait().is_ok_and(|outcome| !outcome.is_error)
}

#[test]
fn no_state_that_a_save_passes_through_lifts_a_restriction() {
    let (sandbox, whole) = held_back();
    let (client, file) = (sandbox.serve(&["--plugin", "probe"]), sandbox.home().join("config.toml"));
    client.call("typed", json!({})).ok();
    let cuts = whole.match_indices('\n').map(|(end, _)| Some(&whole[..end]));
    for state in cuts.chain([Some(""), None]) {
        state.map_or_else(|| fs::remove_file(&file), |text| fs::write(&file, text)).unwrap();
        let calls = [client.begin("count", json!({})), client.begin("echo", json!({"text": ""}))];
        assert!(calls.map(passes) == [false; 2], "{state:?}");
        fs::write(&file, &whole).unwrap();
        client.wait_until(|client| passes(client.begin("typed", json!({}))));
    }
}

#[test]
fn an_edit_by_hand_narrows_at_once_and_widens_once_it_has_settled() {
    let (sandbox, whole) = held_back();
    let client = sandbox.serve(&[]);
    sandbox.configure(&whole.replace("'count'", "'typed'"));
    client.call("typed", json!({})).refused("not_granted");
    client.wait_until(|client| passes(client.begin("count", json!({}))));
}

#[test]
fn once_there_was_a_config_a_new_server_serves_nothing_without_it() {
    let (sandbox, whole) = held_back();
    sandbox.run(["tools"]).ok();
    fs::remove_file(sandbox.home().join("config.toml")).unwrap();
    sandbox.run(["tools", "--plugin", "changex"]).fails_with("is empty or missing");
    sandbox.configure("");
    let client = sandbox.serve(&["--plugin", "probe"]);
    assert!(client.tools().is_empty());
    assert_says(&client.stderr(), "is empty or missing");
    sandbox.configure(&whole);
    client.wait_until(|client| !client.tools().is_empty());
}

#[test]
fn a_call_waits_for_an_edited_setting_to_settle() {
    let sandbox = TestPlugin::probe().sandbox("settings.label = 'old'");
    let client = sandbox.serve(&[]);
    sandbox.configure_trusting("[plugins.probe]\nsettings.label = 'new'");
    assert_eq!(client.call("context", json!({})).ok()["settings"]["label"], "new");
}
