use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::JsonObject;

/// A tool's JSON Schema, kept as text. A tree takes many times the memory, and most tools are never called.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct SchemaText(Box<RawValue>);

impl SchemaText {
    pub fn parse(&self) -> serde_json::Result<JsonObject> {
        serde_json::from_str(self.0.get())
    }
}

impl From<JsonObject> for SchemaText {
    fn from(schema: JsonObject) -> Self {
        Self(to_raw_value(&schema).expect("a JSON object can be written as JSON"))
    }
}

impl Default for SchemaText {
    fn default() -> Self {
        JsonObject::new().into()
    }
}

// `RawValue` alone reads only JSON, and authors write TOML too.
impl<'de> Deserialize<'de> for SchemaText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Object(schema) => Ok(schema.into()),
            _ => Err(de::Error::custom("a schema must be an object, such as { type = \"object\" }")),
        }
    }
}
