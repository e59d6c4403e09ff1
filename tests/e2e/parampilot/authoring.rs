//! The authoring tools, with an OpenAPI document from a file, from the server, or from nowhere.

use std::collections::BTreeSet;
use std::fs;

use bulkhead_tests::parampilot::samples::{bundle, domain};
use bulkhead_tests::parampilot::{DOCUMENT, Fault, OpenApi, Profile, Reply, SCHEMA_DIGEST, bulkhead_command};
use bulkhead_tests::{Run, binary, test_data};
use serde_json::{Value, json};

use super::lab::*;

const CAP: usize = 32_768;

/// A document of our own, for the tests that need no outside data.
fn small_document() -> Value {
    let link = |name: &str| json!({"$ref": format!("#/components/schemas/{name}")});
    json!({"components": {"schemas": {
        "Oven": {"type": "object", "properties": {"a/b": link("OvenRack")}},
        "OvenRack": {"type": "array", "items": link("Tray")},
        "Tray": {"type": "string", "description": "t".repeat(2000)},
    }}})
}

fn with_file(contents: &str) -> (Lab, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("our api é.json");
    fs::write(&file, contents).unwrap();
    (Lab::unchecked(|_, command| grant_document(command, &file)), folder)
}

fn describe(lab: &Lab, arguments: Value) -> Value {
    lab.attempt("authoring_describe_type", arguments).ok()
}

fn unexpanded(fragment: &Value) -> BTreeSet<&str> {
    fragment["unexpanded"].as_array().into_iter().flatten().map(text).collect()
}

/// Asserts that a fragment is within the cap and true to the document, and that it defines or names all that it uses.
fn assert_complete(fragment: &Value, schemas: &serde_json::Map<String, Value>) {
    let (root, printed) = (text(&fragment["root"]), fragment.to_string());
    assert!(printed.len() <= CAP, "{root} takes {} bytes", printed.len());
    assert_eq!(Some(&fragment["schema"]), schemas[root].pointer(fragment["path"].as_str().unwrap_or_default()));
    let definitions = fragment["definitions"].as_object().unwrap();
    assert!(definitions.iter().all(|(name, definition)| schemas[name] == *definition), "{root}");
    let used = printed.split("\"#/components/schemas/").skip(1).map(|rest| &rest[..rest.find('"').unwrap()]);
    let undefined: BTreeSet<_> = used.filter(|name| *name != root && !definitions.contains_key(*name)).collect();
    assert_eq!(unexpanded(fragment), undefined, "{root}");
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA"]
fn all_229_types_are_described_within_the_cap() {
    let (lab, document) = (Lab::with_document(), OpenApi::get());
    let catalog = lab.attempt("authoring_catalog", json!({})).ok();
    assert_holds(&catalog, &json!({"component_count": 229, "schema_digest": SCHEMA_DIGEST, "schema_source": "file"}));
    assert_eq!(document.schemas().len(), 229);
    for name in document.schemas().keys() {
        assert_complete(&describe(&lab, json!({"component": name})), document.schemas());
    }
    for root in catalog["schema_roots"].as_object().unwrap().values().map(text) {
        let (component, path) = root.split_at(root.find('/').unwrap_or(root.len()));
        let fragment =
            describe(&lab, json!({"component": component, "path": Some(path).filter(|path| !path.is_empty())}));
        assert_complete(&fragment, document.schemas());
        assert!(!keys(&fragment["definitions"]).is_empty(), "{root}");
    }
    assert!(lab.backend.take_calls().is_empty());
}

#[test]
fn a_fragment_is_trimmed_to_its_depth_and_budget() {
    let (lab, _folder) = with_file(&small_document().to_string());
    let cases = [
        (json!({}), vec!["OvenRack", "Tray"], None),
        (json!({"max_depth": 0}), vec![], Some("OvenRack")),
        (json!({"max_depth": 1, "path": "/properties/a~1b"}), vec!["OvenRack"], Some("Tray")),
        (json!({"byte_budget": 1000}), vec!["OvenRack"], Some("Tray")),
    ];
    for (more, defined, left_out) in cases {
        let fragment = describe(&lab, merged(json!({"component": "Oven"}), more));
        assert_eq!((keys(&fragment["definitions"]), unexpanded(&fragment)), (defined, left_out.into_iter().collect()));
    }
    assert!(lab.backend.exchanges().is_empty(), "with a file, these tools work offline");
}

#[test]
fn a_selection_that_cannot_be_described_says_why() {
    let (lab, _folder) = with_file(&small_document().to_string());
    let cases = [
        (json!({"component": "Fridge"}), "Fridge"),
        (json!({"component": "Oven", "path": "/type"}), "path"),
        (json!({"component": "Oven", "path": "/nothing"}), "path"),
        (json!({"component": "Oven", "byte_budget": 1}), "byte_budget"),
        (json!({"component": "Oven", "schema_digest": SCHEMA_DIGEST}), "digest"),
    ];
    for (arguments, words) in cases {
        let result = lab.attempt("authoring_describe_type", arguments).error();
        assert!(text(&result["error"]["message"]).contains(words), "{result}");
    }
}

#[test]
fn a_file_saved_on_windows_is_the_same_document() {
    let clean = format!("{:#}\n", small_document());
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let [clean, saved] = [clean, saved].map(|file| describe(&with_file(&file).0, json!({"component": "Oven"})));
    assert_eq!(saved, clean);
}

#[test]
fn a_broken_file_is_named() {
    for contents in ["{\"components\": ", "[]"] {
        let result = with_file(contents).0.attempt("authoring_catalog", json!({})).error();
        assert!(text(&result["error"]["message"]).contains("our api é.json"), "{result}");
    }
}

fn assert_read_from_the_server(document: &str, count: usize, component: &str) {
    let reply = Reply::bare(200, document).with_header("Content-Type", "application/json");
    let lab = Lab::unchecked(|backend, _| backend.inject("getOpenApi", [Fault::Refuse(reply)]));
    let catalog = lab.attempt("authoring_catalog", json!({})).ok();
    assert_holds(&catalog, &json!({"component_count": count, "schema_source": "server"}));
    assert_eq!(describe(&lab, json!({"component": component}))["root"], component);
    assert_eq!(lab.backend.count("getOpenApi"), 1);
}

#[test]
fn without_a_file_the_server_is_asked() {
    assert_read_from_the_server(&small_document().to_string(), 3, "Oven");
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA"]
fn the_real_document_is_read_from_the_server() {
    assert_read_from_the_server(&fs::read_to_string(test_data(DOCUMENT)).unwrap(), 229, "Domain");
}

#[test]
fn without_a_document_the_guides_and_the_backends_validation_remain() {
    let lab = Lab::unchecked(|_, _| {});
    let catalog = lab.attempt("authoring_catalog", json!({})).ok();
    assert_holds(&catalog, &json!({"component_count": 0, "schema_source": "none"}));
    assert_eq!(catalog["topics"].as_array().unwrap().len(), 7);
    let found = lab.attempt("authoring_search", json!({"query": "Training"})).ok();
    assert!(found["knowledge"].as_array().unwrap().iter().any(|topic| topic["topic"] == "training"), "{found}");
    let refusal = lab.attempt("authoring_describe_type", json!({"component": "Domain"})).error();
    assert!(text(&refusal["error"]["message"]).contains("bulkhead grant parampilot dirs.schema="), "{refusal}");

    let report = lab.attempt("authoring_validate_configured", json!({"request": bundle()})).ok();
    assert_holds(&report, &json!({"valid": true, "layers": {"structural": "not_run", "backend_semantic": "valid"}}));
    assert_eq!(lab.backend.count("getOpenApi"), 1, "that the server has none is remembered");
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA"]
fn a_structural_fault_is_found_before_the_backend_is_asked() {
    let lab = Lab::with_document();
    let input = "/domain/inputs/features/0";
    let faults = [
        ("", "name", json!("")),
        ("", "colour", json!("red")),
        ("", "effects", json!([{}])),
        ("", "transfer_links", json!([{"source_campaign_id": "first", "input_mappings": {}}])),
        ("/strategy", "type", json!("GuessingStrategy")),
        ("/strategy", "seed", json!(-1)),
        (input, "bounds", json!(["low", "high"])),
        (input, "key", json!(null)),
        ("/additional_fields", "fields", json!([{"name": "1st", "type": "text"}])),
    ];
    for (parent, key, value) in faults {
        let mut request = bundle();
        request.pointer_mut(parent).unwrap()[key] = value;
        let step = lab.succeed("authoring_validate_configured", json!({"request": request}));
        let layers = json!({"structural": "invalid", "backend_semantic": "not_run"});
        assert_holds(step.result(), &json!({"valid": false, "layers": layers}));
        assert!(step.result()["issues"][0].to_string().contains(key) && step.calls.is_empty(), "{step:?}");
    }
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA"]
fn a_structural_fault_stops_a_write() {
    let lab = Lab::with_document();
    let broken = merged(domain(0.5, 1.5), json!({"inputs": "x"}));
    let arguments = lab.revised(&lab.backend.configured(), json!({"domain": broken}));
    let step = lab.fail("campaign_domain_replace", arguments, "api", "configured_validation_failed");
    assert!(!step.operations().contains(&"replaceCampaignDomain"));
}

#[test]
#[cfg(unix)]
fn the_commands_in_the_refusal_and_the_diagnosis_add_the_document() {
    let lab = Lab::new();
    let describe = || lab.attempt("authoring_describe_type", json!({"component": "Domain"}));
    let refusal = describe().refused("schema_unavailable");
    let commands: Vec<_> = refusal.split('`').skip(1).step_by(2).collect();
    let mut check = bulkhead_command(&lab.sandbox, &lab.backend, Profile::Read);
    let diagnosis = Run::of(check.args(["--check", "--grant", "parampilot.settings.schema_path="])).stderr;
    assert!(commands.len() == 3 && commands.iter().all(|command| diagnosis.contains(command)), "{diagnosis}");

    // In place of the download, an archive that is laid out like ParamPilot's.
    lab.sandbox.write(
        "parampilot-0.1.0/contracts/programmatic-openapi.json",
        r#"{"components": {"schemas": {"Domain": {}}}}"#,
    );
    let download = "mkdir parampilot-schema && tar -czf parampilot-schema/parampilot-0.1.0.tar.gz parampilot-0.1.0";
    for command in [download, commands[1], &commands[2].replacen("bulkhead", binary().to_str().unwrap(), 1)] {
        Run::of(lab.sandbox.program("sh").args(["-c", command])).ok();
    }
    assert_eq!(describe().ok()["root"], "Domain");
}
