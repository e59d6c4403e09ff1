//! An input is a manifest, as the host reads it once the signature has been checked.

use bulkhead_manifest::{Manifest, is_name};
use serde_json::{Value, json};

use crate::{Target, mutate};

pub const TARGET: Target = Target { seeds, mutate: mutate::json, check };

fn seeds() -> Vec<Vec<u8>> {
    let schemas = json!({"tools": [{
        "name": "find", "description": "Finds.",
        "input_schema": {
            "type": "object", "required": ["kind"], "additionalProperties": false,
            "$defs": {"node": {"description": "A node.", "properties": {"next": {"$ref": "#/$defs/node"}}}},
            "properties": {
                "kind": {"oneOf": [{"const": "a", "description": "A."}, {"enum": ["b", null]}]},
                "count": {"type": ["integer", "null"], "minimum": 1, "format": "int32", "default": 2},
                "pair": {"type": "array", "prefixItems": [{"type": "string"}, {"$ref": "#"}]},
                "list": {"type": "array", "items": {"allOf": [{"$ref": "#/$defs/node"}, {"required": ["next"]}]}},
                "map": {"type": "object", "additionalProperties": {"type": ["string", "array"]}},
                "any": true,
            },
            "anyOf": [{"properties": {"by": {"enum": [1]}}}, {"properties": {"by": {"enum": [2.5]}}}],
        },
        "output_schema": {"type": "object", "properties": {"all": {"type": "array", "items": {"type": "string"}}}},
    }]});
    let slots = json!({
        "instance": "shared", "limits": {"memory_mb": 64}, "retired_env": {"OLD": "Gone."},
        "refusal": {"body": {"error": {"code": "$code"}}, "codes": {"*": "failed"}},
        "settings": {"on": {"description": "", "schema": {}, "default": true, "env": "ON", "requires": "on"}},
        "dirs": {"data": {"description": "", "access": "write", "single": true, "suffixes": [".db"]}},
        "databases": {"db": {"description": "", "dir": "data", "file": "a.db", "statements": {"all": "SELECT 1"}}},
        "endpoints": {"api": {"description": "", "bearer_env": "TOKEN", "routes": {
            "get": {"method": "GET", "path": "/a/*/**", "tools": ["run"], "approval": "Reads."},
        }}},
        "paths": {"config": {"description": "", "env": "CONFIG"}},
        "ports": {"server": {"description": ""}},
        "programs": {"tool": {
            "description": "", "command": "tool",
            "values": {"name": {"pattern": "[a-z]+"}, "file": {"dir": "data", "write": true}, "more": {"setting": "on"}},
            "profiles": {"base": {
                "helpers": ["git"], "read": ["${paths.config}"], "execute": ["${system}"], "ports": ["server"],
                "endpoints": ["api"], "env": {"URL": "${endpoints.api.url}/${helpers.git}"}, "pass_env": ["LANG"],
            }},
            "shapes": {
                "show": {"arguments": "show [<name>]... -- <text>", "read_only": true, "profiles": ["base"]},
                "edit": {
                    "arguments": "edit --in=<file> ${settings.on}", "write": ["${dirs.data}"], "tools": ["run"],
                    "restore": ["${dirs.data}/hooks"], "home": {".config": "${paths.config}"}, "grace_seconds": 5,
                    "variables": {"NAME": "name"}, "directory": "${dirs.data}", "when": {"on": true},
                },
            },
        }},
        "tools": [{"name": "run", "description": "Runs.", "input_schema": {}, "when": {"on": true}, "read_only": true}],
        "resources": [{"uri": "sample://{id}", "name": "one", "description": "", "mime_type": "text/plain"}],
        "prompts": [{"name": "ask", "description": "", "arguments": [{"name": "topic"}]}],
    });
    let complete = |mut manifest: Value| {
        let head = json!({"format": 1, "name": "sample", "version": "1.0.0", "description": "A sample"});
        manifest.as_object_mut().unwrap().extend(head.as_object().unwrap().clone());
        let json = serde_json::to_vec(&manifest).unwrap();
        Manifest::from_json(&json).expect("a seed is valid");
        json
    };
    [schemas, slots].map(complete).into()
}

fn check(input: &[u8]) {
    let Ok(manifest) = Manifest::from_json(input) else { return };
    let written = serde_json::to_vec(&manifest).unwrap();
    let again = Manifest::from_json(&written).expect("what was written is read again");
    assert_eq!(json!(again), json!(manifest));

    assert!(is_name(&manifest.name));
    let mut gates: Vec<_> = manifest.gates().into_iter().map(|gate| gate.name).collect();
    gates.sort();
    assert!(gates.windows(2).all(|pair| pair[0] != pair[1]), "two gates share a name: {gates:?}");
    for slot in manifest.programs.values() {
        for shape in slot.shapes.values() {
            let confinement = slot.confinement(shape);
            assert!(!shape.read_only || confinement.write.is_empty(), "a read-only shape writes");
            let mut variables = confinement.variables.keys().chain(&confinement.pass_env);
            assert!(!variables.any(|name| name == "PATH" || name.starts_with("LD_")), "a variable chooses code");
        }
    }
    for (input, output) in manifest.tools.iter().filter_map(|tool| tool.published_schemas().ok()) {
        for schema in [input].into_iter().chain(output).map(Value::Object) {
            let is_object = schema["type"] == "object" && schema["properties"].is_object();
            assert!(is_object && schema["anyOf"].is_null(), "the root is not a plain object: {schema}");
            assert_plain(&schema);
        }
    }
}

/// What the strictest clients demand.
fn assert_plain(schema: &Value) {
    let branches = schema["anyOf"].as_array().map_or(&[][..], Vec::as_slice);
    assert!(schema["type"].is_string() || !branches.is_empty(), "no type in {schema}");
    assert!(["$ref", "allOf", "oneOf", "const"].iter().all(|key| schema[key].is_null()), "not plain: {schema}");
    assert!(schema["type"] != "array" || schema["items"].is_object(), "no items in {schema}");
    let properties = schema["properties"].as_object().into_iter().flat_map(|properties| properties.values());
    let others = [&schema["items"], &schema["additionalProperties"]].into_iter().filter(|other| other.is_object());
    properties.chain(branches).chain(others).for_each(assert_plain);
}
