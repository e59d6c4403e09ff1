//! A plugin's settings: from the config, else a granted environment variable, else the default.

use bulkhead_manifest::{JsonObject, Manifest, Setting};
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use crate::arguments;
use crate::config::{KeyFault, PluginConfig};
use crate::plugin::Environment;
use crate::text::unknown;

pub fn resolve(manifest: &Manifest, config: &PluginConfig, environment: &Environment) -> Result<JsonObject, KeyFault> {
    KeyFault::check_keys("settings", config.settings.keys(), manifest.settings.keys())?;
    let mut values = JsonObject::new();
    for (name, setting) in &manifest.settings {
        let variable = setting.env.as_deref().and_then(|variable| Some((variable, environment.get(variable)?)));
        let value = match (config.settings.get(name), variable) {
            (Some(value), _) => Some(check(name, setting, value).map(|()| value.clone())?),
            (None, Some((variable, text))) => Some(
                from_variable(name, setting, &text)
                    .map_err(|wanted| KeyFault::elsewhere(format!("{variable} must be {wanted}")))?,
            ),
            (None, None) => setting.default.clone(),
        };
        values.extend(value.map(|value| (name.clone(), value)));
    }
    let is_on = |name: &str| values.get(name) == Some(&Value::Bool(true));
    for (name, setting) in &manifest.settings {
        if let Some(required) = setting.requires.as_deref().filter(|required| is_on(name) && !is_on(required)) {
            let spelled = |name: &str| match &manifest.settings[name].env {
                Some(variable) => format!("{variable}=1 (settings.{name})"),
                None => format!("settings.{name}"),
            };
            return Err(KeyFault::elsewhere(format!("{} requires {}", spelled(name), spelled(required))));
        }
    }
    Ok(values)
}

pub fn takes_only_text(manifest: &Manifest, key: &[&str]) -> bool {
    schema_of(manifest, key).is_some_and(|schema| has_type(schema, "string"))
}

pub fn takes_list(manifest: &Manifest, key: &[&str]) -> bool {
    schema_of(manifest, key).is_some_and(|schema| has_type(schema, "array"))
}

fn schema_of<'a>(manifest: &'a Manifest, key: &[&str]) -> Option<&'a JsonObject> {
    let (name, inner) = key.split_first()?;
    inner.iter().try_fold(&manifest.settings.get(*name)?.schema, |schema, key| property(schema, key))
}

fn property<'a>(schema: &'a JsonObject, key: &str) -> Option<&'a JsonObject> {
    let declared = schema.get("properties").and_then(|properties| properties.get(key));
    declared.or_else(|| schema.get("additionalProperties")).or_else(|| schema.get("items"))?.as_object()
}

fn has_type(schema: &JsonObject, kind: &str) -> bool {
    schema.get("type").is_some_and(|declared| {
        declared == kind || declared.as_array().is_some_and(|kinds| kinds.contains(&kind.into()))
    })
}

fn check(name: &str, setting: &Setting, value: &Value) -> Result<(), KeyFault> {
    // The first validator costs a millisecond of a server's start, and most settings are switches.
    let is_switch = has_type(&setting.schema, "boolean")
        && setting.schema.keys().all(|keyword| ["type", "description", "default"].contains(&keyword.as_str()));
    if is_switch && value.is_boolean() {
        return Ok(());
    }
    let validator = arguments::validator(&setting.schema).map_err(|fault| KeyFault::new(["settings", name], fault))?;
    let Err(error) = validator.validate(value) else { return Ok(()) };
    let mut inner: Vec<String> = error.instance_path().into_iter().map(|segment| segment.to_string()).collect();
    let message = match error.kind() {
        ValidationErrorKind::AdditionalProperties { unexpected } if !unexpected.is_empty() => {
            let table = inner.iter().try_fold(&setting.schema, |schema, key| property(schema, key));
            let known =
                table.and_then(|table| table.get("properties")?.as_object()).into_iter().flat_map(JsonObject::keys);
            inner.push(unexpected[0].clone());
            unknown("key", &unexpected[0], known)
        }
        _ => match choices(&setting.schema) {
            choices if choices.is_empty() => error.to_string(),
            choices => format!("it must be one of {}", choices.join(", ")),
        },
    };
    Err(KeyFault::new(["settings".into(), name.into()].into_iter().chain(inner), message))
}

/// On failure, says what was wanted. It does not repeat the value, which might be a secret.
fn from_variable(name: &str, setting: &Setting, text: &str) -> Result<Value, String> {
    let choices = choices(&setting.schema);
    if !choices.is_empty() {
        let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(text));
        return choice.map(|choice| Value::from(*choice)).ok_or_else(|| format!("one of {}", choices.join(", ")));
    }
    let value = match text {
        "0" | "1" if has_type(&setting.schema, "boolean") => return Ok((text == "1").into()),
        _ if has_type(&setting.schema, "boolean") => return Err("0 or 1".into()),
        _ if has_type(&setting.schema, "string") => Some(text.into()),
        _ => serde_json::from_str(text).ok(),
    };
    value
        .filter(|value| check(name, setting, value).is_ok())
        .ok_or_else(|| format!("a valid value for settings.{name}"))
}

/// The strings that a schema allows, if it lists them.
fn choices(schema: &JsonObject) -> Vec<&str> {
    let list = |keyword: &str| schema.get(keyword).and_then(Value::as_array).into_iter().flatten();
    let own = list("enum").chain(schema.get("const")).filter_map(Value::as_str);
    own.chain(list("oneOf").chain(list("anyOf")).filter_map(Value::as_object).flat_map(choices)).collect()
}
