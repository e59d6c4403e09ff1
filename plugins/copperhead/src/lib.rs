//! Gated, verified changes to a KiCad repository, through the user's own copperhead.
//!
//! Each tool has a module that turns what `cli` ran into an `envelope`. `change` and `sync` hand
//! their work to `run`, as a job that outlives the call.

mod change;
mod check;
mod cli;
mod doctor;
mod dotenv;
mod envelope;
mod fault;
mod git;
mod inconsistencies;
mod init;
mod model;
mod repo;
mod run;
mod secrets;
mod settings;
mod sync;

use bulkhead_sdk::{Failure, Plugin, Reply, Tool};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::envelope::Envelope;
use crate::fault::Fault;

/// Raised when a tool's arguments change.
const SCHEMA_VERSION: u32 = 1;

bulkhead_sdk::plugin! {
    Plugin::new(include_str!("../plugin.toml"))
        .settings::<settings::Settings>()
        .tool(tool("copperhead_check", check::check).read_only().idempotent())
        .tool(tool("copperhead_do", change::change).destructive().open_world())
        .tool(tool("copperhead_sync", sync::sync).destructive().open_world())
        .tool(tool("copperhead_init", init::init).idempotent())
        .tool(tool("copperhead_doctor", doctor::doctor).read_only().idempotent())
        .check(doctor::findings)
}

fn tool<A>(name: &'static str, function: fn(A) -> Result<Envelope, Fault>) -> Tool
where
    A: DeserializeOwned + JsonSchema + 'static,
{
    let answer = move |arguments| -> Result<Reply, Failure> {
        Ok(function(arguments).unwrap_or_else(Envelope::from).into_reply())
    };
    Tool::new(name, answer).meta("schemaVersion", SCHEMA_VERSION)
}
