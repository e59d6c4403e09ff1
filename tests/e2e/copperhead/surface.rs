//! What a client sees before any work: five tools, and their refusals of bad arguments.

use serde_json::json;

use super::workbench::{Cli, Workbench, assert_says, fault};

const SKILL: &str = include_str!("../../../plugins/copperhead/integrations/copperhead/SKILL.md");

#[test]
fn there_are_five_versioned_tools_and_they_are_called_experimental() {
    let bench = Workbench::new(&Cli::stand_in());
    let client = bench.serve();
    let seen = client.tools().into_iter().map(|tool| {
        assert_eq!(tool["_meta"]["schemaVersion"], if tool["name"] == "copperhead_do" { 2 } else { 1 });
        let arguments = tool["inputSchema"]["properties"].as_object().cloned().unwrap_or_default();
        json!([tool["name"], arguments.keys().collect::<Vec<_>>(), tool["annotations"]["readOnlyHint"]])
    });
    let expected = [
        json!(["copperhead_check", [], true]),
        json!(["copperhead_do", ["request", "dry_run", "fix_existing"], false]),
        json!(["copperhead_sync", ["resolve"], false]),
        json!(["copperhead_init", ["path"], false]),
        json!(["copperhead_doctor", [], true]),
    ];
    assert_eq!(seen.collect::<Vec<_>>(), expected);
    assert!(client.resources().is_empty() && client.prompts().is_empty());
    assert_says(&client.instructions(), &["experimental"]);
    assert_says(&client.stderr(), &["experimental"]);
}

#[test]
fn the_skill_names_every_tool() {
    assert!(SKILL.starts_with("---\nname: copperhead\ndescription: "));
    for tool in Workbench::new(&Cli::stand_in()).serve().tool_names() {
        assert_says(SKILL, &[&tool]);
    }
}

#[test]
fn bad_arguments_are_validation_errors_and_start_nothing() {
    let bench = Workbench::initialised(&Cli::stand_in());
    let client = bench.serve();
    for (tool, arguments) in [
        ("copperhead_do", json!({})),
        ("copperhead_do", json!({"request": ""})),
        ("copperhead_do", json!({"request": " \n"})),
        ("copperhead_do", json!({"request": "a\0b"})),
        ("copperhead_do", json!({"request": "x".repeat(10_001)})),
        ("copperhead_do", json!({"request": "Go", "allow_dirty": true})),
        ("copperhead_do", json!({"request": "Go", "model": "other"})),
        ("copperhead_check", json!({"repo": "/"})),
        ("copperhead_init", json!({"force": true})),
        ("copperhead_sync", json!({"resolve": "perhaps"})),
    ] {
        fault(client.call(tool, arguments), "validation");
    }
    assert_eq!(bench.model.runs(), 0);
}

#[test]
fn a_missing_grant_names_its_command() {
    for key in ["dirs.repo", "programs.copperhead"] {
        let bench = Workbench::new(&Cli::stand_in());
        bench.sandbox.run(["revoke", "copperhead", key]).ok();
        let client = bench.serve();
        for tool in ["copperhead_check", "copperhead_init", "copperhead_sync"] {
            assert_says(&fault(client.call(tool, json!({})), "unavailable"), &["bulkhead grant copperhead", key]);
        }
        assert_says(&fault(client.call("copperhead_do", json!({"request": "Go"})), "unavailable"), &[key]);
    }
}

#[test]
fn the_admin_can_demand_approval_for_a_change() {
    let bench = Workbench::initialised(&Cli::stand_in());
    bench.model.play(super::script::set_r1("10k", "22k"));
    bench.sandbox.init_approver();
    bench.grant("approval.require=copperhead.do");
    let refused = bench.ask("Make R1 22k").error();
    assert_eq!((&refused["error"]["kind"], bench.model.runs()), (&json!("refusal"), 0));
    bench.sandbox.approve(refused["error"]["reference"].as_str().unwrap());
    assert_eq!(bench.ask("Make R1 22k").ok()["data"]["status"], "committed");
}
