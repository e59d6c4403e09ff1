use bulkhead_sdk::sql::{Database, Value as Parameter};
use bulkhead_sdk::{Error, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub fn tools() -> [Tool; 1] {
    [Tool::new("query", query).read_only()]
}

/// Runs one statement. An array among the parameters stands for a blob.
#[derive(Deserialize, JsonSchema)]
struct Query {
    slot: String,
    statement: String,
    parameters: Vec<Value>,
}

fn query(Query { slot, statement, parameters }: Query) -> Result<Vec<Value>, Error> {
    let parameters = parameters.into_iter().map(|parameter| match parameter {
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap().into(), Into::into),
        Value::String(text) => text.into(),
        Value::Array(_) => Parameter::Blob(serde_json::from_value(parameter).unwrap()),
        _ => Parameter::Null,
    });
    Database(slot.leak()).query(&statement, &parameters.collect::<Vec<_>>())
}
