//! Helm values: where each one is, and how a caller changes them.

mod change;
mod path;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

pub use change::{Change, Edit};
pub use path::{Path, Step};

pub type Leaves<'a> = BTreeMap<Path, &'a Value>;

pub fn empty() -> Value {
    Value::Object(Map::new())
}

/// Each scalar, and each mapping or list that is empty.
pub fn leaves(values: &Value) -> Leaves<'_> {
    walk(values, |_| true)
}

/// What Helm sets as one when it merges values: mappings go key by key, and a list goes whole.
pub fn entries(values: &Value) -> Leaves<'_> {
    walk(values, Value::is_object)
}

fn walk(values: &Value, enters: fn(&Value) -> bool) -> Leaves<'_> {
    let (mut found, mut pending) = (Leaves::new(), vec![(Path::default(), values)]);
    while let Some((path, value)) = pending.pop() {
        let children = if enters(value) { Step::children(value) } else { Vec::new() };
        if children.is_empty() && !path.steps().is_empty() {
            found.insert(path.clone(), value);
        }
        pending.extend(children.into_iter().map(|(step, child)| (path.child(step), child)));
    }
    found
}

/// A copy in which `replace` has had its say on each leaf.
pub fn map_leaves(values: &Value, replace: &mut impl FnMut(&Path, &Value) -> Option<Value>) -> Value {
    fn map(path: &Path, value: &Value, replace: &mut impl FnMut(&Path, &Value) -> Option<Value>) -> Value {
        let children = Step::children(value);
        if children.is_empty() {
            return replace(path, value).unwrap_or_else(|| value.clone());
        }
        let mapped = children.into_iter().map(|(step, child)| map(&path.child(step), child, replace));
        match value {
            Value::Object(fields) => fields.keys().cloned().zip(mapped).collect(),
            _ => mapped.collect(),
        }
    }
    map(&Path::default(), values, replace)
}

/// The leaves that only one has, or in which they differ.
pub fn differences(old: &Value, new: &Value) -> Vec<Path> {
    let (old, new) = (leaves(old), leaves(new));
    let paths: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let said = |leaves: &Leaves, path| leaves.get(path).filter(|value| !is_hollow(value)).map(|value| normal(value));
    paths.into_iter().filter(|path| said(&old, path) != said(&new, path)).cloned().collect()
}

/// An empty mapping or list.
pub fn is_hollow(value: &Value) -> bool {
    value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
}

/// As Helm gives values back: with sorted keys, and with whole floats as integers.
pub fn normal(value: &Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => match number.as_f64() {
            Some(float) if float.fract() == 0.0 && float.abs() < 1e15 => (float as i64).into(),
            _ => value.clone(),
        },
        Value::Array(items) => items.iter().map(normal).collect(),
        Value::Object(fields) => {
            BTreeMap::from_iter(fields).into_iter().map(|(key, field)| (key.clone(), normal(field))).collect()
        }
        _ => value.clone(),
    }
}

/// As Helm merges two values files.
pub fn overlay(base: &mut Value, top: Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            top.into_iter().for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value));
        }
        (base, top) => *base = top,
    }
}

/// SHA-256, in hex.
pub fn digest(content: &impl Serialize) -> String {
    hex::encode(Sha256::digest(normal(&serde_json::json!(content)).to_string()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn items_with_names_are_compared_by_name() {
        let old = json!({"env": [{"name": "A", "value": 1}, {"name": "B", "value": 2}], "args": ["a", "b"], "x": {}});
        let new = json!({"env": [{"name": "B", "value": 2.0}], "args": ["b", "a"]});
        let changed: Vec<_> = differences(&old, &new).iter().map(Path::to_string).collect();
        assert_eq!(changed, ["args[0]", "args[1]", "env[name=A].name", "env[name=A].value"]);
    }

    #[test]
    fn a_digest_ignores_what_helm_does_not_keep() {
        assert_eq!(digest(&json!({"a": 1e3, "b": 2})), digest(&json!({"b": 2, "a": 1000})));
        assert_ne!(digest(&json!({"a": "1000"})), digest(&json!({"a": 1000})));
    }
}
