//! Profiles, schemas, resources and the prompt.

use std::collections::BTreeSet;
use std::fs;

use bulkhead_tests::parampilot::{Backend, Profile, SCHEMA_DIGEST, TOKEN, bulkhead_command};
use bulkhead_tests::{Client, Lifecycle, Sandbox, test_data};
use serde_json::{Value, json};

use super::catalog::TOOLS;
use super::lab::*;

const GUIDES: [&str; 7] =
    ["authoring", "errors-concurrency", "experiments", "exposure", "jobs-recovery", "lifecycle", "training"];
const STATUS: &str = "parampilot://status/exposure";

#[test]
fn each_profile_has_its_tools_and_refuses_the_others() {
    let (backend, sandbox) = (Backend::start(), Sandbox::new());
    for (profile, count) in [(Profile::Read, 17), (Profile::Mutation, 31), (Profile::Administration, 41)] {
        for lifecycle in Lifecycle::BOTH {
            let client = Client::start(bulkhead_command(&sandbox, &backend, profile), lifecycle);
            let (listed, hidden): (Vec<_>, Vec<_>) = TOOLS.iter().partition(|tool| tool.profile <= profile);
            let names = BTreeSet::from_iter(client.tool_names());
            assert_eq!(names, listed.iter().map(|tool| tool.name.to_owned()).collect());
            assert_eq!((names.len(), client.resources().len(), client.prompts().len()), (count, 8, 1));
            for tool in hidden {
                let refusal = client.call(tool.name, json!({})).refused("not_granted");
                assert!(refusal.contains("bulkhead grant parampilot settings."), "{refusal}");
            }
        }
    }
    assert!(backend.exchanges().is_empty());
}

/// The rules that a schema sets, as `path rule value`.
fn rules(schema: &Value, path: &str, found: &mut BTreeSet<String>) {
    let bounds = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];
    found.extend(bounds.iter().filter_map(|bound| Some(format!("{path} {bound} {}", schema[bound].as_f64()?))));
    let listed = |key: &str| schema[key].as_array().into_iter().flatten();
    found.extend(listed("required").map(|name| format!("{path} requires {name}")));
    found.extend(
        listed("enum")
            .chain(schema.get("const"))
            .filter(|value| value.is_string())
            .map(|value| format!("{path} may be {value}")),
    );
    for alternative in listed("anyOf").chain(listed("oneOf")) {
        rules(alternative, path, found);
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        found.insert(format!("{path} has {name}"));
        rules(property, &format!("{path}.{name}"), found);
    }
    if let Some(items) = schema.get("items") {
        rules(items, &format!("{path}[]"), found);
    }
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA"]
fn arguments_and_annotations_are_upstreams() {
    let file = test_data("contracts/parampilot/tools-list-41.json");
    let upstream: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let ours = Lab::unchecked(|_, _| {}).client.tools();
    let (mut expected, mut actual) = (BTreeSet::new(), BTreeSet::new());
    for theirs in upstream["tools"].as_array().unwrap() {
        let name = text(&theirs["name"]);
        let ours = ours.iter().find(|tool| tool["name"] == name).unwrap();
        for (tool, found) in [(theirs, &mut expected), (ours, &mut actual)] {
            rules(&tool["inputSchema"], name, found);
            let hints = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];
            found.extend(hints.map(|hint| format!("{name} {hint} {}", tool["annotations"][hint])));
        }
    }
    for found in [&mut expected, &mut actual] {
        // These may ask the server for its OpenAPI document.
        found.retain(|rule| !(rule.starts_with("authoring_") && rule.contains(" openWorldHint ")));
        // Their results can come in pages here.
        found.retain(|rule| {
            !(["model_job_result_get", "model_job_wait"].iter().any(|tool| rule.starts_with(tool))
                && rule.contains("cursor"))
        });
        // A client only hands a checkpoint back, so its fields matter and their bounds do not.
        found.retain(|rule| !rule.contains(".checkpoint") || rule.contains(" has ") || rule.contains(" may be "));
    }
    let (lacking, added): (Vec<_>, Vec<_>) =
        (expected.difference(&actual).collect(), actual.difference(&expected).collect());
    assert!(lacking.is_empty() && added.is_empty(), "lacking {lacking:#?}\nadded {added:#?}");
}

#[test]
fn the_guides_and_the_prompt_need_no_backend() {
    let lab = Lab::unchecked(|_, _| {});
    let uris = GUIDES.map(|topic| format!("parampilot://authoring/{topic}"));
    let listed: BTreeSet<_> = lab.client.resources().iter().map(|resource| text(&resource["uri"]).to_owned()).collect();
    assert_eq!(listed, uris.iter().cloned().chain([STATUS.into()]).collect());

    let guides = uris.map(|uri| lab.client.read_resource(&uri).unwrap());
    assert!(guides.iter().all(|guide| guide["mimeType"] == "text/markdown" && text(&guide["text"]).len() > 300));
    assert_eq!(guides.iter().map(|guide| text(&guide["text"])).collect::<BTreeSet<_>>().len(), 7);
    assert!(lab.client.read_resource("parampilot://authoring/other").is_err());

    let messages = lab.client.prompt("author_configured_campaign", json!({})).unwrap();
    assert_holds(&json!(messages), &json!([{"role": "user", "content": {"text": guides[0]["text"]}}]));
    assert!(lab.backend.exchanges().is_empty());
}

#[test]
fn the_status_accounts_for_every_operation_and_names_nobody() {
    let lab = Lab::unchecked(|_, _| {});
    let resource = lab.client.read_resource(STATUS).unwrap();
    let body = text(&resource["text"]);
    assert!(resource["mimeType"] == "application/json" && body.len() <= 32_768);
    let availability = lab.backend.read("getAvailability", &[]);
    for private in [TOKEN, &lab.backend.origin(), "owner", text(&availability["user"]["id"])] {
        assert!(!body.contains(private), "{private} in {body}");
    }

    let status: Value = serde_json::from_str(body).unwrap();
    let api = json!({
        "status": "ok", "version": "2.0.0", "major": 2, "schema_digest": SCHEMA_DIGEST,
        "capabilities": availability["capabilities"],
    });
    let counts = json!({"original_operation_count": 39, "included_operation_count": 34, "support_operation_count": 1});
    assert_holds(&status, &json!({"api": api, "exposure": counts, "authoring": {}, "mcp": {}}));
    let exclusions = status["exposure"]["exclusions"].as_array().unwrap();
    assert!(exclusions.iter().all(|exclusion| !text(&exclusion["reason"]).is_empty()));
    let expected = [
        "downloadGridPredictions",
        "exportEffectiveExperiments",
        "exportExperiments",
        "getShapResults",
        "importExperimentsFile",
    ];
    assert_eq!(exclusions.iter().map(|one| text(&one["operation_id"])).collect::<BTreeSet<_>>(), expected.into());
}
