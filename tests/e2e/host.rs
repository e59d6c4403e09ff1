mod approvals;
mod approvers;
mod arguments;
mod audit;
mod conditions;
mod config;
mod credentials;
mod endpoints;
mod files;
mod http;
#[cfg(target_os = "linux")]
mod isolation;
mod limits;
mod logins;
#[cfg(target_os = "linux")]
mod memory;
mod packages;
pub mod page;
mod policy;
mod previews;
#[cfg(target_os = "linux")]
mod programs;
mod protocol;
mod saving;
#[cfg(unix)]
mod seatbelt;
mod sql;
mod store;
mod transfers;
#[cfg(target_os = "linux")]
mod transport;
mod undo;
mod wasi_http;
mod ways;
#[cfg(windows)]
mod windows;
mod wire;

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Client, Outcome, Sandbox, TestPlugin, assert_says};
use serde_json::{Value, json};

#[track_caller]
fn assert_still_answers(client: &Client) {
    assert_eq!(client.call("echo", json!({"text": "alive"})).ok(), json!({"text": "alive"}));
}

/// The probe with `~/work` granted, which holds `a.txt`. `more` is added to its table.
struct Desk {
    client: Client,
    sandbox: Sandbox,
}

impl Desk {
    fn new(more: &str) -> Self {
        Self::of(&TestPlugin::probe(), more)
    }

    fn of(plugin: &TestPlugin, more: &str) -> Self {
        let sandbox = plugin.sandbox(&format!("dirs.work = \"~/work\"\n{more}"));
        sandbox.write("work/a.txt", "the user's");
        Self { client: sandbox.serve(&[]), sandbox }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.sandbox.path(&format!("work/{name}"))
    }

    /// The user saves a file.
    fn save(&self, name: &str, text: impl AsRef<[u8]>) {
        self.sandbox.write(&format!("work/{name}"), text);
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[cfg(unix)]
    fn mode(&self, name: &str) -> u32 {
        self.path(name).metadata().unwrap().mode() & 0o777
    }

    #[cfg(unix)]
    fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    fn file(&self, op: &str, path: &str, text: &str) -> Outcome {
        self.client.call("file", step(op, path, text))
    }
}

fn step(op: &str, path: &str, text: &str) -> Value {
    json!({"op": op, "path": path, "text": text, "number": 3})
}

const TOKEN: &str = "s3cret/T0ken+with=odd&chars";

/// The probe's request.
fn send(client: &Client, method: &str, target: &str) -> Outcome {
    client.call("request", json!({"method": method, "target": target}))
}

/// Of the approval that a call has been refused for.
#[track_caller]
fn reference_of(refused: Outcome) -> String {
    refused.error()["error"]["reference"].as_str().unwrap().into()
}

fn agreeable_server() -> Server {
    Server::start(|_| Response::new(200).body("done"))
}

/// The probe, bound to `server` with [`TOKEN`] from the file `token`. `more` is added to its table.
fn probe_on(server: &Server, more: &str) -> Sandbox {
    let sandbox = TestPlugin::probe().sandbox(&probe_table(server, more));
    sandbox.write("token", TOKEN);
    sandbox
}

fn probe_table(server: &Server, more: &str) -> String {
    format!("endpoints.api = {{ origin = \"{}\", bearer = {{ file = \"~/token\" }} }}\n{more}", server.origin())
}
