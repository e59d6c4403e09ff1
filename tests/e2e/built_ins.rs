//! What holds for the arguments of every built-in plugin.

use bulkhead_tests::five::Five;
use bulkhead_tests::{Client, Lifecycle, assert_says};
use serde_json::{Value, json};

/// A server with every tool of the five plugins, and papio's on this surface.
fn serve(five: &Five, surface: &str) -> Client {
    let mut command = five.serve();
    command.env("PARAMPILOT_ENABLE_MUTATIONS", "1").env("PARAMPILOT_ENABLE_HIGH_IMPACT", "1");
    command.env("PAPIO_MCP_SURFACE", surface);
    Client::start(command, Lifecycle::Discover)
}

/// The places in a schema that name their keys, and yet take others.
fn open_objects(schema: &Value, place: &str) -> Vec<String> {
    let is_open = schema["properties"].is_object() && schema["additionalProperties"] != false;
    let properties = schema["properties"].as_object().into_iter().flatten().map(|(key, inner)| (key.as_str(), inner));
    let branches = schema["anyOf"].as_array().into_iter().flatten().map(|branch| ("anyOf", branch));
    let members = ["items", "additionalProperties"].into_iter().filter_map(|key| Some((key, schema.get(key)?)));
    let inner = properties.chain(branches).chain(members);
    let inner = inner.flat_map(|(key, inner)| open_objects(inner, &format!("{place}.{key}")));
    is_open.then(|| place.to_owned()).into_iter().chain(inner).collect()
}

/// The least that a published schema takes, or else something of the right type.
fn sample(schema: &Value) -> Value {
    match schema["type"].as_str() {
        Some("object") => {
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            Value::Object(required.map(|key| (key.into(), sample(&schema["properties"][key]))).collect())
        }
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        Some("array") => json!([sample(&schema["items"])]),
        Some("integer" | "number") => json!(1),
        Some("boolean") => json!(false),
        _ => json!("00000000-0000-0000-0000-000000000001"),
    }
}

#[test]
fn every_tool_refuses_an_unknown_argument_and_names_the_nearest() {
    let five = Five::set_up();
    for (surface, papio_tool) in [("facade", "papio_command_run"), ("mirror", "papio_zotio_apply")] {
        let client = serve(&five, surface);
        let names = client.tool_names();
        for one_of_each in ["save_tracked", "copperhead_do", "install_package", "campaign_archive", papio_tool] {
            assert!(names.iter().any(|name| name == one_of_each), "{one_of_each} is not among {names:?}");
        }
        for tool in client.tools() {
            let (name, schema) = (tool["name"].as_str().unwrap(), &tool["inputSchema"]);
            assert_eq!(open_objects(schema, name), [""; 0]);

            let known = schema["properties"].as_object().unwrap().keys().next();
            let unknown = format!("{}x", known.map_or("", String::as_str));
            let mut arguments = sample(schema);
            arguments[&unknown] = json!(false);
            let refusal = client.call(name, arguments).error().to_string();
            assert_says(&refusal, &format!("unknown argument `{unknown}`"));
            if let Some(known) = known {
                assert_says(&refusal, &format!("the nearest valid one is `{known}`"));
            }
        }
    }
}

#[test]
fn an_unknown_key_inside_an_argument_is_refused() {
    let five = Five::set_up();
    let client = serve(&five, "facade");
    let edit = json!({"op": "delete_text", "node_id": "p:1", "befor": "x"});
    for (tool, arguments, words) in [
        ("open_tracked", json!({"path": five.document, "agent_context": {"modle": "m"}}), "modle"),
        ("edit_batch", json!({"handle": "h", "edits": [edit]}), "befor"),
        ("papio_command_run", json!({"name": "jobs list", "flags": {"limt": 1}}), "nearest valid one is `limit`"),
        ("papio_acquire_batch", json!({"works": [{"titel": "t"}]}), "nearest valid one is `title`"),
    ] {
        let refusal = client.call(tool, arguments).error().to_string();
        assert_says(&refusal, "invalid_argument");
        assert_says(&refusal, words);
    }
}

#[test]
fn a_withheld_papio_flag_is_still_explained() {
    let refusal = serve(&Five::set_up(), "mirror").call("papio_status", json!({"follow": true})).refused("forbidden");
    assert_says(&refusal, "Use papio_changes");
}

#[test]
fn parampilot_sends_a_number_of_64_bits_unchanged() {
    let five = Five::set_up();
    let (client, campaign) = (serve(&five, "facade"), five.backend.started());
    let request = json!({"numeric_input_tolerances": {"x": u64::MAX - 1, "y": 1e30}});
    client.call("effective_experiments_query", json!({"campaign_id": campaign, "request": request}));
    let sent = &five.backend.take_calls().pop().unwrap().body["numeric_input_tolerances"];
    assert_eq!((sent["x"].as_u64(), sent["y"].as_f64()), (Some(u64::MAX - 1), Some(1e30)));
}

#[test]
fn muppy_refuses_a_whole_number_that_it_would_round() {
    let five = Five::set_up();
    let client = serve(&five, "facade");
    let update = |number: &str| {
        let yaml = format!("mpy_meta_config: {{parts: {{web: {{deployment: {{seed: {number}}}}}}}}}");
        client
            .call("update_parts_config", json!({"package_name": "shop", "namespace": "default", "yaml_content": yaml}))
    };
    for number in ["18446744073709551615", "1e30", &format!("'{}'", "7".repeat(45))] {
        assert_eq!(update(number).ok()["success"], true);
    }
    for number in ["7".repeat(25), "7".repeat(45), format!("-{}", "7".repeat(45))] {
        assert_says(&update(&number).refused("INVALID_YAML"), "out of range");
    }
}
