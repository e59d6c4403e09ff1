//! A faulty plugin gets no more than its grant, and costs only its own call. `docs/security.md` has the whole list.

#[cfg(target_os = "linux")]
mod floods;
#[cfg(unix)]
mod links;
mod own_files;
mod third_party;

use std::path::Path;

use bulkhead_tests::{Client, Outcome};
use serde_json::json;

const CHANGES: [&str; 6] = ["write", "create", "append", "truncate", "remove", "make_executable"];

fn file(client: &Client, op: &str, path: impl AsRef<Path>) -> Outcome {
    in_slot(client, "work", op, path)
}

fn in_slot(client: &Client, slot: &str, op: &str, path: impl AsRef<Path>) -> Outcome {
    client.call("file", json!({"op": op, "slot": slot, "path": path.as_ref(), "text": "planted"}))
}

/// Has the puppet do these things.
fn act(client: &Client, actions: &[&str]) -> Outcome {
    client
        .call("program", json!({"op": "run", "steps": [{"shape": "any", "arguments": ([&["--"], actions].concat())}]}))
}

/// Grants the puppet, and lets it write to `folder`.
fn puppet_writing(folder: &str) -> String {
    format!("programs.child = {{ path = {:?}, write = [{folder:?}] }}", env!("CARGO_BIN_EXE_puppet"))
}

#[track_caller]
fn assert_still_answers(client: &Client) {
    assert_eq!(client.call("echo", json!({"text": "alive"})).ok(), json!({"text": "alive"}));
}
