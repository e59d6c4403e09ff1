mod build;
mod inspect;
mod install;
mod list;
mod new;
mod pack;
mod remove;
mod source;
mod summary;
mod verify;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Subcommand;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use crate::home::Home;
use crate::package::Package;
use crate::text::report;

/// Inspect, install and write plugins
#[derive(Subcommand)]
pub enum Plugin {
    List(list::List),
    Inspect(inspect::Inspect),
    Install(install::Install),
    Remove(remove::Remove),
    Verify(verify::Verify),
    New(new::New),
    Pack(pack::Pack),
}

impl Plugin {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        match self {
            Self::List(command) => command.run(home),
            Self::Inspect(command) => command.run(home),
            Self::Install(command) => command.run(home),
            Self::Remove(command) => command.run(home),
            Self::Verify(command) => command.run(home),
            Self::New(command) => command.run(home),
            Self::Pack(command) => command.run(home),
        }
    }
}

/// Fills the code cache, so that the first call is fast. Cranelift does not say how far it has come.
fn compile(package: &Package, home: &Home) -> Result<()> {
    let task = format!("compiling {} ({})", package.name(), HumanBytes(package.verified.bytes().len() as u64));
    let progress = ProgressBar::new_spinner().with_style(ProgressStyle::with_template("{spinner} {msg} {elapsed}")?);
    if progress.is_hidden() {
        report(&task);
    }
    progress.set_message(task);
    progress.enable_steady_tick(Duration::from_millis(100));
    let compiled = package.compiled.get(package, home);
    progress.finish_and_clear();
    Ok(compiled.map(drop)?)
}
