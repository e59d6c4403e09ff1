//! Changes one entry in Codex's TOML. All that does not change stays as it was written, comments too.

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::entry::Entry;

pub fn edit(
    text: &str,
    servers_key: &str,
    name: &str,
    change: impl FnOnce(Option<Entry>) -> Result<Entry>,
) -> Result<String> {
    // An error's own display would quote the line, which might hold a secret.
    let invalid = |cause: &str| anyhow!("it is not valid TOML: {cause}");
    let mut document = text.parse::<DocumentMut>().map_err(|error| invalid(error.message()))?;
    let values = serde_json::to_value(text.parse::<::toml::Table>().map_err(|error| invalid(error.message()))?)?;
    let old = values[servers_key][name].as_object();
    let server = table(table(document.as_table_mut(), servers_key)?, name)?;
    apply(server, old.unwrap_or(&Entry::new()), &change(old.cloned())?)?;
    Ok(document.to_string())
}

fn apply(target: &mut dyn TableLike, old: &Entry, new: &Entry) -> Result<()> {
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
        if let Value::Object(new) = value {
            apply(table(target, key)?, old.get(key).and_then(Value::as_object).unwrap_or(&Entry::new()), new)?;
            continue;
        }
        let mut value = input(value).with_context(|| format!("`{key}` cannot be written as TOML"))?;
        match target.get_mut(key).and_then(Item::as_value_mut) {
            Some(present) => {
                *value.decor_mut() = present.decor().clone();
                *present = value;
            }
            None => _ = target.insert(key, value.into()),
        }
    }
    for key in old.keys().filter(|key| !new.contains_key(*key)) {
        target.remove(key);
    }
    Ok(())
}

fn input(value: &Value) -> Option<toml_edit::Value> {
    match value {
        Value::Null => None,
        Value::Bool(value) => Some((*value).into()),
        Value::Number(number) => number.as_i64().map(Into::into),
        Value::String(text) => Some(text.into()),
        Value::Array(items) => items.iter().map(input).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| Some((key, input(value)?))).collect(),
    }
}

fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut new = Table::new();
        new.set_implicit(true);
        parent.insert(key, Item::Table(new));
    }
    parent.get_mut(key).and_then(Item::as_table_like_mut).with_context(|| format!("`{key}` is not a table"))
}
