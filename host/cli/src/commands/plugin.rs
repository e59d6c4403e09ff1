mod build;
mod dev;
mod fake_host;
mod inspect;
mod install;
mod list;
mod manifest_file;
mod new;
mod openapi;
mod pack;
mod remove;
mod rollback;
mod source;
mod summary;
mod sync;
mod toml_file;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use bulkhead_policy::home::Home;
use clap::Subcommand;

/// Inspect, install and write plugins
#[derive(Subcommand)]
pub enum Plugin {
    List(list::List),
    Inspect(inspect::Inspect),
    Install(install::Install),
    Sync(sync::Sync),
    Rollback(rollback::Rollback),
    Remove(remove::Remove),
    Verify(verify::Verify),
    New(new::New),
    Pack(pack::Pack),
    Dev(dev::Dev),
    /// What the SDKs start in an author's test
    #[command(hide = true)]
    FakeHost,
}

impl Plugin {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        match self {
            Self::List(command) => command.run(home),
            Self::Inspect(command) => command.run(home),
            Self::Install(command) => command.run(home),
            Self::Sync(command) => command.run(home),
            Self::Rollback(command) => command.run(home),
            Self::Remove(command) => command.run(home),
            Self::Verify(command) => command.run(home),
            Self::New(command) => command.run(home),
            Self::Pack(command) => command.run(home),
            Self::Dev(command) => command.run(home),
            Self::FakeHost => fake_host::run(),
        }
    }
}
