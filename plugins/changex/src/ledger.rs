//! What this machine remembers about a document outside its folder, where `git stash` and sync tools do not reach.

use bulkhead_sdk::files::File;
use bulkhead_sdk::{Error, store};
use serde::{Deserialize, Serialize};

use crate::journal::{Journal, sha256};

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
}

impl Mark {
    pub fn of(source: &str) -> Result<Option<Self>, Error> {
        store::get(&key("mark", source))
    }

    pub fn set(source: &str, journal_path: &str, journal: &Journal, latest: usize) -> Result<(), Error> {
        let seals = journal.seals();
        let (first_seal, last_seal) = (seals[0].clone(), seals[seals.len() - 1].clone());
        store::set(&key("mark", source), &Self { journal_path: journal_path.into(), first_seal, records: seals.len(), last_seal, latest })
    }

    /// How many acknowledged records this journal lacks, at least.
    pub fn missing_from(&self, journal: &Journal) -> usize {
        let seals = journal.seals();
        match seals[0] != self.first_seal || seals.get(self.records - 1) == Some(&self.last_seal) {
            true => 0,
            false => self.records.saturating_sub(seals.len()).max(1),
        }
    }

    pub fn is_only_latest(&self, missing: usize) -> bool {
        missing <= self.latest
    }

    /// How many records there were in another journal, which this one has taken the place of.
    pub fn replaced_by(&self, journal: &Journal) -> usize {
        if journal.seals()[0] == self.first_seal || journal.header.succession.is_some() { 0 } else { self.records - 1 }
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

    pub fn add(&mut self, copy: File, length: usize) {
        self.copies.retain(|known| known.path() != copy.path());
        self.copies.insert(0, copy);
        self.copies.truncate(KEPT_SAVES);
        if !self.lengths.contains(&length) {
            self.lengths.insert(0, length);
        }
    }

    /// The copies of a round that is over are its record, and no longer ours to replace.
    pub fn end_round(&mut self) {
        self.copies.clear();
    }

    pub fn keep(&self, source: &str) -> Result<(), Error> {
        store::set(&key("saves", source), self)
    }
}

fn key(kind: &str, source: &str) -> String {
    format!("{kind}.v1/{}", sha256(source.as_bytes()))
}
