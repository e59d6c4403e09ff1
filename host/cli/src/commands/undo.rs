use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use bulkhead_engine::audit::{Entry, Event};
use bulkhead_engine::undo::{self, Change, Choice, Outcome, Restorer};
use bulkhead_policy::home::Home;
use clap::{ArgGroup, Args, Subcommand};
use indicatif::HumanBytes;
use jiff::Timestamp;
use serde::Serialize;

use super::{exit_code, output, real_place};
use crate::recorder::Recorder;

/// List the copies of what plugins have replaced or removed, or put one back
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Undo {
    #[command(subcommand)]
    command: Option<Command>,
    /// A copy's id, or the part before its hyphen for all that its call changed. What this replaces is kept too
    #[arg(conflicts_with_all = ["file", "plugin", "json"])]
    id: Option<String>,
    /// Write the copy to this new file, and leave the one that it came from
    #[arg(long, value_name = "FILE", requires = "id", value_parser = real_place)]
    to: Option<PathBuf>,
    #[command(flatten)]
    among: Among,
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
struct Among {
    /// Only copies of this file, or of anything in this folder
    #[arg(long, value_name = "PATH", value_parser = real_place)]
    file: Option<PathBuf>,
    /// Only copies of what this plugin changed
    #[arg(long, value_name = "NAME")]
    plugin: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Erase copies for good
    #[command(group = ArgGroup::new("which").args(["id", "file", "plugin"]).required(true).multiple(true))]
    Forget {
        /// A copy's id, or a call's
        #[arg(conflicts_with = "file")]
        id: Option<String>,
        #[command(flatten)]
        among: Among,
    },
}

#[derive(Serialize)]
struct Listed<'a> {
    id: &'a str,
    call: &'a str,
    time: Timestamp,
    plugin: &'a str,
    tool: &'a str,
    path: String,
    bytes: u64,
    /// The plugin itself had written it, so it may go early.
    own: bool,
}

impl Undo {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        match (self.command, self.id) {
            (Some(Command::Forget { id, among }), _) => forget(&home, &among.copies(&home, id.as_deref())?),
            (None, Some(id)) => return restore(&home, id.trim(), self.to.as_deref()).map(exit_code),
            (None, None) => list(&home, &self.among.copies(&home, None)?, self.json),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Among {
    fn copies(&self, home: &Home, id: Option<&str>) -> Result<Vec<Change>> {
        let choice = id.map(|id| Choice::Id(id.trim())).or(self.file.as_deref().map(Choice::Under));
        let mut changes = undo::changes(home, choice.unwrap_or(Choice::All))?;
        changes.retain(|change| change.is_copy() && self.plugin.as_ref().is_none_or(|plugin| *plugin == change.plugin));
        Ok(changes)
    }
}

fn list(home: &Home, copies: &[Change], json: bool) -> Result<()> {
    let listed = copies.iter().map(|Change { id, call, time, plugin, tool, path, bytes, is_own, .. }| Listed {
        id,
        call,
        time: *time,
        plugin,
        tool,
        path: path.display().to_string(),
        bytes: *bytes,
        own: *is_own,
    });
    if json {
        return output::json(&listed.collect::<Vec<_>>());
    } else if copies.is_empty() {
        return output::line("No copy is kept.");
    }
    let rows = listed.map(|Listed { id, time, plugin, tool, path, bytes, .. }| {
        [id.into(), format!("{time:.0}"), plugin.into(), tool.into(), HumanBytes(bytes).to_string(), path]
    });
    output::table([["ID", "TIME", "PLUGIN", "TOOL", "SIZE", "FILE"].map(String::from)].into_iter().chain(rows))?;
    output::line(format!("Put one back with: {}", home.command("undo ID")))
}

/// Says whether all of it could be put back.
fn restore(home: &Home, id: &str, to: Option<&Path>) -> Result<bool> {
    let changes = undo::changes(home, Choice::Id(id))?;
    ensure!(!changes.is_empty(), "nothing is kept under `{id}`. See what is with: {}", home.command("undo"));
    ensure!(
        to.is_none() || (changes.len() == 1 && changes[0].is_copy()),
        "--to needs the id of one copy that is still kept"
    );
    let witness = Recorder::require(home)?.witness_undo("bulkhead undo", &changes[0].plugin, id, None);
    let mut restorer = Restorer::new(home, &changes[0].plugin, &witness);
    let outcomes = match to {
        Some(file) => vec![(file.into(), restorer.restore_to(&changes[0], file))],
        None => restorer.restore(&changes),
    };
    let is_whole = outcomes.iter().all(|(_, outcome)| outcome.is_ok());
    witness.record(witness.summary(if is_whole { "restored" } else { "incomplete" }));

    for (path, outcome) in &outcomes {
        let path = path.display();
        match outcome {
            Ok(Outcome::Restored) => output::line(format!("Restored {path}"))?,
            Ok(Outcome::Removed) => output::line(format!("Removed {path}, which the call had made"))?,
            Ok(Outcome::AsItWas) => output::line(format!("{path} is as it was"))?,
            Err(fault) => log::error!("{path} was not restored: {fault:#}"),
        }
    }
    if to.is_none() && witness.effects() > 0 {
        output::line(format!("To take this back, run: {}", home.command(&format!("undo {}", witness.id()))))?;
    }
    Ok(is_whole)
}

fn forget(home: &Home, copies: &[Change]) -> Result<()> {
    ensure!(!copies.is_empty(), "no such copy is kept. See which are with: {}", home.command("undo"));
    let recorder = Recorder::open(home);
    undo::forget(home, copies)?;
    recorder.report(Entry::new(Event::Undo, "forgotten").with_details(copies.iter().map(|copy| copy.id.clone())));
    output::line(format!("Erased {} {}", copies.len(), if copies.len() == 1 { "copy" } else { "copies" }))?;
    let paths: std::collections::HashSet<_> = copies.iter().map(|copy| &copy.path).collect();
    match undo::changes(home, Choice::All)?.iter().any(|other| other.is_copy() && paths.contains(&other.path)) {
        true => output::line(format!(
            "Other copies of the same remain. Erase those with: {}",
            home.command("undo forget --file PATH")
        )),
        false => Ok(()),
    }
}
