//! The smallest useful plugin. The benchmarks also compile its tool natively, as their baseline.

use bulkhead_sdk::{Error, Plugin, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Returns its text.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Echo {
    text: String,
}

pub fn echo(arguments: Echo) -> Echo {
    arguments
}

bulkhead_sdk::plugin! {
    Plugin::new(include_str!("../plugin.toml")).tool(Tool::new("echo", |text| Ok::<_, Error>(echo(text))).read_only())
}
