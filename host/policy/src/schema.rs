//! Validates values against a plugin's schema. That happens outside the plugin's sandbox, so its cost is bounded.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

use bulkhead_manifest::JsonObject;
use jsonschema::{Keyword, ValidationError, Validator};
use serde_json::{Value, json};

/// References let a small schema branch without end, so each gets this keyword, which counts.
const STEP_KEYWORD: &str = "x-bulkhead-step";
const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
const BASE_STEPS: usize = 100_000;
const STEPS_PER_VALUE: usize = 200;
/// How many alternatives, times values, are tried in a second at the least.
const TRIALS_PER_SECOND: f64 = 20e6;
/// Explaining keeps an error for every step and every trial, so it gets far fewer.
const EXPLAINED_STEPS: usize = 2_000;
const EXPLAINED_TRIALS: usize = 50_000;
const MAX_FAULTS: usize = 5;

thread_local! {
    /// The steps and the time that the validation on this thread has left.
    static LEFT: Cell<(usize, Option<Instant>)> = const { Cell::new((0, None)) };
}

pub struct Schema {
    /// As its author wrote it.
    pub root: JsonObject,
    validator: Validator,
    alternatives: usize,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unexplained {
    #[error("checking it against the plugin's schema takes too long; send less at a time, or tell the plugin's author")]
    TooCostly,
    #[error("it does not fit the schema, and is too large or deep to say where; send less at a time to find out")]
    Invalid,
}

impl Schema {
    pub fn new(root: JsonObject) -> Result<Self, String> {
        let (mut counted, mut alternatives) = (Value::Object(root.clone()), 1);
        count_steps(&mut counted, &mut alternatives);
        // Patterns get the linear-time engine.
        let options = jsonschema::options().with_pattern_options(jsonschema::PatternOptions::regex());
        let validator = options.with_keyword(STEP_KEYWORD, |_, _, _| Ok(Box::new(Step))).build(&counted);
        let validator = validator.map_err(|error| format!("the plugin's schema is not valid: {error}"))?;
        Ok(Self { root, validator, alternatives })
    }

    /// The first few ways in which `value` breaks the schema, or none.
    pub fn faults<'v>(&'v self, value: &'v Value, patience: Duration) -> Result<Vec<ValidationError<'v>>, Unexplained> {
        let (values, deadline) = (count_values(value), Instant::now() + patience);
        let trials = values.saturating_mul(self.alternatives);
        if trials as f64 > TRIALS_PER_SECOND * patience.as_secs_f64() {
            return Err(Unexplained::TooCostly);
        }
        let steps = BASE_STEPS + values * STEPS_PER_VALUE;
        if within(steps, deadline, || self.validator.is_valid(value)).ok_or(Unexplained::TooCostly)? {
            return Ok(Vec::new());
        }
        let explain = || match trials <= EXPLAINED_TRIALS {
            true => self.validator.iter_errors(value).take(MAX_FAULTS).collect(),
            false => Vec::from_iter(self.validator.validate(value).err()),
        };
        // Large values pass many references before they reach their fault, and those keep nothing.
        let steps = EXPLAINED_STEPS + if trials <= EXPLAINED_TRIALS { values } else { values.min(BASE_STEPS) };
        within(steps, deadline, explain).filter(|faults| !faults.is_empty()).ok_or(Unexplained::Invalid)
    }
}

/// `None` if the steps or the time ran out. The validator has no way to be stopped but unwinding.
fn within<T>(steps: usize, deadline: Instant, validate: impl FnOnce() -> T) -> Option<T> {
    LEFT.set((steps, Some(deadline)));
    match panic::catch_unwind(AssertUnwindSafe(validate)) {
        Ok(outcome) => Some(outcome),
        Err(cause) if cause.is::<Step>() => None,
        Err(cause) => panic::resume_unwind(cause),
    }
}

struct Step;

impl<'i> Keyword<'i> for Step {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        self.is_valid(value);
        Ok(())
    }

    fn is_valid(&self, _: &'i Value) -> bool {
        match LEFT.get() {
            (steps @ 1.., deadline) if deadline > Some(Instant::now()) => LEFT.set((steps - 1, deadline)),
            _ => panic::resume_unwind(Box::new(Self)),
        }
        true
    }
}

/// Puts a step before each reference. Everything else keeps its place, as references may point to it.
fn count_steps(schema: &mut Value, alternatives: &mut usize) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(|item| count_steps(item, alternatives)),
        Value::Object(keywords) => {
            keywords.values_mut().for_each(|inner| count_steps(inner, alternatives));
            let lists = ["anyOf", "oneOf", "allOf"].iter().filter_map(|keyword| keywords.get(*keyword)?.as_array());
            *alternatives += lists.map(Vec::len).sum::<usize>();
            for keyword in REFERENCES {
                if keywords.get(keyword).is_some_and(Value::is_string) {
                    let reference = keywords.shift_remove(keyword);
                    if let Value::Array(parts) = keywords.entry("allOf").or_insert(json!([])) {
                        parts.extend([json!({STEP_KEYWORD: true}), json!({keyword: reference})]);
                    }
                }
            }
        }
        _ => {}
    }
}

fn count_values(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(count_values).sum(),
        Value::Object(fields) => fields.values().map(count_values).sum(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AMPLE: Duration = Duration::from_secs(3600);

    fn schema(root: Value) -> Schema {
        Schema::new(root.as_object().unwrap().clone()).unwrap()
    }

    #[test]
    fn a_schema_that_branches_without_end_is_stopped() {
        let branch = json!({"properties": {"inner": {"$ref": "#"}}, "type": "object"});
        let schema = schema(json!({"anyOf": vec![branch; 80]}));
        let nested = |core: Value| (0..8).fold(core, |inner, _| json!({"inner": inner}));
        assert!(schema.faults(&nested(json!({})), AMPLE).unwrap().is_empty());
        assert!(schema.faults(&nested(json!(1)), AMPLE).is_err());
    }

    #[test]
    fn references_keep_their_meaning() {
        let schema = schema(json!({
            "properties": {"$ref": {"type": "string"}, "size": {"$ref": "#/$defs/size", "maximum": 9}},
            "$defs": {"size": {"allOf": [{"type": "integer"}]}},
        }));
        let faults = |value: Value| schema.faults(&value, AMPLE).unwrap().len();
        assert_eq!(faults(json!({"size": 3, "$ref": "text"})), 0);
        assert_eq!([json!({"size": 10}), json!({"size": 0.5}), json!({"$ref": 1})].map(faults), [1, 1, 1]);
    }
}
