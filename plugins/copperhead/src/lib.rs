//! Gated, verified changes to a KiCad repository, through the user's own copperhead.
//!
//! Each tool has a module that turns what `cli` ran into an `envelope`. `change` and `sync` hand
//! their work to `run`, as a job that outlives the call. copperhead only ever sees a private copy of the
//! repository, and `design` says what that must hold.

mod change;
mod check;
mod cli;
mod design;
mod doctor;
mod dotenv;
mod envelope;
mod fault;
mod git;
mod hook;
mod inconsistencies;
mod init;
mod model;
mod pictures;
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

bulkhead_sdk::plugin! {
    Plugin::new(include_str!("../plugin.toml"))
        .settings::<settings::Settings>()
        .tool(tool("copperhead_check", 1, check::check).read_only().idempotent())
        .tool(tool("copperhead_do", 2, change::change).destructive().open_world())
        .tool(tool("copperhead_sync", 1, sync::sync).destructive().open_world())
        .tool(tool("copperhead_init", 1, init::init).idempotent())
        .tool(tool("copperhead_doctor", 1, doctor::doctor).read_only().idempotent())
        .check(doctor::findings)
}

/// `schema_version` is raised when the tool's arguments change.
fn tool<A>(name: &'static str, schema_version: u32, function: fn(A) -> Result<Envelope, Fault>) -> Tool
where
    A: DeserializeOwned + JsonSchema + 'static,
{
    let answer = move |arguments| -> Result<Reply, Failure> {
        Ok(function(arguments).unwrap_or_else(Envelope::from).into_reply())
    };
    Tool::new(name, answer).meta("schemaVersion", schema_version)
}
