//! The arguments that several tools share. The host has checked each against its schema.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use bulkhead_sdk::system::{Timestamp, Uuid};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::Object;
use crate::fault::{Fault, Issue, MAX_ISSUES, Result};

/// Gives a newtype its schema, and the text inside it to whoever builds a request.
macro_rules! text_argument {
    ($name:ident, $schema:tt) => {
        impl JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }
    };
}

/// A UUID in lower case, and so safe as a path segment.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Id(String);

text_argument!(Id, {"type": "string", "format": "uuid", "minLength": 36, "maxLength": 36});

impl FromStr for Id {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        Uuid::try_parse(text).map(|id| Self(id.to_string())).map_err(|_| format!("{text:?} is not a UUID"))
    }
}

impl TryFrom<String> for Id {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        text.parse()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogicalKey(pub String);

text_argument!(LogicalKey, {
    "type": "string", "minLength": 8, "maxLength": 128, "pattern": "^[A-Za-z0-9._:-]+$",
    "description": "Your name for this one change. Reuse it only to repeat the same request."
});

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Revision(String);

text_argument!(Revision, {
    "type": "string", "minLength": 1, "maxLength": 1024,
    "description": "The meta.revision that you last read, exactly, with its quotes."
});

impl TryFrom<String> for Revision {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        match text.contains(char::is_control) {
            true => Err("`expected_revision` must not hold a line break or another control character"),
            false => Ok(Self(text)),
        }
    }
}

#[derive(Deserialize)]
pub struct Cursor(String);

text_argument!(Cursor, {"type": "string", "maxLength": 4096, "description": "The next_cursor of the page before."});

#[derive(Deserialize)]
pub struct Digest(String);

text_argument!(Digest, {"type": "string", "pattern": "^sha256:[0-9a-f]{64}$"});

/// The most items to return. A page that is too large comes back shorter.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Limit(#[schemars(range(min = 1, max = 500))] pub usize);

impl Default for Limit {
    fn default() -> Self {
        Self(100)
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Count(#[schemars(range(min = 1, max = 500))] pub usize);

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Seconds(#[schemars(range(min = 0.01, max = 30))] f64);

impl Seconds {
    pub fn longest_wait() -> Self {
        Self(30.0)
    }

    pub fn usual_interval() -> Self {
        Self(1.0)
    }
}

impl From<Seconds> for Duration {
    fn from(seconds: Seconds) -> Self {
        Duration::from_secs_f64(seconds.0)
    }
}

/// A field for which the server tells null (`Some(None)`) from absent (`None`).
pub type Nullable<T> = Option<Option<T>>;

pub fn nullable<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    field: D,
) -> std::result::Result<Nullable<T>, D::Error> {
    Option::deserialize(field).map(Some)
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Row {
    /// The experiment's label. An upsert updates the experiment that has it, or else creates one.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    pub labcode: Nullable<String>,
    /// Values by input key.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub inputs: Nullable<Object>,
    /// Measurements by output key.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub outputs: Nullable<Object>,
    /// By output key, whether the measurement can be trusted.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub valid_outputs: Nullable<BTreeMap<String, bool>>,
    /// Values of the campaign's additional fields.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub extra_fields: Nullable<Object>,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub performed_at: Nullable<String>,
}

impl Row {
    /// Checks what a schema cannot. `path` says where the row with each index is.
    pub fn check(rows: &[Self], operation_id: &'static str, path: fn(usize) -> Vec<serde_json::Value>) -> Result<()> {
        let is_faulty =
            |row: &Self| matches!(&row.performed_at, Some(Some(time)) if time.parse::<Timestamp>().is_err());
        let issues = rows.iter().enumerate().filter(|(_, row)| is_faulty(row)).take(MAX_ISSUES).map(|(index, _)| {
            let message = "must be a date and time with its offset, such as 2026-03-01T14:30:00Z";
            Issue::new("datetime_parsing", message, [path(index), vec!["performed_at".into()]].concat())
        });
        match issues.collect::<Vec<_>>() {
            issues if issues.is_empty() => Ok(()),
            issues => Err(Fault::invalid_request("routine_validation_failed", operation_id, issues)),
        }
    }
}

// A campaign's name and metadata. The server forbids a null `settings`, so that counts as absent.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Head {
    #[schemars(length(min = 1, max = 255))]
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = ""))]
    description: Option<String>,
    /// The prefix of generated labcodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = "ex"))]
    default_labcode: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    settings: Option<Object>,
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_row_keeps_its_nulls_and_gains_nothing() {
        let given = json!({"labcode": "a", "outputs": null});
        assert_eq!(json!(from_value::<Row>(given.clone()).unwrap()), given);
    }

    #[test]
    fn a_head_drops_null_settings() {
        assert_eq!(json!(from_value::<Head>(json!({"name": "a", "settings": null})).unwrap()), json!({"name": "a"}));
    }

    #[test]
    fn an_id_is_a_lower_case_uuid() {
        let id: Id = "0000000A-0000-0000-0000-000000000001".parse().unwrap();
        assert_eq!(id.as_ref(), "0000000a-0000-0000-0000-000000000001");
        assert!("../../../../../../../../../../../abc".parse::<Id>().is_err());
    }

    #[test]
    fn a_time_needs_its_offset() {
        let rows = ["2026-03-01T14:30:00+01:00", "2026-03-01T14:30:00"]
            .map(|time| from_value(json!({"performed_at": time})).unwrap());
        let fault = json!(Row::check(&rows, "op", |index| vec![index.into()]).unwrap_err());
        assert_eq!(fault["issues"].as_array().unwrap().len(), 1);
        assert_eq!(fault["issues"][0]["path"], json!([1, "performed_at"]));
    }
}
