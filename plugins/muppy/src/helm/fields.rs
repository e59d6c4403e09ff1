//! What applying a manifest does to an object that is in the cluster.

use serde_json::{Map, Value};

use crate::values::{Path, Step};

/// A field that someone else has set, and for which the manifest has another value.
pub struct Contested {
    pub manager: String,
    pub path: Path,
}

/// Helm 4 refuses to apply these, and Helm 3 overwrites them without a word.
pub fn contested(live: &Value, wanted: &Value) -> Vec<Contested> {
    let mut found = Vec::new();
    for entry in live["metadata"]["managedFields"].as_array().into_iter().flatten() {
        let manager = entry["manager"].as_str().unwrap_or_default();
        // Helm goes by the name of its executable.
        if !manager.starts_with("helm") && entry["subresource"] != "status" {
            let mut paths = Vec::new();
            compare(&entry["fieldsV1"], [live, wanted], &Path::default(), &mut paths);
            found.extend(paths.into_iter().map(|path| Contested { manager: manager.into(), path }));
        }
    }
    found
}

/// `owned` is in Kubernetes' `FieldsV1` notation.
fn compare(owned: &Value, both: [&Value; 2], path: &Path, differing: &mut Vec<Path>) {
    for (key, inner) in owned.as_object().into_iter().flatten() {
        let (step, [live, wanted]) = match key.split_at_checked(2) {
            Some(("f:", name)) => (Step::Key(name.into()), both.map(|value| value.get(name))),
            Some(("k:", keys)) => {
                let keys: Map<String, Value> = serde_json::from_str(keys).unwrap_or_default();
                // A manifest may leave a key, such as a port's protocol, to its default.
                let fits = |item: &&Value| keys.iter().all(|(key, value)| item.get(key).is_none_or(|own| own == value));
                let name = keys.values().next().map(|key| key.as_str().map_or_else(|| key.to_string(), Into::into));
                (Step::Named(name.unwrap_or_default()), both.map(|list| list.as_array()?.iter().find(fits)))
            }
            _ => continue,
        };
        let (Some(live), Some(wanted)) = (live, wanted.filter(|wanted| !wanted.is_null())) else { continue };
        match inner.as_object().is_some_and(Map::is_empty) {
            true => differing.extend((!is_met(live, wanted)).then(|| path.child(step))),
            false => compare(inner, [live, wanted], &path.child(step), differing),
        }
    }
}

/// The live value may have defaults that the manifest lacks.
fn is_met(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) => {
            wanted.iter().all(|(key, wanted)| is_met(live.get(key).unwrap_or(&Value::Null), wanted))
        }
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(live, wanted)| is_met(live, wanted))
        }
        // A quantity comes back as a string.
        (Value::String(live), Value::Number(wanted)) => *live == wanted.to_string(),
        _ => live == wanted || wanted.is_null(),
    }
}

/// The live object with what has changed between two manifests, much as Helm 3 patches it.
pub fn patched(live: &Value, old: &Value, new: &Value) -> Value {
    match (live, new) {
        _ if old == new => live.clone(),
        (Value::Object(live), Value::Object(new)) => {
            let mut merged = live.clone();
            merged.retain(|key, _| old.get(key).is_none() || new.contains_key(key));
            for (key, wanted) in new {
                merged.insert(key.clone(), patched(live.get(key).unwrap_or(&Value::Null), &old[key], wanted));
            }
            merged.retain(|_, value| !value.is_null());
            Value::Object(merged)
        }
        _ => new.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_field_that_another_has_set_differently_is_contested() {
        let container = json!({"k:{\"name\":\"web\"}": {".": {}, "f:image": {}, "f:cpu": {}, "f:added": {}}});
        let managers = json!([
            {"manager": "helm4", "fieldsV1": {"f:replicas": {}}},
            {"manager": "kubectl-set", "fieldsV1": {"f:containers": container}},
        ]);
        let containers = json!([{"name": "log"}, {"name": "web", "image": "hotfix", "cpu": "1", "added": 1}]);
        let live = json!({"metadata": {"managedFields": managers}, "replicas": 1, "containers": containers});
        let wanted = json!({"replicas": 2, "containers": [{"name": "web", "image": "shop:1", "cpu": 1}]});
        let found: Vec<_> =
            contested(&live, &wanted).iter().map(|field| format!("{} {}", field.manager, field.path)).collect();
        assert_eq!(found, ["kubectl-set containers[name=web].image"]);
    }

    #[test]
    fn a_patch_keeps_what_the_server_added_and_drops_what_the_chart_dropped() {
        let live = json!({"ip": "10.0.0.1", "old": 1, "ports": [{"port": 80, "protocol": "TCP"}], "same": [1, 2]});
        let old = json!({"old": 1, "ports": [{"port": 80}], "same": [1]});
        let new = json!({"ports": [{"port": 90}], "same": [1]});
        assert_eq!(patched(&live, &old, &new), json!({"ip": "10.0.0.1", "ports": [{"port": 90}], "same": [1, 2]}));
    }
}
