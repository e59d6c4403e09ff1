//! A `.changex` journal in memory, verified line by line as it is read.

mod additions;
mod chain;
mod records;

use std::collections::{HashMap, HashSet};

use bulkhead_sdk::text::quoted;
use serde::Deserialize;
use serde_json::Value;

pub use additions::{Bearings, Landmark, LeftBehind, Succession};
pub use chain::{event_hash, sha256};
pub use records::{Event, Header, Provenance, ProvenanceSource, Record, Review, Target, file_name, line};

use crate::op::{Op, Rules};
use crate::refusal::{Code, Refusal};

pub struct Journal {
    pub header: Header,
    pub entries: Vec<Entry>,
    /// The part of the file that has been read. A torn last line is not in it.
    bytes: Vec<u8>,
    lines: usize,
    by_op_id: HashMap<String, usize>,
    /// That of each record, whether or not it carries one.
    seals: Vec<String>,
    /// The paragraphs that an event has a landmark for.
    landmarked: HashSet<String>,
    has_seals: bool,
}

pub struct Entry {
    pub event: Event,
    /// Each review, as the number of events there were at the time and whether it reverted this one.
    reviews: Vec<(usize, bool)>,
    /// Whether its last review was added without a seal to a journal that has them.
    pub is_doubted: bool,
}

impl Journal {
    pub fn parse(bytes: &[u8]) -> Result<Self, Refusal> {
        let first = bytes.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        let not_a_header = |error| corrupt(1, &format!("is not a journal header ({error})"));
        let line: Value =
            serde_json::from_slice(first.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(first)).map_err(not_a_header)?;
        let (header, (entries, by_op_id, seals, landmarked)) =
            (Header::deserialize(&line).map_err(not_a_header)?, Default::default());
        let mut journal = Self {
            header,
            entries,
            bytes: first.into(),
            lines: 1,
            by_op_id,
            seals,
            landmarked,
            has_seals: line.get("seal").is_some(),
        };
        journal.seals.push(journal.check_seal(line).map_err(|cause| corrupt(1, cause))?);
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
        let first = self.lines + usize::from(self.bytes.ends_with(b"\n"));
        for (number, line) in (first..).zip(more.split_inclusive(|byte| *byte == b'\n')) {
            let record =
                match (!line.trim_ascii().is_empty()).then(|| serde_json::from_slice::<Value>(line)).transpose() {
                    Ok(record) => record,
                    // Its writer died before the newline, so the edit was never acknowledged.
                    Err(_) if !line.ends_with(b"\n") => break,
                    Err(error) => return Err(corrupt(number, &format!("is not a journal record ({error})"))),
                };
            let goes_on = record.as_ref().map_or(!held.is_empty(), |record| record.get("batch_remaining").is_some());
            held.push((number, line, record));
            if goes_on {
                continue;
            }
            for (number, line, record) in held.drain(..) {
                if let Some(record) = record {
                    reviewed |= self.take_in(record).map_err(|cause| corrupt(number, &cause))?;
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

    /// One for the header, and for each record. Each vouches for all before it.
    pub fn seals(&self) -> &[String] {
        &self.seals
    }

    fn seal(&self) -> &str {
        self.seals.last().map_or("", String::as_str)
    }

    /// Counts anew, as the journal may have been taken up again when its version of the source came back.
    pub fn succession(&self) -> Succession {
        Succession { carried_over: self.active().count(), ..self.header.succession.clone().unwrap_or_default() }
    }

    pub fn has_landmark(&self, node_id: &str) -> bool {
        self.landmarked.contains(node_id)
    }

    /// The records, as the lines that come next.
    pub fn lines_for(&self, records: &[Record]) -> String {
        let mut seal = self.seal().to_owned();
        records.iter().map(|record| line(record, &mut seal)).collect()
    }

    /// Names the changes whose state we cannot vouch for. changex-mcp writes such reviews, and so could anyone.
    pub fn doubt(&self) -> Option<String> {
        let doubted = self.entries.iter().filter(|entry| entry.is_doubted);
        let doubted: Vec<_> = doubted.map(|entry| entry.event.op_id.as_str()).take(20).collect();
        (!doubted.is_empty()).then(|| {
            format!(
                "The journal is not verified: another program or a person rejected or accepted {}. Check each, and \
                 confirm it with reject or accept.",
                doubted.join(", ")
            )
        })
    }

    pub fn find(&self, op_id: &str) -> Result<usize, Refusal> {
        self.by_op_id.get(op_id).copied().ok_or_else(|| {
            Code::UnknownOpId
                .because(format!("there is no change {}. get_changes lists the active ones", quoted(op_id)))
        })
    }

    /// One event, or all of a group.
    pub fn find_all(&self, op_id: &str) -> Result<Vec<usize>, Refusal> {
        let is_member = |index: &usize| self.entries[*index].event.group.as_deref() == Some(op_id);
        let members: Vec<_> = (0..self.entries.len()).filter(is_member).collect();
        if members.is_empty() { Ok(vec![self.find(op_id)?]) } else { Ok(members) }
    }

    pub fn active(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.entries.iter().enumerate().filter(|(_, entry)| entry.is_active())
    }

    /// Says whether the line is a review. Changes nothing if it fails.
    fn take_in(&mut self, line: Value) -> Result<bool, String> {
        let record = Record::deserialize(&line).map_err(|error| format!("is not a journal record ({error})"))?;
        let is_sealed = line.get("seal").is_some();
        if let Record::Op(event) = &record {
            self.check_link(event)?;
        }
        self.seals.push(self.check_seal(line)?);
        self.has_seals |= is_sealed;
        let (review, reverted) = match record {
            Record::Op(event) => {
                self.landmarked.extend(event.bearings.iter().flat_map(|it| it.landmarks.keys().cloned()));
                self.by_op_id.insert(event.op_id.clone(), self.entries.len());
                self.entries.push(Entry { event: *event, reviews: Vec::new(), is_doubted: false });
                return Ok(false);
            }
            Record::Revert(review) => (review, true),
            Record::Unrevert(review) => (review, false),
        };
        let events = self.entries.len();
        let Some(entry) = self.by_op_id.get(&review.op_id).map(|index| &mut self.entries[*index]) else {
            return Ok(false);
        };
        entry.reviews.push((events, reverted));
        entry.is_doubted = self.has_seals && !is_sealed;
        Ok(true)
    }

    fn check_link(&self, event: &Event) -> Result<(), &'static str> {
        if event.prev_hash.as_ref() != self.entries.last().map(|entry| &entry.event.hash) {
            return Err("does not follow the event before it, so the hash chain is broken");
        }
        if event.hash != event_hash(event) {
            return Err("does not match its hash, so it was altered");
        }
        match (&event.author, &event.seal) {
            (Some(_), None) => Err("names an author but has no seal, so it was altered"),
            _ => Ok(()),
        }
    }

    fn check_seal(&self, line: Value) -> Result<String, &'static str> {
        let (given, seal) = (line.get("seal").cloned(), chain::seal(self.seal(), line));
        match given.is_none_or(|given| given == seal) {
            true => Ok(seal),
            false => Err("does not match its seal, so it or a line before it was altered, added or removed"),
        }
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
            seq: last.map_or(1, |last| last.seq.saturating_add(1)),
            ts: provenance.ts.clone().unwrap_or_default(),
            op_schema_version: records::OP_SCHEMA_VERSION.into(),
            provenance,
            target,
            op: serde_json::to_value(op).expect("an op is plain JSON"),
            hash: String::new(),
            prev_hash: last.map(|last| last.hash.clone()),
            author: Some(author.into()),
            rules: Some(Rules::Drafting),
            bearings: None,
            utc_offset: None,
            group: None,
            marking: None,
            batch_remaining: None,
            seal: None,
        };
        event.hash = event_hash(&event);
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

    pub fn rules(&self) -> Rules {
        self.event.rules.unwrap_or_default()
    }

    pub fn op(&self) -> Result<Op, Refusal> {
        Op::deserialize(&self.event.op)
            .map_err(|error| Code::ReplayFailed.because(format!("it is not an op for Word documents ({error})")))
    }
}

fn corrupt(line: usize, cause: &str) -> Refusal {
    Code::JournalCorrupt.because(format!(
        "line {line} {cause}. Restore the journal from a backup, or move it away to start again without its edits"
    ))
}

/// The current time, as the journal writes it.
pub fn now() -> String {
    format!("{:.6}", bulkhead_sdk::system::now())
}
