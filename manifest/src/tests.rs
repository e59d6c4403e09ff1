use fastrand::Rng;
use serde_json::{Value, json};

use crate::{Manifest, is_name, schema};

fn publish(schema: Value) -> Result<Value, String> {
    schema::publish_input(schema.as_object().unwrap()).map(Value::Object)
}

fn assert_plain(schema: &Value) {
    let branches = schema["anyOf"].as_array().map_or(&[][..], Vec::as_slice);
    assert!(schema["type"].is_string() || !branches.is_empty(), "no type in {schema}");
    assert!(schema["type"] != "array" || schema["items"].is_object(), "no items in {schema}");
    let properties = schema["properties"].as_object().into_iter().flat_map(|properties| properties.values());
    let others = [&schema["items"], &schema["additionalProperties"]].into_iter().filter(|other| other.is_object());
    properties.chain(branches).chain(others).for_each(assert_plain);
}

#[test]
fn alternatives_and_tuple_items_are_published_with_a_type() {
    for property in [
        json!({"anyOf": [true, {"type": "string"}]}),
        json!({"type": "object", "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}),
        json!({"type": "array", "prefixItems": [{}]}),
        json!({"type": "array", "prefixItems": [{"type": "array"}]}),
    ] {
        assert_plain(&publish(json!({"properties": {"it": property}})).unwrap());
    }
    assert!(publish(json!({"properties": {"it": {"type": []}}})).unwrap_err().contains("not a JSON Schema type"));
}

#[test]
fn nested_alternatives_leave_the_root() {
    let with = |key: &str| json!({"properties": {key: {"type": "string"}}, "required": [key]});
    let published = publish(json!({"anyOf": [true, {"oneOf": [with("a"), with("b")]}, with("c")]})).unwrap();
    let text = json!({"type": "string"});
    assert_eq!(published, json!({"type": "object", "properties": {"a": text, "b": text, "c": text}}));
    assert!(publish(json!({"type": ["string", "number"]})).unwrap_err().contains("must have the type `object`"));
}

#[test]
fn references_cannot_multiply_a_long_text() {
    let used = |count| {
        let uses = vec![json!({"$ref": "#/$defs/long"}); count];
        publish(json!({"$defs": {"long": {"description": "x".repeat(100_000)}}, "allOf": uses}))
    };
    assert!(used(2).is_ok());
    assert!(used(20).unwrap_err().contains("more than 1 MiB"));
}

/// The JSON pointer of every value.
fn pointers(value: &Value, at: String) -> Vec<String> {
    let below: Vec<_> = match value {
        Value::Object(fields) => fields.iter().flat_map(|(key, it)| pointers(it, format!("{at}/{key}"))).collect(),
        Value::Array(items) => (0..).zip(items).flat_map(|(index, it)| pointers(it, format!("{at}/{index}"))).collect(),
        _ => Vec::new(),
    };
    [vec![at], below].concat()
}

#[test]
fn a_mutated_manifest_is_refused_or_sound() {
    let original = json!({
        "format": 1, "name": "sample", "version": "1.0.0", "description": "A sample",
        "dirs": {"data": {"description": "Data", "access": "write", "single": true}},
        "programs": {"tool": {"description": "A tool", "command": "tool", "shapes": {
            "edit": {"arguments": "edit ${dirs.data} -- <text>", "write": ["${dirs.data}"], "tools": ["find"]},
        }}},
        "tools": [{"name": "find", "description": "Finds.", "input_schema": {
            "$defs": {"node": {"properties": {"next": {"$ref": "#/$defs/node"}}}},
            "anyOf": [{"properties": {"kind": {"const": "a"}}}, {"oneOf": [{"$ref": "#/$defs/node"}, {}]}],
            "properties": {
                "pair": {"type": "array", "prefixItems": [{"type": ["string", "null"]}, {"enum": [1, 2]}]},
                "list": {"type": "array", "items": {"anyOf": [{"type": "array"}, {"required": ["next"]}]}},
            },
        }}],
    });
    let (places, mut rng, mut accepted) = (pointers(&original, String::new()), Rng::with_seed(1), 0);
    for _ in 0..2000 {
        let mut mutated = original.clone();
        let new = match rng.u8(..3) {
            0 => rng.choice([json!(null), json!(true), json!(-1), json!("../x"), json!([]), json!({})]).unwrap(),
            _ => original.pointer(rng.choice(&places).unwrap()).unwrap().clone(),
        };
        *mutated.pointer_mut(rng.choice(&places).unwrap()).unwrap() = new;
        let Ok(manifest) = Manifest::from_json(mutated.to_string().as_bytes()) else { continue };
        let again = Manifest::from_json(&serde_json::to_vec(&manifest).unwrap()).unwrap();
        assert_eq!(json!(again), json!(manifest));
        assert!(is_name(&manifest.name), "{mutated}");
        for (input, _) in manifest.tools.iter().filter_map(|tool| tool.published_schemas().ok()) {
            assert!(input["type"] == "object" && !input.contains_key("anyOf"), "{mutated}");
            assert_plain(&input.into());
            accepted += 1;
        }
    }
    assert!((200..1800).contains(&accepted), "{accepted} of 2000 were accepted, so one side is barely tested");
}
