use std::process::ExitCode;

use anyhow::Result;
use bulkhead_engine::registry::Purpose;
use bulkhead_policy::ceiling::Http;
use bulkhead_policy::home::Home;
use clap::Args;

use super::{Selected, exit_code, output};
use crate::mcp;

/// List the tools that `serve` would offer
#[derive(Args)]
pub struct Tools {
    #[command(flatten)]
    selected: Selected,
    /// Print the tools as an MCP client gets them
    #[arg(long)]
    json: bool,
}

impl Tools {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let snapshot = self.selected.open(home, Purpose::Listing, Http::Never)?.current();
        mcp::too_many_tools(snapshot.tools.len()).inspect(|warning| log::warn!("{warning}"));
        if self.json {
            output::json(&snapshot.tools.iter().map(mcp::convert::tool).collect::<Vec<_>>())?;
        } else {
            output::table(snapshot.tools.iter().map(|tool| {
                [tool.name.clone(), tool.plugin.name().into(), output::first_sentence(&tool.declared().description)]
            }))?;
        }
        Ok(exit_code(snapshot.served.failures.is_empty() && snapshot.served.fault.is_none()))
    }
}
