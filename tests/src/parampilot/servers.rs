//! Starts Bulkhead or upstream on a stand-in, from the same variables.

use std::path::Path;
use std::process::Command;

use super::{Backend, TOKEN};
use crate::Sandbox;

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Profile {
    Read,
    Mutation,
    Administration,
}

/// `bulkhead serve --plugin parampilot`, with no config but the variables.
pub fn bulkhead_command(sandbox: &Sandbox, backend: &Backend, profile: Profile) -> Command {
    with_variables(sandbox.command(["serve", "--plugin", "parampilot"]), backend, profile)
}

/// `program` is `parampilot-mcp-stdio`.
pub fn upstream_command(program: &Path, sandbox: &Sandbox, backend: &Backend, profile: Profile) -> Command {
    with_variables(sandbox.program(program), backend, profile)
}

fn with_variables(mut command: Command, backend: &Backend, profile: Profile) -> Command {
    command.env("PARAMPILOT_API_URL", backend.origin()).env("PARAMPILOT_API_TOKEN", TOKEN);
    if profile >= Profile::Mutation {
        command.env("PARAMPILOT_ENABLE_MUTATIONS", "1");
    }
    if profile == Profile::Administration {
        command.env("PARAMPILOT_ENABLE_HIGH_IMPACT", "1");
    }
    command
}
