//! Two states of a release, side by side and without their secrets.

use std::collections::BTreeSet;

use bulkhead_sdk::text::listed;
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use super::objects::{ObjectId, Objects};
use crate::secrets::{HIDDEN, Screen};
use crate::values::{self, Path};
use crate::yaml;

pub struct Side<'a> {
    pub values: &'a Value,
    pub objects: &'a Objects,
}

/// Names what differs, and shows none of it.
#[derive(Serialize)]
pub struct Outline {
    values: Vec<String>,
    created: Vec<String>,
    changed: Vec<String>,
    removed: Vec<String>,
}

impl Outline {
    pub fn of(old: &Side, new: &Side) -> Self {
        let named = |wanted: fn(Option<&Value>, Option<&Value>) -> bool| {
            let ids = ids(old, new).into_iter().filter(|id| wanted(old.objects.get(id), new.objects.get(id)));
            ids.map(ToString::to_string).collect()
        };
        Self {
            values: values::differences(old.values, new.values).iter().map(Path::to_string).collect(),
            created: named(|old, _| old.is_none()),
            changed: named(|old, new| old.zip(new).is_some_and(|(old, new)| old != new)),
            removed: named(|_, new| new.is_none()),
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let lists = [
            ("Values that change", &self.values),
            ("Creates", &self.created),
            ("Changes", &self.changed),
            ("Removes", &self.removed),
        ];
        let lines = lists.into_iter().filter(|(_, list)| !list.is_empty());
        let lines: Vec<_> = lines.map(|(heading, list)| format!("{heading}: {}.", listed(list, 20))).collect();
        if lines.is_empty() { vec!["No value or object changes.".into()] } else { lines }
    }
}

/// In the unified format, by name: the values, and then each object.
pub fn unified(old: &Side, new: &Side, screen: &Screen) -> Vec<(String, String)> {
    let hide_values = |values: &Value| screen.values(values, |_| HIDDEN.into());
    let objects = ids(old, new).into_iter().map(|id| {
        let both = [old.objects.get(id), new.objects.get(id)];
        (id.to_string(), section(&id.to_string(), both, &|object| screen.object(object)))
    });
    let [old_values, new_values] = [old, new].map(|side| Some(side.values).filter(|values| !values::is_hollow(values)));
    [("values".into(), section("values", [old_values, new_values], &hide_values))].into_iter().chain(objects).collect()
}

fn ids<'a>(old: &Side<'a>, new: &Side<'a>) -> BTreeSet<&'a ObjectId> {
    old.objects.keys().chain(new.objects.keys()).collect()
}

fn section(name: &str, [old, new]: [Option<&Value>; 2], hide: &dyn Fn(&Value) -> Value) -> String {
    if old == new {
        return String::new();
    }
    let [shown_old, mut shown_new] = [old, new].map(|value| value.map(hide));
    if let (Some(old), Some(new), Some(shown_old), Some(shown_new)) = (old, new, &shown_old, &mut shown_new) {
        let (differing, before) = (BTreeSet::from_iter(values::differences(old, new)), values::leaves(shown_old));
        *shown_new = values::map_leaves(shown_new, &mut |path, leaf| {
            let looks_the_same = differing.contains(path) && before.get(path) == Some(&leaf);
            Some(leaf.as_str().filter(|_| looks_the_same)?.replace(HIDDEN, "[hidden, changed]").into())
        });
    }
    let [old, new] = [shown_old, shown_new].map(|value| value.map(|value| yaml::write(&values::normal(&value))));
    let [from, to] = [&old, &new].map(|text| if text.is_some() { name } else { "/dev/null" });
    let [old, new] = [old, new].map(Option::unwrap_or_default);
    TextDiff::from_lines(&old, &new).unified_diff().header(from, to).to_string()
}
