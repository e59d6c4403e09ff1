mod inspect;
mod list;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::config::Config;
use crate::home::Home;

/// Look at the built-in and installed plugins
#[derive(Subcommand)]
pub enum Plugin {
    List(list::List),
    Inspect(inspect::Inspect),
}

impl Plugin {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        match self {
            Self::List(command) => command.run(home),
            Self::Inspect(command) => command.run(home),
        }
    }
}

fn config_in_force(home: &Home) -> Result<Config> {
    Config::read(home)?.map_or_else(Config::bundled, Ok)
}
