mod batches;
mod changes;
mod commands;
mod daemon;
mod doctor;
mod guards;
mod help;
mod live;
mod mirror;
mod resources;
mod reviews;
mod setup;
mod shapes;

use std::path::PathBuf;

use bulkhead_tests::{Client, Outcome, Sandbox, assert_says, binary};
use serde_json::{Value, json};

use daemon::Daemon;

const DATA: &str = ".local/share/papio";

/// A user with the stand-in for papio, its daemon running, and a server.
struct Papio {
    client: Client,
    daemon: Daemon,
    sandbox: Sandbox,
}

impl Papio {
    fn start() -> Self {
        Self::with("")
    }

    /// `more` is added to the plugin's table.
    fn with(more: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.configure(&format!("[plugins.papio]\n{}\n{more}", grants()));
        let daemon = Daemon::start(sandbox.folder(DATA));
        Self { client: sandbox.serve(&[]), daemon, sandbox }
    }

    fn run(&self, name: &str, flags: Value, args: &str) -> Outcome {
        run(&self.client, name, flags, args)
    }

    /// Submits one work for each DOI.
    fn acquire(&self, dois: &[&str]) -> Value {
        self.client.call("papio_acquire_batch", json!({"works": works(dois)})).ok()
    }
}

fn stand_in() -> PathBuf {
    binary().with_file_name("papio-stand-in")
}

fn grants() -> String {
    format!("programs.papio.path = {:?}\ndirs.data = \"~/{DATA}\"", stand_in())
}

fn run(client: &Client, name: &str, flags: Value, args: &str) -> Outcome {
    client.call("papio_command_run", json!({"name": name, "flags": flags, "args": args}))
}

fn works(dois: &[&str]) -> Vec<Value> {
    dois.iter().map(|doi| json!({"doi": doi})).collect()
}

#[track_caller]
fn read(client: &Client, uri: &str) -> Value {
    let part = client.read_resource(uri).unwrap();
    assert_eq!(part["mimeType"], "application/json");
    serde_json::from_str(part["text"].as_str().unwrap()).unwrap()
}

/// One key of each row.
#[track_caller]
fn column(rows: &Value, key: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// Asserts that a call waits for approval, and returns its reference.
#[track_caller]
fn reference(outcome: Outcome) -> String {
    outcome.clone().refused("policy_denied");
    text(&outcome.structured["error"]["reference"]).into()
}
