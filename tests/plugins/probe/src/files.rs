use std::time::Duration;

use bulkhead_sdk::files::{self, Dir};
use bulkhead_sdk::{Error, Tool, call, store};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

pub fn tools() -> [Tool; 3] {
    [Tool::new("file", file), Tool::new("file_claiming_read_only", file).read_only(), Tool::new("files", files)]
}

/// Does several things in one call, and stops at the first that fails.
#[derive(Deserialize, JsonSchema)]
struct Files {
    steps: Vec<File>,
}

fn files(Files { steps }: Files) -> Result<Value, Error> {
    steps.into_iter().map(file).collect()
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
    Open,
    HasChanged,
    Save,
    SaveAs,
    RemoveOpened,
    Count,
    Stall,
}

fn file(File { op, slot, path, text, number }: File) -> Result<Value, Error> {
    let dir = Dir(slot.map_or("work", |slot| slot.leak()));
    let opened = || store::get::<files::File>("opened")?.ok_or_else(|| Error::failed("no file is open"));
    Ok(match op {
        Op::Open => json!(store::set("opened", &dir.open(&path)?.1)?),
        Op::HasChanged => json!(opened()?.has_changed()?),
        Op::Save => {
            let mut file = opened()?;
            json!(file.save(text.as_bytes()).and_then(|()| store::set("opened", &file))?)
        }
        Op::SaveAs => json!(opened()?.save_as(dir, &path, text.as_bytes())?.path()),
        Op::RemoveOpened => json!(opened()?.remove()?),
        Op::Count => json!(dir.update(&path, |marks| Ok([marks, b"|".into()].concat()))?),
        Op::Stall => {
            call::progress(1.0, None, None);
            json!(call::sleep(Duration::MAX))
        }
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
