//! The 41 tools. Each module declares its own, with their profile and need for approval.

mod administration;
mod authoring;
mod campaigns;
mod configuration;
mod experiments;
mod jobs;
mod workflows;

use bulkhead_sdk::{Failure, Tool, call};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::api::Api;
use crate::fault::{Fault, Result};
use crate::outcome::Outcome;
use crate::settings::Settings;

pub fn all() -> impl Iterator<Item = Tool> {
    let modules = [
        campaigns::tools,
        experiments::tools,
        jobs::tools,
        authoring::tools,
        configuration::tools,
        workflows::tools,
        administration::tools,
    ];
    modules.into_iter().flat_map(|tools| tools())
}

#[derive(Serialize)]
struct Succeeded {
    tool: &'static str,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
struct Failed {
    tool: &'static str,
    error: Fault,
}

trait Arguments: DeserializeOwned + JsonSchema + 'static {}

impl<A: DeserializeOwned + JsonSchema + 'static> Arguments for A {}

/// A tool whose result has no envelope.
fn bare<A: Arguments, R: Serialize>(name: &'static str, run: impl Fn(Api, A) -> Result<R> + 'static) -> Tool {
    let handler = move |arguments| {
        let settings: Settings = call::settings()?;
        run(Api::new(&settings), arguments).map_err(|error| Failure::json(&Failed { tool: name, error }))
    };
    Tool::new(name, handler).exact_numbers().open_world()
}

fn enveloped<A: Arguments>(name: &'static str, run: fn(Api, A) -> Result<Outcome>) -> Tool {
    let run = move |api: Api, arguments| {
        Ok(Succeeded { tool: name, outcome: run(api, arguments)?.fit(api.settings.result_budget())? })
    };
    bare(name, run).idempotent()
}

fn read<A: Arguments>(name: &'static str, run: fn(Api, A) -> Result<Outcome>) -> Tool {
    enveloped(name, run).read_only()
}

fn mutation<A: Arguments>(name: &'static str, run: fn(Api, A) -> Result<Outcome>) -> Tool {
    enveloped(name, run).when("mutations", true)
}
