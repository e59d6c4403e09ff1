//! The manifest's read-only statements, on a SQLite file in a granted folder.

use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::Error;
use crate::host::sql as host;
pub use crate::host::sql::{Rows, Value};

/// A slot in the manifest's `databases`.
#[derive(Debug, Clone, Copy)]
pub struct Database(pub &'static str);

impl Database {
    /// Each row as a `T` whose fields are named like the columns.
    pub fn query<T: DeserializeOwned>(self, statement: &str, parameters: &[Value]) -> Result<Vec<T>, Error> {
        let Rows { columns, rows } = self.rows(statement, parameters)?;
        let decoded = rows
            .into_iter()
            .map(|row| serde_json::from_value(columns.iter().cloned().zip(row.into_iter().map(Json::from)).collect()));
        decoded
            .collect::<Result<_, _>>()
            .map_err(|error| Error::failed(format!("a row of `{}.{statement}` is not as expected: {error}", self.0)))
    }

    pub fn rows(self, statement: &str, parameters: &[Value]) -> Result<Rows, Error> {
        host::query(self.0, statement, parameters)
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Integer(integer) => integer.into(),
            Value::Real(real) => real.into(),
            Value::Text(text) => text.into(),
            Value::Blob(bytes) => bytes.into(),
        }
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl From<f64> for Value {
    fn from(real: f64) -> Self {
        Self::Real(real)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}
