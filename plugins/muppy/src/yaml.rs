//! YAML is read as version 1.1, as Helm reads it: `on` is true and `0644` is octal.

use std::collections::BTreeSet;

use bulkhead_sdk::text::shortened;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Budget, DuplicateKeyPolicy, Options, SerializerOptions, UserMessageFormatter};

use crate::fault::{Code, Result};

/// As JSON, a config within these limits fits into a Kubernetes Secret.
const MAX_BYTES: usize = 512 << 10;
const MAX_NODES: usize = 50_000;
const MAX_DEPTH: usize = 64;

/// One document that a person or a model wrote.
pub fn parse(text: &str) -> Result<Value> {
    if text.len() > MAX_BYTES {
        let message = format!("The YAML has {} KiB, and the limit is {} KiB.", text.len() >> 10, MAX_BYTES >> 10);
        return Err(Code::InvalidYaml.because(message));
    }
    let options = options(|budget| (budget.max_nodes, budget.max_total_scalar_bytes) = (MAX_NODES, MAX_BYTES));
    let document = serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let reason = match error.budget_breach() {
            Some(BudgetBreach::Depth { .. }) => format!("it is nested more than {MAX_DEPTH} levels deep"),
            Some(_) => format!(
                "with its aliases expanded, it has more than {MAX_NODES} nodes or {} KiB of text",
                MAX_BYTES >> 10
            ),
            None => shortened(&error.render_with_formatter(&UserMessageFormatter), 500),
        };
        let fault = Code::InvalidYaml.because(format!("The YAML is not valid: {reason}"));
        match error.location() {
            Some(at) => fault.detail("line", at.line()).detail("column", at.column()),
            None => fault,
        }
    })?;
    match rounded_whole_number(text, &document) {
        Some(number) => Err(Code::InvalidYaml.because(format!(
            "The YAML is not valid: the number {} is out of range. Put quotes around it.",
            shortened(number, 80)
        ))),
        None => Ok(document),
    }
}

/// Parses a file of the admin's, whose words the parser's own could quote.
pub fn parse_values(text: &str, what: &str) -> Result<Value> {
    match parse(text) {
        Ok(Value::Null) => Ok(Value::Object(Map::new())),
        Ok(values @ Value::Object(_)) => Ok(values),
        Ok(_) => Err(Code::NotConfigured.because(format!("{what} must hold a mapping."))),
        Err(fault) => {
            Err(Code::NotConfigured.because(format!("{what} is not valid YAML, or is too large.")).details_of(fault))
        }
    }
}

pub fn write(value: &Value) -> String {
    let mut options = SerializerOptions::default();
    // A folded line is hard to compare and to send back.
    (options.min_fold_chars, options.folded_wrap_chars) = (usize::MAX, usize::MAX);
    serde_saphyr::to_string_with_options(&Plain(value), options).expect("JSON can be written as YAML")
}

/// Where any crate asks `serde_json` for exact numbers, it gives them to other formats as mappings.
struct Plain<'a>(&'a Value);

impl Serialize for Plain<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Number(number) if let Some(whole) = number.as_i128() => serializer.serialize_i128(whole),
            Value::Number(number) => number.as_f64().serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Plain)),
            Value::Object(fields) => serializer.collect_map(fields.iter().map(|(key, field)| (key, Plain(field)))),
            other => other.serialize(serializer),
        }
    }
}

/// The parser refuses a whole number beyond 64 bits, but takes one beyond 128 for a float.
fn rounded_whole_number<'a>(text: &'a str, document: &Value) -> Option<&'a str> {
    let (mut floats, mut pending) = (BTreeSet::new(), vec![document]);
    while let Some(value) = pending.pop() {
        match value {
            Value::Number(number) if number.is_f64() => {
                floats.extend(number.as_f64().map(|float| float.abs().to_bits()))
            }
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => pending.extend(fields.values()),
            _ => {}
        }
    }
    let words = text.split(|character: char| !character.is_ascii_alphanumeric() && character != '.');
    words
        .filter(|word| word.bytes().all(|byte| byte.is_ascii_digit()) && word.parse::<u64>().is_err())
        .find(|word| word.parse::<f64>().is_ok_and(|float| floats.contains(&float.to_bits())))
}

/// The objects that a chart rendered. Charts repeat keys, and their CRDs are large and deep.
pub fn parse_manifest(text: &str) -> Option<Vec<Value>> {
    let mut options = options(|budget| {
        (budget.max_nodes, budget.max_events, budget.max_documents) = (usize::MAX, usize::MAX, usize::MAX);
        budget.max_depth = 2 * MAX_DEPTH;
    });
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    serde_saphyr::from_str_multiple_with_options(text, options).ok()
}

fn options(limit: impl FnOnce(&mut Budget)) -> Options {
    let mut budget = Budget::default();
    budget.max_depth = MAX_DEPTH;
    // Many parts may well share one anchor. The limits on the expanded size are what stops a bomb.
    budget.enforce_alias_anchor_ratio = false;
    limit(&mut budget);
    let mut options = Options::default();
    options.budget = Some(budget);
    options.legacy_octal_numbers = true;
    options.with_snippet = false;
    options
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn what_is_written_reads_back_the_same() {
        let texts = "on|No|y|~|null||0644|0x1f|1_000|1e3|1.10|12:30|2026-01-02|<<|*a|a: b|a #b| a|a |- a|{a}|é\t|a\nb|a\n\n\
                     | a\n b\n|a\r\nb|\u{1b}[0m|<secret:0123>|---";
        for text in texts.split('|').chain(["long ".repeat(99).as_str()]) {
            let value = json!({text: text, "list": [text, {"in": [text]}, {}, [], null, 1.5]});
            assert_eq!(super::parse(&super::write(&value)).unwrap(), value, "{text:?}");
        }
    }
}
