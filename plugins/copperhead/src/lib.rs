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
mod git;
mod init;
mod model;
mod redact;
mod repo;
mod run;
mod sync;

use bulkhead_sdk::{Failure, Plugin, Reply, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::envelope::{Envelope, Fault};

/// Raised when a tool's arguments change.
const SCHEMA_VERSION: u32 = 1;

bulkhead_sdk::plugin! {
    Plugin::new(include_str!("../plugin.toml"))
        .settings::<Settings>()
        .tool(tool("copperhead_check", check::check).read_only().idempotent())
        .tool(tool("copperhead_do", change::change).destructive().open_world())
        .tool(tool("copperhead_sync", sync::sync).destructive().open_world())
        .tool(tool("copperhead_init", init::init).idempotent())
        .tool(tool("copperhead_doctor", doctor::doctor).read_only().idempotent())
        .check(doctor::findings)
}

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// The model for copperhead_do and a resolving copperhead_sync: an OpenAI or Anthropic model's name, or
    /// `compat:ID` for the `compat` endpoint. With just one of the first two keys, copperhead's default for it.
    #[schemars(extend("env" = "COPPERHEAD_MODEL"))]
    model: Option<String>,
    /// How long a call waits for a run before it answers `running`. Keep it below your client's timeout.
    #[serde(default = "default_wait_seconds")]
    wait_seconds: u32,
    /// How long a run may take before it is killed, without a rollback.
    #[serde(default = "default_run_seconds")]
    #[schemars(range(min = 1, max = 86_400))]
    run_seconds: u32,
}

fn default_wait_seconds() -> u32 {
    50
}

fn default_run_seconds() -> u32 {
    4 * 3600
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
