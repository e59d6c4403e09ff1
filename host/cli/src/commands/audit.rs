mod filter;
mod listing;
mod summary;

use std::process::ExitCode;

use anyhow::{Context, Result};
use bulkhead_engine::audit::Snapshot;
use bulkhead_policy::home::Home;
use clap::{Args, Subcommand};

use super::output;
use crate::recorder::Recorder;
use filter::Filter;
use listing::Listing;

/// Show the log of what plugins and admins have done, oldest first
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Audit {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    listing: Listing,
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Say on one screen what was read and changed, by default since yesterday began
    Summary(Box<Filter>),
    /// Check that no record was altered or removed
    Verify,
}

impl Audit {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        // Looking at a log does not start one.
        if home.audit().exists() {
            Recorder::open(&home);
        }
        match self.command {
            Some(Command::Summary(filter)) => summary::run(&home, *filter, self.json),
            Some(Command::Verify) => verify(Snapshot::take(&home)?, self.json),
            None => self.listing.run(&home, self.json),
        }
    }
}

fn verify(log: Snapshot, json: bool) -> Result<ExitCode> {
    let verified = log.verify().context("the audit log is not intact")?;
    match (json, &verified.hash) {
        (true, _) => output::json(&verified),
        (_, None) => output::line("The audit log is empty."),
        (_, Some(hash)) => output::line(format!(
            "{} records are intact. The last, {}, has the hash {hash}",
            verified.records, verified.last
        )),
    }?;
    if verified.follows_lost_log {
        log::warn!("this home had an earlier log, which has been moved or deleted");
    }
    Ok(ExitCode::SUCCESS)
}
