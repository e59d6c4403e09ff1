//! Reads and verifies the log while servers go on writing it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Take};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bulkhead_policy::home::Home;
use bulkhead_sys::files::lock_within;

use super::chain::{self, Head};
use super::record::Record;

const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// The log as it stood at one moment.
#[derive(Default)]
pub struct Snapshot {
    head: Option<Head>,
    segments: Vec<(String, Take<File>)>,
}

pub struct Line {
    /// The file and the line's number.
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
}

impl Snapshot {
    pub fn take(home: &Home) -> Result<Self> {
        let folder = home.audit();
        if !folder.exists() {
            return Ok(Self::default());
        }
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
        Ok(Self { head, segments })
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

    pub fn verify(mut self) -> Result<Verified> {
        let head = self.head.take();
        let mut verified =
            Verified { last: head.as_ref().map_or(0, |head| head.first.saturating_sub(1)), ..Verified::default() };
        for line in self.lines() {
            let Line { place, record } = line?;
            let expected = verified.last + 1;
            let record = record.with_context(|| format!("{place}: record {expected} was altered"))?;
            // A server that dies during the very first write leaves a record and no head.
            ensure!(
                head.is_some() || record.sequence == 1,
                "the log's `head` file is missing or damaged, so its end cannot be checked"
            );
            ensure!(record.sequence <= expected, "{place}: {}", removed(expected, record.sequence - 1));
            ensure!(record.sequence == expected, "{place}: record {} is repeated or out of order", record.sequence);
            ensure!(
                verified.hash.is_none_or(|hash| hash == record.previous),
                "{place}: record {expected} does not follow from the one before it, so one of them was replaced"
            );
            if head.as_ref().is_some_and(|head| head.last == record.sequence && head.hash != record.hash) {
                bail!("{place}: record {expected} was replaced");
            }
            verified = Verified { records: verified.records + 1, last: record.sequence, hash: Some(record.hash) };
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
