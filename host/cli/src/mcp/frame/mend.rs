//! Mends a request whose meaning is plain. Values are moved as text, so none is altered.

use std::collections::BTreeMap;

use serde_json::value::{RawValue, to_raw_value};

type Members<'a> = BTreeMap<String, &'a RawValue>;

/// `None` if there is nothing to mend.
pub fn mended(text: &str) -> Option<String> {
    let mut request: Members = serde_json::from_str(text).ok()?;
    let sent = request.remove("params")?;
    let params = if is_null(sent) { None } else { Some(mended_params(sent)?) };
    request.extend(params.as_deref().map(|params| ("params".into(), params)));
    serde_json::to_string(&request).ok()
}

fn mended_params(sent: &RawValue) -> Option<Box<RawValue>> {
    let mut params: Members = serde_json::from_str(sent.get()).ok()?;
    let count = params.len();
    params.retain(|_, value| !is_null(value));
    let decoded = params.get("arguments").and_then(|arguments| object_in_string(arguments));
    params.extend(decoded.as_deref().map(|arguments| ("arguments".into(), arguments)));
    if decoded.is_none() && params.len() == count { None } else { to_raw_value(&params).ok() }
}

/// Some models send an empty string to a tool that takes nothing.
fn object_in_string(value: &RawValue) -> Option<Box<RawValue>> {
    let text: String = serde_json::from_str(value.get()).ok()?;
    let text = if text.trim().is_empty() { "{}".into() } else { text };
    RawValue::from_string(text).ok().filter(|inner| inner.get().starts_with('{'))
}

fn is_null(value: &RawValue) -> bool {
    value.get() == "null"
}
