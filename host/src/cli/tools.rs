use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::{Selected, exit_code, output};
use crate::home::Home;
use crate::mcp;
use crate::registry::Purpose;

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
        let served = self.selected.open(home, Purpose::Listing)?.served();
        if self.json {
            output::json(&served.tools.iter().map(mcp::convert::tool).collect::<Vec<_>>())?;
        } else {
            output::table(served.tools.iter().map(|tool| {
                [tool.name.clone(), tool.plugin.name().into(), output::first_sentence(&tool.declared().description)]
            }))?;
        }
        Ok(exit_code(served.failures.is_empty()))
    }
}
