//! Reads and verifies the log while servers go on writing it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Take};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bulkhead_policy::home::Home;
use bulkhead_sys::locks::lock_within;

use super::backwards::Backwards;
use super::chain::{self, HEAD_LOST, Head};
use super::record::{Event, Record};
use super::sieve::Sieve;

const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// The log as it stood at one moment.
#[derive(Default)]
pub struct Snapshot {
    head: Option<Head>,
    segments: Vec<(String, Take<File>)>,
    has_had_records: bool,
    /// Its whole folder has been moved or deleted.
    is_gone: bool,
}

pub struct Line {
    /// The file, and where in it the line lies.
    pub place: String,
    /// `None` if the line does not match its hash.
    pub record: Option<Record>,
}

#[derive(Default, serde::Serialize)]
pub struct Verified {
    pub records: u64,
    pub last: u64,
    /// Kept elsewhere, this shows later whether the whole chain was written anew.
    pub hash: Option<String>,
    /// The home had another log before this one.
    pub follows_lost_log: bool,
}

impl Snapshot {
    pub fn take(home: &Home) -> Result<Self> {
        let folder = home.audit();
        if !folder.exists() {
            return Ok(Self { is_gone: chain::trace_file(home).exists(), ..Self::default() });
        }
        let has_had_records = chain::trace_file(home).exists();
        let lock = File::open(chain::head_file(&folder)).ok();
        // A writer that keeps the lock longer has been stopped, and changes nothing meanwhile.
        lock.as_ref().map(|head| lock_within(head, LOCK_PATIENCE)).transpose()?;
        let head = lock.as_ref().map(Head::read).transpose()?.flatten();
        let mut segments = Vec::new();
        for first in
            chain::segments(&folder)?.into_iter().filter(|first| head.as_ref().is_none_or(|head| *first >= head.first))
        {
            let path = chain::segment_file(&folder, first);
            let file = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
            let length = file.metadata()?.len();
            segments.push((path.display().to_string(), file.take(length)));
        }
        Ok(Self { head, segments, has_had_records, is_gone: false })
    }

    /// Oldest first. A last line without its end is one that a dying server tore, and is left out.
    pub fn lines(self) -> impl Iterator<Item = io::Result<Line>> {
        self.segments.into_iter().flat_map(|(name, file)| {
            let mut file = BufReader::new(file);
            (1..).map_while(move |number: u64| {
                let mut line = Vec::new();
                match file.read_until(b'\n', &mut line) {
                    Err(error) => Some(Err(error)),
                    Ok(_) if !line.ends_with(b"\n") => None,
                    Ok(_) => Some(Ok(Line { place: format!("{name}, line {number}"), record: Record::unseal(&line) })),
                }
            })
        })
    }

    /// Like [`Self::lines`], newest first.
    pub fn last_lines(self, sieve: &Sieve) -> impl Iterator<Item = io::Result<Line>> {
        let is_wanted = |line: &[u8]| line.ends_with(b"\n") && sieve.passes(line);
        self.segments.into_iter().rev().flat_map(move |(name, file)| {
            let length = file.limit();
            let lines = Backwards::from(file.into_inner(), length);
            lines.filter(move |line| line.as_ref().map_or(true, |(_, line)| is_wanted(line))).map(move |line| {
                line.map(|(start, line)| Line {
                    place: format!("{name}, at byte {start}"),
                    record: Record::unseal(&line),
                })
            })
        })
    }

    pub fn verify(mut self) -> Result<Verified> {
        let head = self.head.take();
        ensure!(
            head.is_some() || (self.segments.is_empty() && !self.has_had_records),
            "the log's `head` file is missing or damaged, so its end cannot be checked"
        );
        let last = head.as_ref().map_or(0, |head| head.first.saturating_sub(1));
        let mut verified = Verified { last, follows_lost_log: self.is_gone, ..Verified::default() };
        for line in self.lines() {
            let Line { place, record } = line?;
            let expected = verified.last + 1;
            let record = record.with_context(|| format!("{place}: record {expected} was altered"))?;
            ensure!(record.sequence <= expected, "{place}: {}", removed(expected, record.sequence - 1));
            ensure!(record.sequence == expected, "{place}: record {} is repeated or out of order", record.sequence);
            ensure!(
                verified.hash.is_none_or(|hash| hash == record.previous),
                "{place}: record {expected} does not follow from the one before it, so one of them was replaced"
            );
            if head.as_ref().is_some_and(|head| head.last == record.sequence && head.hash != record.hash) {
                bail!("{place}: record {expected} was replaced");
            }
            let is_break = record.entry.event == Event::Break;
            ensure!(
                !is_break || record.entry.outcome != HEAD_LOST,
                "{place}: the log's `head` file was found missing or damaged at {:.0}, so records before record \
                 {expected} may have been removed",
                record.entry.time
            );
            let (records, follows_lost_log) = (verified.records + 1, verified.follows_lost_log || is_break);
            verified = Verified { records, last: record.sequence, hash: Some(record.hash), follows_lost_log };
        }
        match head {
            Some(head) if head.last > verified.last => {
                bail!("at the end of the log, {}", removed(verified.last + 1, head.last))
            }
            _ => Ok(verified),
        }
    }
}

fn removed(from: u64, to: u64) -> String {
    if from == to { format!("record {from} was removed") } else { format!("records {from} to {to} were removed") }
}
