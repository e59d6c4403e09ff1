//! Prints records, and with `--follow` those that come later.

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use bulkhead_engine::audit::{Event, Line, Record, Sieve, Snapshot};
use bulkhead_policy::home::Home;
use bulkhead_policy::text::counted;
use bulkhead_sys::terminal::{harmless, harmless_json};
use clap::Args;

use super::filter::Filter;
use crate::commands::{exit_code, output};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);
const SHOWN_BEFORE_FOLLOWING: usize = 10;

#[derive(Args)]
pub struct Listing {
    #[command(flatten)]
    filter: Filter,
    /// Only the last N that match
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
    /// Show the last 10, and then each new one as it is written. With --json, each is one line
    #[arg(long, short, conflicts_with = "until")]
    follow: bool,
}

/// Hands on the records that are intact, and warns of what a reader would otherwise miss.
pub struct Reading<'a> {
    filter: &'a Filter,
    is_intact: bool,
    incomplete: usize,
}

impl Listing {
    pub fn run(&self, home: &Home, json: bool) -> Result<ExitCode> {
        let mut reading = Reading::new(&self.filter);
        if self.follow {
            self.follow(home, json, &mut reading)?;
        } else {
            let records = self.newest(Snapshot::take(home)?, &mut None, self.last, &mut reading)?;
            if json { output::json(&records) } else { output::bytes(self.text(&records).as_bytes()) }?;
        }
        Ok(reading.end())
    }

    /// Ends when nobody reads any more.
    fn follow(&self, home: &Home, json: bool, reading: &mut Reading) -> Result<()> {
        let (mut seen, mut limit) = (None, self.last.or(self.filter.since.is_none().then_some(SHOWN_BEFORE_FOLLOWING)));
        loop {
            let records = self.newest(Snapshot::take(home)?, &mut seen, limit.take(), reading)?;
            let line = |record| Ok(harmless_json(&serde_json::to_string(record)?) + "\n");
            let text = if json { records.iter().map(line).collect::<Result<_>>()? } else { self.text(&records) };
            if !output::reaches_reader(text.as_bytes())? {
                return Ok(());
            }
            std::thread::sleep(FOLLOW_INTERVAL);
        }
    }

    /// Reads back as far as the record whose hash is `seen`, which then becomes that of the newest.
    fn newest(
        &self,
        log: Snapshot,
        seen: &mut Option<String>,
        limit: Option<usize>,
        reading: &mut Reading,
    ) -> Result<Vec<Record>> {
        let (earlier, mut records) = (seen.take(), Vec::new());
        for line in log.last_lines(&Sieve::default()) {
            let Some(record) = reading.intact(line)? else { continue };
            seen.get_or_insert_with(|| record.hash.clone());
            if earlier.as_ref() == Some(&record.hash) {
                break;
            }
            if self.filter.wants(&record.entry) && limit != Some(0) {
                records.push(record);
            }
            if limit == Some(records.len()) {
                break;
            }
        }
        records.reverse();
        Ok(records)
    }

    /// A row for each record, with its targets below.
    fn text(&self, records: &[Record]) -> String {
        let rows = output::aligned(records.iter().map(row)).into_iter().zip(records);
        let lines = rows.flat_map(|(row, Record { entry, .. })| {
            let targets = entry.targets.iter().filter(|touch| self.filter.wants_touch(touch)).map(ToString::to_string);
            let more = match entry.omitted.total() {
                0 => None,
                _ if entry.event == Event::Change => Some("and more, which the call's own record counts".into()),
                more => Some(format!("and {more} more")),
            };
            [row].into_iter().chain(targets.chain(more).map(|target| format!("    {}", harmless(&target))))
        });
        lines.map(|line| line + "\n").collect()
    }
}

impl<'a> Reading<'a> {
    pub fn new(filter: &'a Filter) -> Self {
        Self { filter, is_intact: true, incomplete: 0 }
    }

    pub fn intact(&mut self, line: io::Result<Line>) -> Result<Option<Record>> {
        let Line { place, record } = line?;
        match &record {
            Some(record) => self.incomplete += usize::from(self.filter.may_miss(&record.entry)),
            None => {
                log::warn!("{place} was altered, and is left out");
                self.is_intact = false;
            }
        }
        Ok(record)
    }

    pub fn end(self) -> ExitCode {
        if self.incomplete > 0 {
            let calls = counted(self.incomplete, "call");
            log::warn!(
                "{calls} had more targets than a record lists; `bulkhead undo --file` knows all that was replaced"
            );
        }
        exit_code(self.is_intact)
    }
}

fn row(Record { sequence, entry, .. }: &Record) -> [String; 7] {
    let entry = entry.clone();
    let duration = entry.microseconds.map(|microseconds| format!("{:.1} ms", microseconds as f64 / 1000.0));
    let is_of_call = entry.client.is_some() || entry.microseconds.is_some();
    let (call, user) = (entry.call.map(|call| format!("call {call}")), entry.user.filter(|_| !is_of_call));
    let notes = [
        entry.capability,
        duration,
        entry.client,
        entry.person.map(|person| format!("for {person}")),
        entry.reference,
        entry.approver,
        call,
        user.map(|user| format!("by {user}")),
    ];
    [
        sequence.to_string(),
        format!("{:.0}", entry.time),
        entry.event.to_string(),
        entry.plugin.unwrap_or("-".into()),
        entry.name.unwrap_or("-".into()),
        entry.outcome,
        entry.details.into_iter().chain(notes.into_iter().flatten()).collect::<Vec<_>>().join(", "),
    ]
}
