use bulkhead_tests::papio::Answer;
use bulkhead_tests::{Client, Lifecycle};
use serde_json::{Value, json};

use super::{DATA, Papio, assert_says, text};

#[test]
fn the_variable_or_the_setting_swaps_the_facade_for_the_mirror() {
    let papio = Papio::start();
    let mut command = papio.sandbox.command(["serve"]);
    command.env("PAPIO_MCP_SURFACE", " Mirror ");
    let mut names = Client::start(command, Lifecycle::Initialize).tool_names();
    assert_eq!(names, Papio::with("settings.surface = \"mirror\"").client.tool_names());

    let commands = papio.client.call("papio_command_search", json!({})).ok();
    let mirrored = commands.as_array().unwrap().iter().map(|one| text(&one["name"]).replace([' ', '-'], "_"));
    let composites = ["acquire_batch", "batch_wait", "changes"].map(String::from);
    let mut expected: Vec<String> = mirrored.chain(composites).map(|name| format!("papio_{name}")).collect();
    names.sort();
    expected.sort();
    assert_eq!(names, expected);
    assert_says(&papio.client.call("papio_status", json!({})).refused("not_granted"), "settings.surface=mirror");
}

#[test]
fn flags_are_parameters_with_the_same_checks() {
    let papio = Papio::with("settings.surface = \"mirror\"");
    let tools = papio.client.tools();
    let tool = |name: &str| tools.iter().find(|tool| tool["name"] == name).unwrap();
    let properties = &tool("papio_artifacts_text")["inputSchema"]["properties"];
    let types = ["max-bytes", "pages", "sha256", "args"].map(|name| &properties[name]["type"]);
    assert_eq!(types, ["number", "string", "boolean", "string"]);
    assert_eq!(tool("papio_status")["inputSchema"]["properties"], json!({}));
    assert_eq!(tool("papio_status")["annotations"]["readOnlyHint"], true);
    assert_eq!(tool("papio_zotio_apply")["annotations"]["destructiveHint"], true);

    papio.client.call("papio_search", json!({"args": "'a b'", "oa-only": true, "limit": 3})).ok();
    for flags in [json!({"config": "/tmp/x"}), json!({"json": false}), json!({"args": "--json"}), json!({"limit": 0.5})]
    {
        papio.client.call("papio_search", flags).refused("invalid_argument");
    }
    papio.client.call("papio_browser_use", json!({})).refused("policy_denied");
    papio.client.call("papio_command_run", json!({"name": "status"})).refused("not_granted");
    assert_eq!(papio.daemon.take_lines(), ["search|--json|--oa-only=true|--limit=3|--|a b"]);
}

/// The host accepts the line, and a read-only tool has a read-only shape.
#[test]
fn every_command_runs_with_all_of_its_flags() {
    let papio = Papio::with("settings.surface = \"mirror\"\napproval.waive = \"papio.*\"\ndirs.files = \"~/lists\"");
    papio.sandbox.write("lists/7", "");
    papio
        .sandbox
        .write(&format!("{DATA}/zotio/plans/7.json"), json!({"job_id": "7", "confirmation_sha256": "7"}).to_string());
    papio.daemon.script("jobs get", Answer::json(json!({"job": {}})));
    let composites = ["papio_acquire_batch", "papio_batch_wait", "papio_changes", "papio_version"];
    for tool in papio.client.tools().iter().filter(|tool| !composites.contains(&text(&tool["name"]))) {
        let properties = tool["inputSchema"]["properties"].as_object().unwrap();
        let arguments = properties.iter().map(|(name, property)| {
            let value = match property["type"].as_str() {
                _ if name == "args" => {
                    text(&property["description"]).split(' ').map(|_| "7 ").collect::<String>().into()
                }
                Some("boolean") => json!(name != "wait"),
                Some("number") => json!(7),
                _ => json!("7"),
            };
            (name.clone(), value)
        });
        let outcome = papio.client.call(text(&tool["name"]), arguments.collect::<Value>());
        // Any before it looked something up for a review.
        let line = papio.daemon.take_lines().pop().unwrap_or_else(|| panic!("{}: {}", tool["name"], outcome.text));
        assert!(format!("papio_{}", line.replace(['|', '-'], "_")).starts_with(text(&tool["name"])), "{line}");
        for flag in properties.keys().filter(|name| *name != "args") {
            assert_says(&line, &format!("|--{flag}="));
        }
    }
}
