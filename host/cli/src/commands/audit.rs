use std::collections::VecDeque;
use std::process::ExitCode;

use anyhow::{Context, Result};
use bulkhead_engine::audit::{self, Entry, Event, Record, Snapshot};
use bulkhead_policy::home::Home;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use super::{exit_code, output};
use crate::bundled;

/// Show the log of calls, refusals and approvals, oldest first
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Audit {
    #[command(subcommand)]
    command: Option<Command>,
    #[arg(long, value_name = "NAME")]
    plugin: Option<String>,
    /// Only this tool, prompt or resource
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only this kind of record
    #[arg(long, value_parser = event())]
    event: Option<Event>,
    /// Only this outcome, such as ok, error, not_granted or redeemed
    #[arg(long)]
    outcome: Option<String>,
    /// Only records of this approval
    #[arg(long)]
    reference: Option<String>,
    /// From this time on: 2026-01-31 (UTC), 2026-01-31T09:00:00+01:00, or an age such as 30m, 2h or 7d
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only the last N that match
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Check that no record was altered or removed
    Verify,
}

impl Audit {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let config = || bundled::catalog(home.clone()).config().map(|config| config.audit).unwrap_or_default();
        audit::Audit::new(&home).catch_up(config);
        let log = Snapshot::take(&home)?;
        match self.command {
            Some(Command::Verify) => self.verify(log),
            None => self.list(log),
        }
    }

    fn verify(&self, log: Snapshot) -> Result<ExitCode> {
        let verified = log.verify().context("the audit log is not intact")?;
        match (self.json, &verified.hash) {
            (true, _) => output::json(&verified),
            (_, None) => output::line("The audit log is empty."),
            (_, Some(hash)) => output::line(format!(
                "{} records are intact. The last, {}, has the hash {hash}",
                verified.records, verified.last
            )),
        }?;
        Ok(ExitCode::SUCCESS)
    }

    fn list(&self, log: Snapshot) -> Result<ExitCode> {
        let (mut records, mut is_intact) = (VecDeque::new(), true);
        for line in log.lines() {
            let line = line?;
            if line.record.is_none() {
                log::warn!("{} was altered, and is left out", line.place);
                is_intact = false;
            }
            records.extend(line.record.filter(|record| self.wants(&record.entry)));
            if self.last.is_some_and(|last| records.len() > last) {
                records.pop_front();
            }
        }
        if self.json { output::json(&records) } else { output::table(records.into_iter().map(row)) }?;
        Ok(exit_code(is_intact))
    }

    fn wants(&self, entry: &Entry) -> bool {
        let names = [(&self.plugin, &entry.plugin), (&self.tool, &entry.name), (&self.reference, &entry.reference)];
        names.iter().all(|(wanted, name)| wanted.is_none() || wanted == name)
            && self.event.is_none_or(|event| event == entry.event)
            && self.outcome.as_ref().is_none_or(|outcome| *outcome == entry.outcome)
            && self.since.is_none_or(|since| entry.time >= since)
    }
}

fn row(Record { sequence, entry, .. }: Record) -> [String; 7] {
    let duration = entry.microseconds.map(|microseconds| format!("{:.1} ms", microseconds as f64 / 1000.0));
    let details = [entry.capability, duration, entry.client, entry.reference, entry.approver];
    [
        sequence.to_string(),
        format!("{:.0}", entry.time),
        entry.event.to_string(),
        entry.plugin.unwrap_or("-".into()),
        entry.name.unwrap_or("-".into()),
        entry.outcome,
        details.into_iter().flatten().collect::<Vec<_>>().join(", "),
    ]
}

fn event() -> impl TypedValueParser<Value = Event> {
    PossibleValuesParser::new(Event::NAMES).try_map(|name| serde_json::from_value(name.into()))
}

fn moment(text: &str) -> Result<Timestamp> {
    let age = || -> Result<SignedDuration, jiff::Error> {
        text.parse::<Span>()?.to_duration(SpanRelativeTo::days_are_24_hours())
    };
    let moment = text
        .parse()
        .or_else(|_| format!("{text}T00:00:00Z").parse())
        .or_else(|_| Timestamp::now().checked_sub(age()?.abs()));
    moment.ok().context("give a date such as 2026-01-31, a time with its offset, or an age such as 2h")
}
