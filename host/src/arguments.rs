//! Undoes what clients are known to do to arguments, then validates them.

use bulkhead_manifest::{JsonObject, SchemaText, schema};
use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use crate::text::{shortened, unknown};

/// Gemini CLI adds this parameter to every tool, and forwards it when the model sets it.
const CLIENT_PARAMETER: &str = "wait_for_previous";
const MAX_REPORTED_FAULTS: usize = 5;
/// Ends a cycle of references.
const MAX_INDIRECTIONS: usize = 8;

/// A tool's schema as its author wrote it, ready for use.
pub struct Schema {
    root: JsonObject,
    validator: Validator,
}

impl Schema {
    pub fn new(text: &SchemaText) -> Result<Self, String> {
        let root = text.parse().map_err(|error| error.to_string())?;
        Ok(Self { validator: validator(&root)?, root })
    }
}

pub fn validator(schema: &JsonObject) -> Result<Validator, String> {
    // Patterns are the plugin's and run outside its sandbox, so they get the linear-time engine.
    let options = jsonschema::options().with_pattern_options(jsonschema::PatternOptions::regex());
    options.build(&Value::Object(schema.clone())).map_err(|error| format!("the plugin's schema is not valid: {error}"))
}

pub fn repair(Schema { root, .. }: &Schema, mut arguments: JsonObject) -> Value {
    let declares =
        |schema: &&JsonObject| schema.get("properties").is_some_and(|known| known.get(CLIENT_PARAMETER).is_some());
    if !leaves(root, root, 0).iter().any(declares) {
        arguments.shift_remove(CLIENT_PARAMETER);
    }
    let mut arguments = Value::Object(arguments);
    decode_strings(root, &[root], &mut arguments);
    arguments
}

/// Names each fault and where it is, without repeating values, which can be large.
pub fn validate(Schema { root, validator }: &Schema, value: &Value) -> Result<(), String> {
    if validator.is_valid(value) {
        return Ok(());
    }
    let faults = validator.iter_errors(value).take(MAX_REPORTED_FAULTS).map(|error| {
        let place = error.instance_path().as_str().trim_start_matches('/').replace('/', ".");
        match error.kind() {
            ValidationErrorKind::AdditionalProperties { unexpected } if place.is_empty() && !unexpected.is_empty() => {
                let known = root.get("properties").and_then(Value::as_object).into_iter().flat_map(JsonObject::keys);
                unknown("argument", &unexpected[0], known)
            }
            _ if place.is_empty() => shortened(&error.masked().to_string(), 400),
            _ => shortened(&format!("`{place}`: {}", error.masked()), 400),
        }
    });
    Err(faults.collect::<Vec<_>>().join("; "))
}

/// Some clients send objects and numbers as JSON text. A string is decoded only where none of the
/// schemas that might apply takes a string, so text that merely looks like JSON stays text.
fn decode_strings<'a>(root: &'a JsonObject, schemas: &[&'a JsonObject], value: &mut Value) {
    let schemas: Vec<&JsonObject> = schemas.iter().flat_map(|schema| leaves(root, schema, 0)).collect();
    if let Value::String(text) = value
        && rules_out_string(&schemas)
        && let Ok(decoded) = serde_json::from_str(text)
    {
        *value = decoded;
    }
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                let inner = schemas.iter().filter_map(|schema| {
                    schema
                        .get("properties")
                        .and_then(|known| known.get(key))
                        .or_else(|| schema.get("additionalProperties"))
                });
                descend(root, inner, field);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let inner = schemas.iter().filter_map(|schema| {
                    schema.get("prefixItems").and_then(|fixed| fixed.get(index)).or_else(|| schema.get("items"))
                });
                descend(root, inner, item);
            }
        }
        _ => {}
    }
}

fn descend<'a>(root: &'a JsonObject, schemas: impl Iterator<Item = &'a Value>, value: &mut Value) {
    let schemas: Option<Vec<&JsonObject>> = schemas.filter(|schema| **schema != false).map(Value::as_object).collect();
    if let Some(schemas) = schemas.filter(|schemas| !schemas.is_empty()) {
        decode_strings(root, &schemas, value);
    }
}

/// `schema` and all that it refers to or branches into.
fn leaves<'a>(root: &'a JsonObject, schema: &'a JsonObject, depth: usize) -> Vec<&'a JsonObject> {
    let referred = schema.get("$ref").and_then(Value::as_str).and_then(|reference| schema::resolve(root, reference));
    let branches =
        ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|keyword| schema.get(keyword)?.as_array()).flatten();
    let inner = referred.into_iter().chain(branches).filter_map(Value::as_object).filter(|_| depth < MAX_INDIRECTIONS);
    [schema].into_iter().chain(inner.flat_map(|inner| leaves(root, inner, depth + 1))).collect()
}

fn rules_out_string(schemas: &[&JsonObject]) -> bool {
    let mut verdicts = schemas.iter().filter_map(|schema| {
        match (schema.get("type"), schema.get("enum").and_then(Value::as_array), schema.get("const")) {
            (Some(Value::Array(kinds)), ..) => Some(kinds.iter().all(|kind| kind != "string")),
            (Some(kind), ..) => Some(kind != "string"),
            (None, Some(values), _) => Some(!values.iter().any(Value::is_string)),
            (None, None, Some(value)) => Some(!value.is_string()),
            _ if ["$ref", "anyOf", "oneOf", "allOf"].iter().any(|keyword| schema.contains_key(*keyword)) => None,
            _ => Some(false),
        }
    });
    verdicts.next().is_some_and(|first| first && verdicts.all(|verdict| verdict))
}
