//! Checks a value against the part of JSON Schema that ParamPilot's document uses. A general
//! validator would be several times the size of this plugin, and would not follow discriminators,
//! which turn "matches none of 18 strategies" into the one field that is wrong.

use bulkhead_sdk::system::{Timestamp, Uuid};
use serde_json::Value;

use super::document::Document;
use crate::Object;
use crate::fault::{Issue, MAX_ISSUES};

/// Ends a cycle of references. What lies deeper is left to the server.
const MAX_DEPTH: usize = 128;
/// Alternatives inside alternatives multiply. What is not reached by then is left to the server.
const MAX_STEPS: usize = 1_000_000;
const WRONG_TYPE: &str = "type_error";
const WRONG_TAG: &str = "union_tag_invalid";

/// The issues in `value`, with paths that start with `path`.
pub fn issues(document: &Document, schema: &Value, value: &Value, path: Vec<Value>) -> Vec<Issue> {
    let mut checker = Checker { document, path, issues: Vec::new(), steps: 0 };
    checker.check(schema, value, 0);
    checker.issues
}

struct Checker<'a> {
    document: &'a Document,
    path: Vec<Value>,
    issues: Vec<Issue>,
    steps: usize,
}

impl Checker<'_> {
    fn check(&mut self, schema: &Value, value: &Value, depth: usize) {
        self.steps += 1;
        if depth > MAX_DEPTH || self.steps > MAX_STEPS || self.issues.len() >= MAX_ISSUES {
            return;
        }
        if let Some(kind) = schema["type"].as_str().filter(|kind| !has_type(value, kind)) {
            return self.report(WRONG_TYPE, format!("must be of type {kind}"));
        }
        let referred = schema["$ref"].as_str().and_then(|reference| self.document.resolve(reference));
        for part in referred.into_iter().chain(list(&schema["allOf"])) {
            self.check(part, value, depth + 1);
        }
        match schema["discriminator"]["mapping"].as_object() {
            Some(mapping) => self.check_tagged(&schema["discriminator"], mapping, value, depth),
            None => self.check_alternatives(list(&schema["oneOf"]), value, depth),
        }
        self.check_alternatives(list(&schema["anyOf"]), value, depth);

        let allowed = schema.get("const").map_or(list(&schema["enum"]), std::slice::from_ref);
        if !allowed.is_empty() && !allowed.iter().any(|allowed| is_same(allowed, value)) {
            self.report("literal_error", format!("must be {}", either(allowed.iter().map(Value::to_string))));
        }
        match value {
            Value::Number(number) => self.check_number(schema, number.as_f64().unwrap_or_default()),
            Value::String(text) => self.check_text(schema, text),
            Value::Array(items) => self.check_array(schema, items, depth),
            Value::Object(fields) => self.check_object(schema, fields, depth),
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn check_tagged(&mut self, discriminator: &Value, mapping: &Object, value: &Value, depth: usize) {
        let key = discriminator["propertyName"].as_str().unwrap_or("type");
        if !value.is_object() {
            return self.report(WRONG_TYPE, "must be of type object".into());
        }
        match value[key].as_str().and_then(|tag| mapping.get(tag)?.as_str()) {
            Some(reference) => {
                if let Some(variant) = self.document.resolve(reference) {
                    self.check(variant, value, depth + 1);
                }
            }
            None => {
                let code = if value[key].is_null() { "union_tag_not_found" } else { WRONG_TAG };
                self.report(code, format!("`{key}` must be {}", either(mapping.keys().cloned())));
            }
        }
    }

    /// If no branch fits, reports the one that the author most likely meant.
    fn check_alternatives(&mut self, branches: &[Value], value: &Value, depth: usize) {
        let earlier = std::mem::take(&mut self.issues);
        let mut attempts = Vec::new();
        for branch in branches {
            self.check(branch, value, depth + 1);
            if self.issues.is_empty() {
                attempts.clear();
                break;
            }
            attempts.push(std::mem::take(&mut self.issues));
        }
        let is_here = |issue: &Issue, code: &str| issue.code == code && issue.path.len() == self.path.len();
        let likeliest = attempts
            .into_iter()
            .min_by_key(|issues| (is_here(&issues[0], WRONG_TYPE), is_here(&issues[0], WRONG_TAG), issues.len()));
        self.issues = earlier.into_iter().chain(likeliest.into_iter().flatten()).take(MAX_ISSUES).collect();
    }

    fn check_number(&mut self, schema: &Value, number: f64) {
        let bounds = [
            ("minimum", f64::ge as fn(&f64, &f64) -> bool, "greater_than_equal", "at least"),
            ("exclusiveMinimum", f64::gt, "greater_than", "more than"),
            ("maximum", f64::le, "less_than_equal", "at most"),
            ("exclusiveMaximum", f64::lt, "less_than", "less than"),
        ];
        for (keyword, holds, code, words) in bounds {
            if let Some(bound) = schema[keyword].as_f64().filter(|bound| !holds(&number, bound)) {
                self.report(code, format!("must be {words} {bound}"));
            }
        }
    }

    fn check_text(&mut self, schema: &Value, text: &str) {
        self.check_size(&schema["minLength"], &schema["maxLength"], text.chars().count(), "characters");
        if let Some(pattern) = schema["pattern"].as_str()
            && regex_lite::Regex::new(pattern).is_ok_and(|pattern| !pattern.is_match(text))
        {
            self.report("string_pattern_mismatch", format!("must match {pattern}"));
        }
        match schema["format"].as_str() {
            Some("uuid") if Uuid::try_parse(text).is_err() => self.report("uuid_parsing", "must be a UUID".into()),
            Some("date-time") if text.parse::<Timestamp>().is_err() => {
                self.report("datetime_parsing", "must be a date and time with its offset".into());
            }
            _ => {}
        }
    }

    fn check_array(&mut self, schema: &Value, items: &[Value], depth: usize) {
        // Pydantic writes the length of a union of lists, such as `bounds`, with the keywords for text.
        let bound = |keyword, for_text| schema.get(keyword).unwrap_or(&schema[for_text]);
        self.check_size(bound("minItems", "minLength"), bound("maxItems", "maxLength"), items.len(), "items");
        for (index, item) in items.iter().enumerate() {
            if let Some(schema) = schema["prefixItems"].get(index).or(schema.get("items")) {
                self.inside(index.into(), |checker| checker.check(schema, item, depth + 1));
            }
        }
    }

    fn check_object(&mut self, schema: &Value, fields: &Object, depth: usize) {
        // With another type's tag, the other fields would only give noise.
        if let (Some(expected), Some(tag)) = (schema["properties"]["type"].get("const"), fields.get("type"))
            && tag != expected
        {
            return self.report(WRONG_TAG, format!("`type` must be {expected}"));
        }
        self.check_size(&schema["minProperties"], &schema["maxProperties"], fields.len(), "keys");
        for key in list(&schema["required"]).iter().filter_map(Value::as_str).filter(|key| !fields.contains_key(*key)) {
            self.inside(key.into(), |checker| checker.report("missing", "is required".into()));
        }
        for (key, field) in fields {
            let Some(schema) = schema["properties"].get(key).or(schema.get("additionalProperties")) else { continue };
            self.inside(key.as_str().into(), |checker| match schema {
                Value::Bool(false) => checker.report("extra_forbidden", "is not a field of this type".into()),
                schema => checker.check(schema, field, depth + 1),
            });
        }
    }

    fn check_size(&mut self, least: &Value, most: &Value, size: usize, unit: &str) {
        if let Some(least) = least.as_u64().filter(|least| (size as u64) < *least) {
            self.report("too_short", format!("must have at least {least} {unit}"));
        }
        if let Some(most) = most.as_u64().filter(|most| size as u64 > *most) {
            self.report("too_long", format!("must have at most {most} {unit}"));
        }
    }

    fn inside(&mut self, step: Value, check: impl FnOnce(&mut Self)) {
        self.path.push(step);
        check(self);
        self.path.pop();
    }

    fn report(&mut self, code: &str, message: String) {
        if self.issues.len() < MAX_ISSUES {
            self.issues.push(Issue::new(code, message, self.path.clone()));
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn either(choices: impl Iterator<Item = String>) -> String {
    match choices.collect::<Vec<_>>().as_slice() {
        [only] => only.clone(),
        choices => format!("one of {}", choices.join(", ")),
    }
}

fn is_same(one: &Value, other: &Value) -> bool {
    one == other || (one.is_number() && one.as_f64() == other.as_f64())
}

fn has_type(value: &Value, kind: &str) -> bool {
    match kind {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "number" => value.is_number(),
        "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        "string" => value.is_string(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each issue as its code and path.
    fn faults(value: Value) -> Value {
        let document = Document::of(json!({
            "Range": {"type": "object", "additionalProperties": false, "required": ["key"], "properties": {
                "type": {"const": "Range"},
                "key": {"type": "string", "pattern": "^[a-z]+$"},
                "step": {"anyOf": [{"type": "null"}, {"type": "number", "exclusiveMinimum": 0}]},
                "bounds": {"anyOf": [{"type": "array", "items": {"type": "number"}}], "minLength": 2, "maxLength": 2},
            }},
            "Loop": {"anyOf": [{"$ref": "#/components/schemas/Loop"}]},
        }));
        let mapping = json!({"Range": "#/components/schemas/Range", "Loop": "#/components/schemas/Loop"});
        let schema = json!({"type": "array", "items": {"discriminator": {"propertyName": "type", "mapping": mapping}}});
        issues(&document, &schema, &value, Vec::new())
            .into_iter()
            .map(|issue| json!([issue.code, issue.path]))
            .collect()
    }

    #[test]
    fn a_valid_value_has_no_issues() {
        assert_eq!(faults(json!([{"type": "Range", "key": "x", "step": null, "bounds": [0, 1.5]}])), json!([]));
    }

    #[test]
    fn an_issue_names_the_field_of_the_tagged_type() {
        let found =
            faults(json!([{"type": "Range", "step": 0, "bounds": [1], "unit": "K"}, {"type": "Range", "key": "X"}]));
        let expected = json!([
            ["missing", [0, "key"]],
            ["greater_than", [0, "step"]],
            ["too_short", [0, "bounds"]],
            ["extra_forbidden", [0, "unit"]],
            ["string_pattern_mismatch", [1, "key"]],
        ]);
        assert_eq!(found, expected);
    }

    #[test]
    fn a_tag_must_be_there_and_known() {
        let expected = json!([["union_tag_not_found", [0]], ["union_tag_invalid", [1]], ["type_error", [2]]]);
        assert_eq!(faults(json!([{}, {"type": "Other"}, 3])), expected);
    }

    #[test]
    fn a_cycle_ends_and_issues_are_capped() {
        assert_eq!(faults(json!([{"type": "Loop"}])), json!([]));
        assert_eq!(faults(json!(vec![0; 1000])).as_array().unwrap().len(), MAX_ISSUES);
    }
}
