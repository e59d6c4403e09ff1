use bulkhead_sdk::{Error, Tool, store};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

pub fn tools() -> [Tool; 1] {
    [Tool::new("store", use_store)]
}

/// Does one thing to one key.
#[derive(Deserialize, JsonSchema)]
struct Store {
    op: Op,
    key: String,
    #[serde(default)]
    value: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Op {
    Get,
    Set,
    Delete,
    Keys,
    Increment,
}

fn use_store(Store { op, key, value }: Store) -> Result<Value, Error> {
    Ok(match op {
        Op::Get => json!(store::get::<Value>(&key)?),
        Op::Set => json!(store::set(&key, &value)?),
        Op::Delete => json!(store::delete(&key)?),
        Op::Keys => json!(store::keys(&key)?),
        Op::Increment => json!(store::update(&key, |count: Option<u32>| Ok::<_, Error>(Some(count.unwrap_or(0) + 1)))?),
    })
}
