//! A `.changex` journal in memory, verified line by line as it is read.

mod chain;
mod records;

use std::collections::HashMap;

pub use chain::sha256;
pub use records::{Event, Header, Provenance, ProvenanceSource, Record, Review, Target, file_name, line};

use crate::op::Op;
use crate::refusal::{Code, Refusal, quoted};

pub struct Journal {
    pub header: Header,
    pub entries: Vec<Entry>,
    /// The part of the file that has been read. A torn last line is not in it.
    bytes: Vec<u8>,
    lines: usize,
    by_op_id: HashMap<String, usize>,
}

pub struct Entry {
    pub event: Event,
    /// Each review, as the number of events there were at the time and whether it reverted this one.
    reviews: Vec<(usize, bool)>,
}

impl Journal {
    pub fn parse(bytes: &[u8]) -> Result<Self, Refusal> {
        let first = bytes.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        let header = serde_json::from_slice(first.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(first))
            .map_err(|error| corrupt(1, &format!("is not a journal header ({error})")))?;
        let mut journal = Self { header, entries: Vec::new(), bytes: first.into(), lines: 1, by_op_id: HashMap::new() };
        journal.read(&bytes[first.len()..])?;
        Ok(journal)
    }

    /// Whether a crash cut the file off inside its header, before there was anything to lose.
    pub fn is_unborn(bytes: &[u8]) -> bool {
        let starts_like_one = bytes.iter().zip(b"{\"type\"").all(|(byte, expected)| byte == expected);
        starts_like_one && !bytes.contains(&b'\n') && Self::parse(bytes).is_err()
    }

    /// Takes in what follows [`bytes`](Self::bytes) in the file. Says whether a review was among it.
    pub fn read(&mut self, more: &[u8]) -> Result<bool, Refusal> {
        let mut reviewed = false;
        // Lines are held back until their batch is whole: a crash may have cut it off between two of them.
        let mut held = Vec::new();
        let mut number = self.lines + usize::from(self.bytes.ends_with(b"\n"));
        for line in more.split_inclusive(|byte| *byte == b'\n') {
            let record = match (!line.trim_ascii().is_empty()).then(|| serde_json::from_slice(line)).transpose() {
                Ok(record) => record,
                // Its writer died before the newline, so the edit was never acknowledged.
                Err(error) if !line.ends_with(b"\n") && !error.is_data() => break,
                Err(error) => return Err(corrupt(number, &format!("is not a journal record ({error})"))),
            };
            let goes_on = match &record {
                Some(Record::Op(event)) => event.batch_remaining.is_some(),
                Some(_) => false,
                None => !held.is_empty(),
            };
            held.push((number, line, record));
            number += 1;
            if goes_on {
                continue;
            }
            for (number, line, record) in held.drain(..) {
                match record {
                    Some(Record::Op(event)) => self.link(*event).map_err(|cause| corrupt(number, cause))?,
                    Some(Record::Revert(review)) => reviewed |= self.review(&review, true),
                    Some(Record::Unrevert(review)) => reviewed |= self.review(&review, false),
                    None => {}
                }
                self.bytes.extend_from_slice(line);
                self.lines = number;
            }
        }
        Ok(reviewed)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn find(&self, op_id: &str) -> Result<usize, Refusal> {
        self.by_op_id.get(op_id).copied().ok_or_else(|| {
            Code::UnknownOpId
                .because(format!("there is no change {}. get_changes lists the active ones", quoted(op_id)))
        })
    }

    pub fn active(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.entries.iter().enumerate().filter(|(_, entry)| entry.is_active())
    }

    fn link(&mut self, event: Event) -> Result<(), &'static str> {
        if event.prev_hash.as_ref() != self.entries.last().map(|entry| &entry.event.hash) {
            return Err("does not follow the event before it, so the hash chain is broken");
        }
        if event.hash != chain::event_hash(&event) {
            return Err("does not match its hash, so it was altered");
        }
        self.by_op_id.insert(event.op_id.clone(), self.entries.len());
        self.entries.push(Entry { event, reviews: Vec::new() });
        Ok(())
    }

    fn review(&mut self, review: &Review, reverted: bool) -> bool {
        let events = self.entries.len();
        self.by_op_id.get(&review.op_id).map(|index| self.entries[*index].reviews.push((events, reverted))).is_some()
    }
}

impl Event {
    /// The event that comes next in the chain.
    pub fn after(
        last: Option<&Self>,
        op_id: String,
        op: &Op,
        target: Target,
        provenance: Provenance,
        author: &str,
    ) -> Self {
        let mut event = Self {
            op_id,
            seq: last.map_or(1, |last| last.seq + 1),
            ts: provenance.ts.clone().unwrap_or_default(),
            op_schema_version: records::OP_SCHEMA_VERSION.into(),
            provenance,
            target,
            op: serde_json::to_value(op).expect("an op is plain JSON"),
            hash: String::new(),
            prev_hash: last.map(|last| last.hash.clone()),
            author: Some(author.into()),
            batch_remaining: None,
        };
        event.hash = chain::event_hash(&event);
        event
    }
}

impl Entry {
    pub fn is_active(&self) -> bool {
        self.was_active_for(usize::MAX)
    }

    pub fn was_reviewed(&self) -> bool {
        !self.reviews.is_empty()
    }

    /// Whether this was active when the event with that index was made.
    pub fn was_active_for(&self, index: usize) -> bool {
        self.reviews.iter().rfind(|(events, _)| *events <= index).is_none_or(|(_, reverted)| !reverted)
    }

    pub fn op(&self) -> Result<Op, Refusal> {
        serde::Deserialize::deserialize(&self.event.op)
            .map_err(|error| Code::ReplayFailed.because(format!("it is not an op for Word documents ({error})")))
    }
}

fn corrupt(line: usize, cause: &str) -> Refusal {
    Code::JournalCorrupt.because(format!(
        "line {line} {cause}. Restore the journal from a backup, or move it away to start again without its edits"
    ))
}
