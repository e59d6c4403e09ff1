//! papio's database. Its tables are private to papio, so any surprise in them is an error.

use bulkhead_sdk::sql::{Database, Value};
use bulkhead_sdk::{Error, ErrorKind};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

const LEDGER: Database = Database("ledger");

pub fn query<T: DeserializeOwned>(statement: &str, parameters: &[Value]) -> Result<Vec<T>, Error> {
    LEDGER.query(statement, parameters).map_err(|Error { kind, message }| {
        let advice = match kind {
            ErrorKind::NotFound => "Make dirs.data the data_dir of papio's config, and run `papio jobs list` once",
            ErrorKind::Failed => "If papio was upgraded, its tables may have changed; upgrade Bulkhead too",
            _ => return Error::new(kind, message),
        };
        Error::new(kind, format!("{message}. {advice}"))
    })
}

/// Cuts rows that were fetched with one to spare, and says whether there were more.
pub fn truncate<T>(rows: &mut Vec<T>, limit: usize) -> bool {
    let has_more = rows.len() > limit;
    rows.truncate(limit);
    has_more
}

/// A column of JSON text. papio leaves out what does not parse.
pub fn json<'de, D: Deserializer<'de>>(column: D) -> Result<Option<serde_json::Value>, D::Error> {
    Ok(Option::<String>::deserialize(column)?.and_then(|text| serde_json::from_str(&text).ok()))
}

pub fn boolean<'de, D: Deserializer<'de>>(column: D) -> Result<bool, D::Error> {
    Ok(i64::deserialize(column)? != 0)
}

pub fn is_blank(text: &Option<String>) -> bool {
    text.as_deref().is_none_or(str::is_empty)
}
