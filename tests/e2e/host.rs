mod approvals;
mod approvers;
mod arguments;
mod audit;
mod config;
mod credentials;
mod files;
mod http;
mod isolation;
mod limits;
mod memory;
mod packages;
mod programs;
mod protocol;
mod saving;
mod sql;
mod store;
mod transport;

use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Client, Sandbox, TestPlugin, assert_says};
use serde_json::json;

#[track_caller]
fn assert_still_answers(client: &Client) {
    assert_eq!(client.call("echo", json!({"text": "alive"})).ok(), json!({"text": "alive"}));
}

const TOKEN: &str = "s3cret/T0ken+with=odd&chars";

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
