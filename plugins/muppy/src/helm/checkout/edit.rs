//! Changes a YAML file that people keep, and leaves its comments and layout alone.

use serde_json::Value;
use yaml_edit::{Document, YamlFile, YamlNode};

use crate::{values, yaml};

/// `text` as it reads as `wanted`, if that can be had without a loss.
pub fn rewritten(text: &str, wanted: &Value) -> Option<String> {
    let mark = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let plain = text[mark.len()..].replace("\r\n", "\n");
    let old = yaml::parse(&plain).ok()?;
    let is_right = |new: &String| yaml::parse(new).is_ok_and(|read| values::normal(&read) == values::normal(wanted));
    let anew = || match old.is_null() {
        true if plain.trim().is_empty() => Some(yaml::write(wanted)),
        true => Some(format!("{}\n{}", plain.trim_end(), yaml::write(wanted))),
        false => (!plain.contains(['#', '&'])).then(|| yaml::write(wanted)),
    };
    let new = edited(&plain, &old, wanted).filter(is_right).or_else(anew).filter(is_right)?;
    Some(mark.to_owned() + &if text.contains("\r\n") { new.replace('\n', "\r\n") } else { new })
}

fn edited(text: &str, old: &Value, new: &Value) -> Option<String> {
    let file: YamlFile = text.parse().ok()?;
    edit(&YamlNode::Mapping(file.document()?.as_mapping()?), old, new)?;
    Some(file.to_string())
}

/// `None` if `node` must be replaced as a whole.
fn edit(node: &YamlNode, old: &Value, new: &Value) -> Option<()> {
    match (node, old, new) {
        _ if values::normal(old) == values::normal(new) => {}
        (YamlNode::Mapping(mapping), Value::Object(old), Value::Object(new)) if !old.is_empty() && !new.is_empty() => {
            for (key, value) in new {
                let is_same = old.get(key) == Some(value);
                if !is_same
                    && mapping.get(key).zip(old.get(key)).and_then(|(node, old)| edit(&node, old, value)).is_none()
                {
                    mapping.set(key, node_of(value)?);
                }
            }
            old.keys().filter(|key| !new.contains_key(*key)).for_each(|key| drop(mapping.remove(key)));
        }
        (YamlNode::Sequence(sequence), Value::Array(old), Value::Array(new)) if !old.is_empty() && !new.is_empty() => {
            let mut old = old.clone();
            while old.len() > new.len() {
                let gone = old.iter().zip(new).position(|(old, new)| old != new).unwrap_or(new.len());
                sequence.remove(gone)?;
                old.remove(gone);
            }
            for (index, value) in new.iter().enumerate() {
                match old.get(index) {
                    Some(old) if edit(&sequence.get(index)?, old, value).is_some() => {}
                    Some(_) => _ = sequence.set(index, node_of(value)?),
                    None => sequence.push(node_of(value)?),
                }
            }
        }
        _ => return None,
    }
    Some(())
}

fn node_of(value: &Value) -> Option<YamlNode> {
    let text = match value {
        Value::String(text) if text.contains('\n') => format!("it: {value}\n"),
        _ => yaml::write(&serde_json::json!({ "it": value })),
    };
    text.parse::<Document>().ok()?.get("it")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::values::Path;

    const FILE: &str = "\
# The shop.
image:
  tag: '1.0'  # pinned
  pull: Always

env:
  # The first.
  - name: A
    value: a
  - name: B
    value: b
flow: {a: 1}
";

    fn after(text: &str, change: impl Fn(&mut Value)) -> Option<String> {
        let mut values = yaml::parse_values(text, "").unwrap();
        change(&mut values);
        rewritten(text, &values)
    }

    #[test]
    fn only_the_lines_of_a_change_differ() {
        assert_eq!(
            after(FILE, |values| values["image"]["tag"] = json!("on")).unwrap(),
            FILE.replace("'1.0'", "\"on\"")
        );
        let without_b = after(FILE, |values| drop(Path::parse("env[name=B]").unwrap().remove(values)));
        assert_eq!(without_b.unwrap(), FILE.replace("  - name: B\n    value: b\n", ""));
        let windows = format!("\u{feff}{}", FILE.replace('\n', "\r\n"));
        assert_eq!(after(&windows, |values| values["flow"]["a"] = json!(2)).unwrap(), windows.replace("a: 1", "a: 2"));
    }

    #[test]
    fn comments_outlast_any_kind_of_value() {
        let kinds = [json!(null), json!("a\nb\n"), json!({}), json!([1, {"a": [2]}]), json!({"a": {"b": "c\nd"}})];
        for place in ["image.pull", "image.new", "new.deep", "env[name=B].value", "env[name=C].value", "flow.b"] {
            for value in &kinds {
                let text = after(FILE, |values| Path::parse(place).unwrap().set(values, value.clone()).unwrap());
                let text = text.unwrap_or_else(|| panic!("{place} {value}"));
                assert_eq!(text.matches('#').count(), 3, "{text}");
            }
        }
        assert_eq!(after("# Empty.\n", |values| values["a"] = json!(1)).unwrap(), "# Empty.\na: 1\n");
    }

    #[test]
    fn a_change_that_would_spread_through_an_anchor_is_refused() {
        assert_eq!(after("a: &all {tag: 1}\nb: *all\n", |values| values["a"]["tag"] = json!(2)), None);
    }
}
