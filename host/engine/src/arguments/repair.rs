//! Mends arguments only where their meaning is plain.

use std::collections::HashSet;

use bulkhead_manifest::{JsonObject, schema};
use serde_json::Value;

/// Gemini CLI adds this parameter to every tool, and forwards it when the model sets it.
const CLIENT_PARAMETER: &str = "wait_for_previous";
/// How many parts of the schema are looked at for one call. Whatever comes after that stays as it was sent.
const MAX_STEPS: usize = 2_000_000;
/// Text can hold JSON that holds text again, and each level may nest as deeply as the parser allows.
const MAX_DEPTH: usize = 128;

pub fn repair(root: &JsonObject, arguments: &mut Value) {
    let mut mender = Mender { root, steps_left: MAX_STEPS };
    let is_declared = mender.leaves(&[root]).iter().any(|schema| property(schema, CLIENT_PARAMETER).is_some());
    if let (Some(arguments), false) = (arguments.as_object_mut(), is_declared) {
        arguments.shift_remove(CLIENT_PARAMETER);
    }
    mender.mend([root].into(), arguments, 0);
}

struct Mender<'a> {
    root: &'a JsonObject,
    steps_left: usize,
}

impl<'a> Mender<'a> {
    /// `schemas` are all that might apply to the value.
    fn mend(&mut self, schemas: Vec<&'a JsonObject>, value: &mut Value, depth: usize) {
        if schemas.is_empty() || self.steps_left == 0 || depth > MAX_DEPTH {
            return;
        }
        let schemas = self.leaves(&schemas);
        // Some clients send objects and numbers as JSON text. Where text would do, it stays text.
        if let Value::String(text) = value
            && rule_out(&schemas, "string", Value::is_string)
            && let Ok(decoded) = serde_json::from_str(text)
        {
            *value = decoded;
        }
        match value {
            Value::Object(fields) => fields.retain(|key, field| self.mend_field(&schemas, key, field, depth)),
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    let inner = self.inner(&schemas, |schema| {
                        schema.get("prefixItems").and_then(|fixed| fixed.get(index)).or_else(|| schema.get("items"))
                    });
                    self.mend(inner, item, depth + 1);
                }
            }
            _ => {}
        }
    }

    /// Says whether the field stays. Models send `null` for an argument that they mean to leave out.
    fn mend_field(&mut self, schemas: &[&'a JsonObject], key: &str, field: &mut Value, depth: usize) -> bool {
        let inner = self.inner(schemas, |schema| property(schema, key).or_else(|| schema.get("additionalProperties")));
        let is_left_out = field.is_null()
            && rule_out(&self.leaves(&inner), "null", Value::is_null)
            && schemas.iter().any(|schema| property(schema, key).is_some());
        self.mend(inner, field, depth + 1);
        !is_left_out
    }

    /// The schemas of a field or an item. There are none if one of them takes anything.
    fn inner(
        &mut self,
        schemas: &[&'a JsonObject],
        pick: impl Fn(&'a JsonObject) -> Option<&'a Value>,
    ) -> Vec<&'a JsonObject> {
        if self.steps_left == 0 {
            return Vec::new();
        }
        self.steps_left = self.steps_left.saturating_sub(schemas.len());
        let picked = schemas.iter().filter_map(|schema| pick(schema)).filter(|schema| **schema != false);
        picked.map(Value::as_object).collect::<Option<_>>().unwrap_or_default()
    }

    /// `schemas` and all that they refer to or branch into, each once.
    fn leaves(&mut self, schemas: &[&'a JsonObject]) -> Vec<&'a JsonObject> {
        let (mut found, mut seen, mut waiting) = (Vec::new(), HashSet::new(), schemas.to_vec());
        while let Some(schema) = waiting.pop() {
            self.steps_left = self.steps_left.saturating_sub(1);
            if seen.insert(std::ptr::from_ref(schema)) {
                let reference = schema.get("$ref").and_then(Value::as_str);
                waiting.extend(reference.and_then(|reference| match reference {
                    "#" => Some(self.root),
                    _ => schema::resolve(self.root, reference)?.as_object(),
                }));
                let branches =
                    ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|keyword| schema.get(keyword)?.as_array());
                waiting.extend(branches.flatten().filter_map(Value::as_object));
                found.push(schema);
            }
        }
        found
    }
}

fn property<'a>(schema: &'a JsonObject, name: &str) -> Option<&'a Value> {
    schema.get("properties")?.get(name)
}

/// Whether none of the schemas takes a value of this type.
fn rule_out(schemas: &[&JsonObject], name: &str, is_of_type: fn(&Value) -> bool) -> bool {
    let mut verdicts = schemas.iter().filter_map(|schema| {
        match (schema.get("type"), schema.get("enum").and_then(Value::as_array), schema.get("const")) {
            (Some(Value::Array(kinds)), ..) => Some(kinds.iter().all(|kind| kind != name)),
            (Some(kind), ..) => Some(kind != name),
            (None, Some(values), _) => Some(!values.iter().any(is_of_type)),
            (None, None, Some(value)) => Some(!is_of_type(value)),
            _ if ["$ref", "anyOf", "oneOf", "allOf"].iter().any(|keyword| schema.contains_key(*keyword)) => None,
            _ => Some(false),
        }
    });
    verdicts.next().is_some_and(|first| first && verdicts.all(|verdict| verdict))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn repaired(schema: &Value, mut arguments: Value) -> Value {
        repair(schema.as_object().unwrap(), &mut arguments);
        arguments
    }

    #[test]
    fn null_is_dropped_only_where_it_cannot_be_meant() {
        let schema = json!({
            "properties": {
                "text": {"type": "string"},
                "nullable": {"anyOf": [{"type": "string"}, {"type": "null"}]},
                "anything": {},
                "inner": {"$ref": "#"},
                "labels": {"type": "object", "additionalProperties": {"type": "string"}},
                "list": {"type": "array", "items": {"type": "string"}},
            },
        });
        let meant = json!({"nullable": null, "anything": null, "labels": {"a": null}, "list": [null], "unknown": null});
        assert_eq!(repaired(&schema, meant.clone()), meant);
        assert_eq!(repaired(&schema, json!({"text": null, "inner": {"text": null}})), json!({"inner": {}}));
    }

    #[test]
    fn text_is_decoded_only_where_text_would_not_do() {
        let schema = json!({"properties": {"count": {"type": "integer"}, "either": {"type": ["integer", "string"]}}});
        assert_eq!(repaired(&schema, json!({"count": "3", "either": "3"})), json!({"count": 3, "either": "3"}));
    }

    #[test]
    fn a_schema_that_refers_to_itself_many_times_is_walked_once() {
        let schema = json!({"anyOf": vec![json!({"$ref": "#"}); 80], "properties": {"count": {"type": "integer"}}});
        let mut mender = Mender { root: schema.as_object().unwrap(), steps_left: MAX_STEPS };
        assert_eq!(mender.leaves(&[mender.root]).len(), 81);
        assert_eq!(repaired(&schema, json!({"count": "3"})), json!({"count": 3}));
    }
}
