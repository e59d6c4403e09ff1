//! The place of a value, written as for `helm --set`. An item of a list can also go by its name: `env[name=MODE].value`.

use std::collections::BTreeSet;
use std::fmt;

use bulkhead_sdk::text::quoted;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::fault::{Code, Result};

const MAX_STEPS: usize = 64;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Path(Vec<Step>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Key(String),
    Index(usize),
    Named(String),
}

impl Step {
    /// Items go by their names if each has one of its own.
    pub fn children(value: &Value) -> Vec<(Self, &Value)> {
        match value {
            Value::Object(fields) => fields.iter().map(|(key, field)| (Self::Key(key.clone()), field)).collect(),
            Value::Array(items) => {
                let names: Vec<_> = items.iter().filter_map(|item| item["name"].as_str()).collect();
                match BTreeSet::from_iter(&names).len() == items.len() {
                    true => names.into_iter().map(|name| Self::Named(name.into())).zip(items).collect(),
                    false => (0..).map(Self::Index).zip(items).collect(),
                }
            }
            _ => Vec::new(),
        }
    }

    fn position(&self, items: &[Value]) -> Option<usize> {
        match self {
            Self::Key(_) => None,
            Self::Index(index) => (*index < items.len()).then_some(*index),
            Self::Named(name) => items.iter().position(|item| item["name"] == **name),
        }
    }

    fn get<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Key(key) => value.get(key),
            _ => value.get(self.position(value.as_array()?)?),
        }
    }

    fn get_mut<'a>(&self, value: &'a mut Value) -> Option<&'a mut Value> {
        match self {
            Self::Key(key) => value.get_mut(key),
            _ => value.get_mut(self.position(value.as_array()?)?),
        }
    }

    /// `None` if something else is in the way, or a list would get a gap.
    fn make<'a>(&self, value: &'a mut Value) -> Option<&'a mut Value> {
        if value.is_null() {
            *value = if matches!(self, Self::Key(_)) { json!({}) } else { json!([]) };
        }
        if self.get(value).is_none() {
            match self {
                Self::Key(key) => _ = value.as_object_mut()?.insert(key.clone(), Value::Null),
                Self::Index(index) => value.as_array_mut().filter(|items| items.len() == *index)?.push(Value::Null),
                Self::Named(name) => value.as_array_mut()?.push(json!({ "name": name })),
            }
        }
        self.get_mut(value)
    }
}

impl Path {
    pub fn key(key: &str) -> Self {
        Self(vec![Step::Key(key.into())])
    }

    pub fn parse(text: &str) -> Result<Self> {
        steps(text.trim()).filter(|steps| steps.len() <= MAX_STEPS).map(Self).ok_or_else(|| {
            Code::InvalidArgument.because(format!(
                "{} is not a path of up to {MAX_STEPS} steps. Write it as image.tag, args[0] or env[name=MODE].value, \
                 with a backslash before a dot that is part of a key.",
                quoted(text)
            ))
        })
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    pub fn child(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    pub fn join(&self, rest: &Self) -> Self {
        Self([self.steps(), rest.steps()].concat())
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.split_last().map(|(_, rest)| Self(rest.into()))
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    pub fn get<'a>(&self, values: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(values, |value, step| step.get(value))
    }

    pub fn set(&self, values: &mut Value, new: Value) -> Result<()> {
        let place = self.0.iter().try_fold(values, |value, step| step.make(value));
        place.map(|place| *place = new).ok_or_else(|| {
            Code::InvalidArgument.because(format!(
                "{self} cannot be set: on the way to it is a value of another kind, or a list that is too short. \
                 Set the whole mapping or list."
            ))
        })
    }

    pub fn remove(&self, values: &mut Value) -> Option<Value> {
        let (last, rest) = self.0.split_last()?;
        match (last, rest.iter().try_fold(values, |value, step| step.get_mut(value))?) {
            (Step::Key(key), Value::Object(fields)) => fields.shift_remove(key),
            (_, Value::Array(items)) => Some(items.remove(last.position(items)?)),
            _ => None,
        }
    }

    /// With the items of lists by their numbers, as Helm needs it.
    pub fn numbered(&self, mut values: &Value) -> Option<Self> {
        let steps = self.0.iter().map(|step| {
            let index = values.as_array().and_then(|items| step.position(items));
            values = step.get(values)?;
            Some(index.map_or_else(|| step.clone(), Step::Index))
        });
        steps.collect::<Option<_>>().map(Self)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let escaped = |text: &str, special: &str| -> String {
            text.chars().flat_map(|one| special.contains(one).then_some('\\').into_iter().chain([one])).collect()
        };
        self.0.iter().enumerate().try_for_each(|(depth, step)| match step {
            Step::Key(key) => write!(formatter, "{}{}", if depth > 0 { "." } else { "" }, escaped(key, r"\.[,=")),
            Step::Index(index) => write!(formatter, "[{index}]"),
            Step::Named(name) => write!(formatter, "[name={}]", escaped(name, r"\]")),
        })
    }
}

fn steps(text: &str) -> Option<Vec<Step>> {
    let (mut characters, mut steps, mut opener) = (text.chars(), Vec::new(), Some('.'));
    while let Some(opened) = opener {
        let (ends, mut word) = (if opened == '[' { "]" } else { ".[" }, String::new());
        let end = loop {
            match characters.next() {
                Some('\\') => word.push(characters.next()?),
                Some(one) if !ends.contains(one) => word.push(one),
                end => break end,
            }
        };
        steps.push(match (opened, word.strip_prefix("name=")) {
            ('.', _) if !word.is_empty() => Step::Key(word),
            ('[', Some(name)) if end.is_some() => Step::Named(name.into()),
            ('[', None) if end.is_some() => Step::Index(word.parse().ok()?),
            _ => return None,
        });
        opener = if opened == '[' { characters.next() } else { end };
    }
    Some(steps)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> Path {
        Path::parse(text).unwrap()
    }

    #[test]
    fn a_path_is_shown_as_it_is_read() {
        for text in ["a", r"notes.example\.com/a\,b\=c", r"env[name=a.b\]].value", "grid[0][1].é"] {
            assert_eq!(path(text).to_string(), text);
        }
        for text in ["", "a..b", ".a", "a.", "[0]", "a[0", "a[x]", "a[-1]", "a[0]b", "a\\", &"a.".repeat(99)] {
            assert_eq!(Path::parse(text).unwrap_err().code, Code::InvalidArgument, "{text}");
        }
    }

    #[test]
    fn setting_makes_the_way_and_replaces_nothing_on_it() {
        let mut values = json!({"image": "shop:1", "env": [{"name": "A"}]});
        for text in ["db.port", "env[name=A].value", "env[name=B].value", "args[0]"] {
            path(text).set(&mut values, json!(1)).unwrap();
        }
        for text in ["image.tag", "args[2]", "env.A", "db[0]"] {
            assert!(path(text).set(&mut values, json!(1)).is_err(), "{text}");
        }
        assert_eq!(path("env[name=B].value").numbered(&values), Some(path("env[1].value")));
        assert_eq!(path("env[name=A]").remove(&mut values), Some(json!({"name": "A", "value": 1})));
        let expected = json!({"image": "shop:1", "env": [{"name": "B", "value": 1}], "db": {"port": 1}, "args": [1]});
        assert_eq!(values, expected);
    }
}
