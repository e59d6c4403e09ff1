use bulkhead_tests::{Sandbox, TestPlugin};
use serde_json::{Value, json};

use super::assert_says;

/// The rules that, between them, the known clients need a schema to follow.
#[track_caller]
fn assert_plain(schema: &Value) {
    let fields = schema.as_object().unwrap_or_else(|| panic!("{schema} is not an object"));
    for keyword in ["$ref", "$defs", "$schema", "const", "oneOf", "allOf", "prefixItems"] {
        assert!(!fields.contains_key(keyword), "{keyword} in {schema}");
    }
    assert!(
        schema["type"].is_string() || (schema["type"].is_null() && schema["anyOf"].is_array()),
        "no type in {schema}"
    );
    assert!(!schema["format"].as_str().is_some_and(|format| format.contains("int") || format == "double"), "{schema}");
    if schema["type"] == "array" {
        assert_plain(&schema["items"]);
    }
    let properties = schema["properties"].as_object().into_iter().flat_map(|properties| properties.values());
    let others = Some(&schema["additionalProperties"]).filter(|others| others.is_object());
    properties.chain(schema["anyOf"].as_array().into_iter().flatten()).chain(others).for_each(assert_plain);
}

#[track_caller]
fn assert_plain_tool(tool: &Value) {
    let input = &tool["inputSchema"];
    assert!(input["type"] == "object" && input["properties"].is_object() && input["anyOf"].is_null(), "{tool}");
    assert_plain(input);
    assert!(jsonschema::meta::is_valid(input), "{input}");
}

fn with_schema(input: Value) -> Sandbox {
    TestPlugin::probe()
        .with_tool("context", |tool| tool.input_schema = serde_json::from_value(input).unwrap())
        .sandbox("")
}

fn published(sandbox: &Sandbox, name: &str) -> Value {
    sandbox.serve(&[]).tools().into_iter().find(|tool| tool["name"] == name).unwrap()
}

#[test]
fn derived_schemas_are_published_plain_with_their_bounds_in_words() {
    let sandbox = TestPlugin::probe().sandbox("");
    sandbox.serve(&[]).tools().iter().for_each(assert_plain_tool);
    let typed = published(&sandbox, "typed");
    assert_eq!(typed["description"], "Returns its arguments, which have the types that trouble clients.");
    let properties = &typed["inputSchema"]["properties"];
    assert_eq!(
        properties["count"],
        json!({"type": "integer", "minimum": 1, "maximum": 10, "description": "How many. (at least 1; at most 10)"})
    );
    assert_eq!(
        properties["colour"],
        json!({"type": "string", "enum": ["red", "blue"], "description": "\"red\": Warm. \"blue\": Cool."})
    );
}

#[test]
fn every_built_in_schema_is_plain() {
    let sandbox = Sandbox::new();
    for plugin in sandbox.run(["plugin", "list", "--json"]).json().as_array().unwrap() {
        let tools = sandbox.run(["tools", "--json", "--plugin", plugin["name"].as_str().unwrap()]).json();
        assert!(!tools.as_array().unwrap().is_empty());
        tools.as_array().unwrap().iter().for_each(assert_plain_tool);
    }
}

#[test]
fn hand_written_schemas_are_published_plain_and_enforced_as_written() {
    assert_plain_tool(&published(&with_schema(json!({})), "context"));
    let sandbox = with_schema(json!({
        "$defs": {"id": {"type": ["string", "integer"]}},
        "oneOf": [
            {"properties": {"kind": {"const": "one"}, "id": {"$ref": "#/$defs/id"}}, "required": ["kind", "id"]},
            {"properties": {"kind": {"const": "many"}, "ids": {"type": "array"}, "any": true}, "required": ["kind", "ids"]},
        ],
    }));
    let tool = published(&sandbox, "context");
    assert_plain_tool(&tool);
    assert_eq!(tool["inputSchema"]["properties"]["kind"]["enum"], json!(["one", "many"]));
    let client = sandbox.serve(&[]);
    client.call("context", json!({"kind": "many", "ids": "[1]"})).ok();
    client.call("context", json!({"kind": "one", "ids": [1]})).refused("invalid_argument");
}

#[test]
fn json_text_is_decoded_only_where_a_string_is_ruled_out() {
    let sandbox = TestPlugin::probe().sandbox("");
    let sent = json!({
        "count": "3", "flag": "true", "size": "{\"width\": \"4\"}", "sizes": ["{\"width\": 5}"],
        "tree": {"branches": "[{\"branches\": []}]"}, "pair": ["1.5", 2.5], "text": "[1]", "anything": "{}",
        "wait_for_previous": true,
    });
    let expected = json!({
        "count": 3, "flag": true, "size": {"width": 4}, "sizes": [{"width": 5}],
        "tree": {"branches": [{"branches": []}]}, "pair": [1.5, 2.5], "text": "[1]", "anything": "{}", "colour": null,
    });
    assert_eq!(sandbox.serve(&[]).call("typed", sent).ok(), expected);
}

#[test]
fn a_declared_wait_for_previous_is_kept() {
    let sandbox = with_schema(
        json!({"properties": {"wait_for_previous": {"type": "boolean"}}, "required": ["wait_for_previous"]}),
    );
    sandbox.serve(&[]).call("context", json!({"wait_for_previous": true})).ok();
}

#[test]
fn invalid_arguments_are_named() {
    let sandbox = TestPlugin::probe().sandbox("");
    let client = sandbox.serve(&[]);
    for (tool, arguments, words) in [
        ("echo", json!({}), "\"text\" is a required property"),
        ("echo", json!({"text": 5}), "`text`: value is not of type \"string\""),
        ("typed", json!({"cont": 1}), "unknown argument `cont`; the nearest valid one is `count`"),
        ("typed", json!({"count": 11}), "`count`: value is greater than the maximum of 10"),
        ("typed", json!({"count": "three"}), "`count`"),
        ("typed", json!({"sizes": [{"width": -1}]}), "`sizes.0.width`"),
    ] {
        assert_says(&client.call(tool, arguments).refused("invalid_argument"), words);
    }
}

#[test]
fn an_output_schema_is_published_and_enforced() {
    let output = json!({"type": "object", "properties": {"text": {"type": "string", "maxLength": 2}}});
    let sandbox = TestPlugin::probe()
        .with_tool("echo", |tool| tool.output_schema = serde_json::from_value(output).unwrap())
        .sandbox("");
    assert_plain(&published(&sandbox, "echo")["outputSchema"]);
    let client = sandbox.serve(&[]);
    client.call("echo", json!({"text": "ok"})).ok();
    let broken = client.call("echo", json!({"text": "too long"}));
    assert!(broken.is_error && broken.structured.is_null());
    assert_says(&broken.text, "the plugin probe ran `");
    assert_says(&broken.text, "breaks its own output schema");
}

#[test]
fn refusals_take_the_shape_that_the_manifest_gives() {
    let shape = json!({"body": {"ok": false, "tool": "$tool", "kind": "$code", "ref": "$reference"}, "codes": {"invalid_argument": "validation", "*": "other"}});
    let sandbox =
        TestPlugin::probe().with(|manifest| manifest.refusal = serde_json::from_value(shape).unwrap()).sandbox("");
    let client = sandbox.serve(&[]);
    assert_eq!(client.call("echo", json!({})).error(), json!({"ok": false, "tool": "echo", "kind": "validation"}));
    assert_eq!(client.call("misbehave", json!({"how": "panic"})).error()["kind"], "other");
}

#[test]
fn null_stands_for_an_optional_argument_that_is_left_out() {
    let sandbox = TestPlugin::probe().sandbox("dirs.work = '~/work'");
    sandbox.folder("work");
    let client = sandbox.serve(&[]);
    assert_eq!(client.call("file", json!({"op": "list", "path": null, "number": null})).ok(), json!([]));
    assert_says(&client.call("echo", json!({"text": null})).refused("invalid_argument"), r#""text" is a required"#);
}

#[test]
fn numbers_of_any_size_pass_unchanged() {
    let numbers = "[123456789012345678901234567890,0.1000000000000000055511151231257827,1e+400,-0.0,1.50]";
    let sandbox = TestPlugin::probe()
        .with_tool("guarded", |tool| tool.input_schema = serde_json::from_value(json!({"type": "object"})).unwrap())
        .sandbox("");
    let arguments: Value = serde_json::from_str(&format!(r#"{{"numbers":{numbers}}}"#)).unwrap();
    sandbox.serve(&[]).call("guarded", arguments).refused("policy_denied");
    // A challenge holds the very text that the plugin would get.
    assert_eq!(sandbox.run(["approve", "--json"]).json()[0]["arguments"]["numbers"].to_string(), numbers);
}

#[test]
fn a_rule_that_clients_are_not_shown_is_explained() {
    let sandbox = with_schema(json!({
        "type": "object",
        "properties": {"text": {"type": "string"}, "id": {"type": "integer"}},
        "oneOf": [{"required": ["text"]}, {"required": ["id"]}],
    }));
    let client = sandbox.serve(&[]);
    for arguments in [json!({}), json!({"text": "", "id": 1})] {
        assert_says(&client.call("context", arguments).refused("invalid_argument"), "give exactly one of `text`, `id`");
    }
    client.call("context", json!({"text": "", "id": null})).ok();
}

#[test]
fn a_schema_or_a_number_that_would_take_for_ever_is_stopped() {
    let branch = json!({"type": "object", "properties": {"inner": {"$ref": "#/$defs/node"}}});
    let sandbox = with_schema(json!({
        "type": "object",
        "properties": {"inner": {"$ref": "#/$defs/node"}, "cycle": {"$ref": "#/$defs/cycle"}, "size": {"multipleOf": 7}},
        "$defs": {"node": {"anyOf": vec![branch; 80]}, "cycle": {"anyOf": vec![json!({"$ref": "#/$defs/cycle"}); 80]}},
    }));
    let client = sandbox.serve(&[]);
    let nested = (0..12).fold(json!(1), |inner, _| json!({"inner": inner}));
    let huge: Value = serde_json::from_str(&format!(r#"{{"size": 1{}e999999}}"#, "0".repeat(1 << 20))).unwrap();
    assert_says(&client.call("context", nested).refused("invalid_argument"), "too large or deep to say where");
    assert_says(&client.call("context", huge).refused("invalid_argument"), "not a multiple of 7");
    client.call("context", json!({"cycle": "1"})).ok();
}
