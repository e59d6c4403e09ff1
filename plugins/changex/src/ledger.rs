//! What this machine remembers about a document outside its folder, where `git stash` and sync tools do not reach.
//! No edit is kept only here, so nothing waits for the disk.

use bulkhead_sdk::files::File;
use bulkhead_sdk::{Error, store};
use serde::{Deserialize, Serialize};

use crate::journal::{Journal, sha256};
use crate::refusal::{Code, Refusal};

const KEPT_SAVES: usize = 64;

/// How far a source's journal had come when an edit was last acknowledged.
#[derive(Serialize, Deserialize)]
pub struct Mark {
    pub journal_path: String,
    first_seal: String,
    records: usize,
    last_seal: String,
    /// How many of the records were written last, together.
    latest: usize,
}

/// The copies that a journal wrote, the newest first.
#[derive(Default, Serialize, Deserialize)]
pub struct Saves {
    session_id: String,
    copies: Vec<File>,
    /// How many events there were at each save of the present journal.
    pub lengths: Vec<usize>,
    pub begun: Option<Begun>,
}

/// A save that is not known to have ended.
#[derive(Serialize, Deserialize)]
pub struct Begun {
    pub path: String,
    pub sha256: String,
    /// Absent for a review, which no later round stems from.
    pub length: Option<usize>,
}

impl Mark {
    pub fn of(source: &str) -> Result<Option<Self>, Error> {
        store::get(&key("mark", source))
    }

    pub fn set(source: &str, journal_path: &str, journal: &Journal, latest: usize) -> Result<(), Error> {
        let seals = journal.seals();
        let (first_seal, last_seal) = (seals[0].clone(), seals[seals.len() - 1].clone());
        store::set_lightly(
            &key("mark", source),
            &Self { journal_path: journal_path.into(), first_seal, records: seals.len(), last_seal, latest },
        )
    }

    /// How many acknowledged records this journal lacks, at least.
    pub fn missing_from(&self, journal: &Journal) -> usize {
        let seals = journal.seals();
        match seals[0] != self.first_seal || seals.get(self.records - 1) == Some(&self.last_seal) {
            true => 0,
            false => self.records.saturating_sub(seals.len()).max(1),
        }
    }

    /// Says what is lost. A torn end is all that is left of its record, but whole lines can come back, as from a stash.
    pub fn check(
        &self,
        journal: &Journal,
        name: &str,
        is_torn: bool,
        accepts_loss: bool,
    ) -> Result<Option<String>, Refusal> {
        let missing = self.missing_from(journal);
        if missing == 0 {
            let is_other = journal.seals()[0] != self.first_seal && self.records > 1;
            let said = format!(
                "{name} is not the journal that was last written here, which had {} record(s).",
                self.records - 1
            );
            return Ok(is_other.then_some(said));
        }
        let lost = format!("{name} has lost the last {missing} record(s) that were written to it");
        if accepts_loss || is_torn && missing <= self.latest {
            return Ok(Some(format!("{lost}.")));
        }
        Err(Code::JournalTruncated.because(format!(
            "{lost}, as after git stash or a restore. Bring the newer journal back. To go on without those changes, \
             call open_tracked with `accept_loss`: true"
        )))
    }
}

impl Saves {
    pub fn of(source: &str, session_id: &str) -> Result<Self, Error> {
        let known = store::get::<Self>(&key("saves", source))?.filter(|saves| saves.session_id == session_id);
        Ok(known.unwrap_or_else(|| Self { session_id: session_id.into(), ..Self::default() }))
    }

    pub fn copy_at(&self, path: &str) -> Option<&File> {
        self.copies.iter().find(|copy| copy.path() == path)
    }

    pub fn add(&mut self, copy: File, length: Option<usize>) {
        self.copies.retain(|known| known.path() != copy.path());
        self.copies.insert(0, copy);
        self.copies.truncate(KEPT_SAVES);
        if let Some(length) = length.filter(|it| !self.lengths.contains(it)) {
            self.lengths.insert(0, length);
        }
    }

    /// The copies of a round that is over are its record, and no longer ours to replace.
    pub fn end_round(&mut self) {
        self.begun = None;
        self.copies.clear();
        self.lengths.clear();
    }

    /// Counts the saved events anew, among those that were carried over.
    pub fn follow(&mut self, old: &Journal, new: &Journal) {
        for length in &mut self.lengths {
            *length = old.entries.iter().take(*length).filter(|entry| new.find(&entry.event.op_id).is_ok()).count();
        }
    }

    pub fn keep(&self, source: &str) -> Result<(), Error> {
        store::set_lightly(&key("saves", source), self)
    }
}

fn key(kind: &str, source: &str) -> String {
    format!("{kind}.v1/{}", sha256(source.as_bytes()))
}
