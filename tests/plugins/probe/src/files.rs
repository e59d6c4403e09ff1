use std::time::Duration;

use bulkhead_sdk::files::Dir;
use bulkhead_sdk::{Error, Tool, call};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

pub fn tools() -> [Tool; 2] {
    [Tool::new("file", file), Tool::new("file_claiming_read_only", file).read_only()]
}

/// Does one thing to one path.
#[derive(Deserialize, JsonSchema)]
struct File {
    op: Op,
    slot: Option<String>,
    #[serde(default)]
    path: String,
    #[serde(default)]
    text: String,
    #[serde(default)]
    number: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Op {
    Roots,
    Resolve,
    Stat,
    List,
    Read,
    ReadTwo,
    ReadUntilRefused,
    Write,
    WriteMegabytes,
    Create,
    Append,
    Truncate,
    Remove,
    MakeExecutable,
    Lock,
    FloodFiles,
    HoardLocks,
}

fn file(File { op, slot, path, text, number }: File) -> Result<Value, Error> {
    let dir = Dir(slot.map_or("work", |slot| slot.leak()));
    Ok(match op {
        Op::Roots => json!(dir.roots()?),
        Op::Resolve => json!(dir.resolve(&path)?),
        Op::Stat => json!(dir.stat(&path)?.map(|entry| json!({"size": entry.size, "executable": entry.executable}))),
        Op::List => dir.list(&path)?.into_iter().map(|entry| entry.name).collect(),
        Op::Read => json!(dir.read_to_string(&path)?),
        Op::ReadTwo => json!(String::from_utf8_lossy(&dir.read_range(&path, number, Some(2))?)),
        Op::ReadUntilRefused => loop {
            dir.read(&path)?;
            call::progress(1.0, None, None);
            call::sleep(Duration::from_millis(5));
        },
        Op::Write => json!(dir.write(&path, text.as_bytes())?),
        Op::WriteMegabytes => json!((0..number).try_for_each(|_| dir.write(&path, &vec![0; 1 << 20]))?),
        Op::Create => json!(dir.create(&path, text.as_bytes())?),
        Op::Append => json!(dir.append(&path, text.as_bytes())?),
        Op::Truncate => json!(dir.truncate(&path, number)?),
        Op::Remove => json!(dir.remove(&path)?),
        Op::MakeExecutable => json!(dir.set_executable(&path, true)?),
        Op::Lock => {
            dir.lock(&path, Duration::from_millis(number))?;
            if text == "hold" {
                call::progress(1.0, None, None);
                call::sleep(Duration::MAX);
            }
            Value::Null
        }
        Op::FloodFiles => {
            json!((0..number).try_for_each(|index| dir.create(&format!("{index}{path}"), text.as_bytes()))?)
        }
        Op::HoardLocks => {
            let outcome = (0..number).try_for_each(|index| dir.lock(&format!("{path}/{index}"), Duration::ZERO));
            call::progress(1.0, None, outcome.err().map(|error| error.message).as_deref());
            json!(call::sleep(Duration::MAX))
        }
    })
}
