//! Says how a value breaks its schema, without repeating the value, which can be large. The schema that clients
//! see has no alternatives or conditions, as several refuse them, so a fault in one of those spells the rule out.

use std::time::Duration;

use bulkhead_manifest::JsonObject;
use bulkhead_policy::schema::{Schema, Unexplained};
use bulkhead_policy::text::{shortened, unknown};
use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::Value;

use crate::wit::ErrorKind;

const MAX_FAULT_BYTES: usize = 400;
const MAX_RULE_BYTES: usize = 800;

pub fn validate(schema: &Schema, value: &Value, patience: Duration) -> Result<(), (ErrorKind, String)> {
    match schema.faults(value, patience) {
        Ok(faults) if faults.is_empty() => Ok(()),
        Ok(faults) => {
            let root = Value::Object(schema.root.clone());
            let faults: Vec<_> = faults.iter().map(|fault| describe(&root, fault)).collect();
            Err((ErrorKind::InvalidArgument, faults.join("; ")))
        }
        Err(fault @ Unexplained::TooCostly) => Err((ErrorKind::LimitExceeded, fault.to_string())),
        Err(fault @ Unexplained::Invalid) => Err((ErrorKind::InvalidArgument, fault.to_string())),
    }
}

fn describe(root: &Value, fault: &ValidationError) -> String {
    if let Some(inner) = in_meant_branch(fault) {
        return describe(root, inner);
    }
    let path = fault.schema_path().as_str();
    let holder = path.rsplit_once('/').and_then(|(holder, _)| root.pointer(holder));
    let text = match fault.kind() {
        Kind::AdditionalProperties { unexpected } if !unexpected.is_empty() => {
            let known = holder.and_then(|holder| holder.get("properties")?.as_object());
            unknown("argument", &unexpected[0], known.into_iter().flat_map(JsonObject::keys))
        }
        Kind::OneOfNotValid { .. } | Kind::OneOfMultipleValid { .. } => choice("exactly", root.pointer(path)),
        Kind::AnyOf { .. } => choice("at least", root.pointer(path)),
        _ => shortened(&fault.masked().to_string(), MAX_FAULT_BYTES) + &condition(root, path).unwrap_or_default(),
    };
    match fault.instance_path().as_str().trim_start_matches('/') {
        "" => text,
        place => format!("`{}`: {text}", shortened(&place.replace('/', "."), MAX_FAULT_BYTES)),
    }
}

/// The fault in the one alternative that has the value's type and tag.
fn in_meant_branch<'a>(fault: &'a ValidationError) -> Option<&'a ValidationError<'a>> {
    let (Kind::OneOfNotValid { context } | Kind::AnyOf { context }) = fault.kind() else { return None };
    let depth = |fault: &ValidationError| fault.instance_path().as_str().matches('/').count();
    let rules_out_branch = |inner: &ValidationError| match inner.kind() {
        Kind::Type { .. } => depth(inner) == depth(fault),
        Kind::Constant { .. } => depth(inner) <= depth(fault) + 1,
        Kind::Enum { options } => {
            depth(inner) <= depth(fault) + 1 && options.as_array().is_some_and(|tag| tag.len() == 1)
        }
        _ => false,
    };
    let mut meant = context.iter().filter(|faults| !faults.iter().any(rules_out_branch));
    meant.next().filter(|_| meant.next().is_none())?.first()
}

fn choice(how_many: &str, branches: Option<&Value>) -> String {
    let named = |branch: &Value| {
        let names = branch.as_object().filter(|branch| branch.len() == 1)?.get("required")?.as_array()?;
        Some(names.iter().flat_map(Value::as_str).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(" with "))
    };
    let branches = branches.unwrap_or(&Value::Null);
    let text = match branches.as_array().and_then(|branches| branches.iter().map(named).collect::<Option<Vec<_>>>()) {
        Some(names) => format!("give {how_many} one of {}", names.join(", ")),
        None => format!("it must fit {how_many} one of these schemas: {branches}"),
    };
    shortened(&text, MAX_RULE_BYTES)
}

/// Why a plain rule applies here, if that is for a reason which clients are not shown.
fn condition(root: &Value, path: &str) -> Option<String> {
    let steps = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
    let mut rule = steps.filter_map(|step| {
        let (holder, keyword) = step.rsplit_once('/').filter(|(holder, _)| !holder.ends_with("/properties"))?;
        let holder = root.pointer(holder)?;
        match keyword {
            "then" => Some(format!("as the arguments fit {}", holder.get("if")?)),
            "else" => Some(format!("as the arguments do not fit {}", holder.get("if")?)),
            "dependentRequired" | "dependentSchemas" => Some(format!("by the rule {keyword}: {}", holder[keyword])),
            _ => None,
        }
    });
    rule.next_back().map(|rule| format!(", {}", shortened(&rule, MAX_RULE_BYTES)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fault(schema: &Value, value: Value) -> String {
        let schema = Schema::new(schema.as_object().unwrap().clone()).unwrap();
        validate(&schema, &value, Duration::from_secs(3600)).unwrap_err().1
    }

    #[test]
    fn a_choice_between_arguments_is_named() {
        let schema = json!({"oneOf": [{"required": ["id"]}, {"required": ["name", "version"]}]});
        for value in [json!({}), json!({"id": 1, "name": "a", "version": 2})] {
            assert_eq!(fault(&schema, value), "give exactly one of `id`, `name` with `version`");
        }
    }

    #[test]
    fn a_tagged_value_is_judged_by_its_own_alternative() {
        let branch = |tag: &str, field: &str| json!({"properties": {"kind": {"const": tag}, field: {}}, "required": [field], "additionalProperties": false});
        let schema = json!({
            "properties": {"edit": {"$ref": "#/$defs/edit"}},
            "$defs": {"edit": {"oneOf": [branch("insert", "text"), branch("remove", "count")]}},
        });
        assert_eq!(
            fault(&schema, json!({"edit": {"kind": "insert", "text": "", "txet": ""}})),
            "`edit`: unknown argument `txet`; the nearest valid one is `text`"
        );
        assert!(fault(&schema, json!({"edit": {"kind": "other"}})).contains(r#"{"const":"remove"}"#));
    }

    #[test]
    fn a_condition_is_given_with_the_rule_that_it_brings() {
        let schema =
            json!({"if": {"required": ["from"]}, "then": {"required": ["to"]}, "dependentRequired": {"a": ["b"]}});
        assert!(fault(&schema, json!({"from": 1})).ends_with(r#", as the arguments fit {"required":["from"]}"#));
        assert!(fault(&schema, json!({"a": 1})).ends_with(r#", by the rule dependentRequired: {"a":["b"]}"#));
    }
}
