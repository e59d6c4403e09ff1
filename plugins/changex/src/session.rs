//! A document and its journal. The live text is always a replay of the journal's active events.

use std::rc::Rc;

use jiff::Timestamp;
use jiff::tz::Offset;

use crate::docx::Docx;
use crate::journal::{Entry, Event, Journal};
use crate::op::{Op, Rules};
use crate::redline::{Attribution, Edition, Place, Redline, Revision, Saved};
use crate::refusal::{Code, Refusal};
use crate::replay::{Outcomes, Replayer};

pub const DEFAULT_AUTHOR: &str = "ChangeX agent";

pub struct Session {
    pub journal: Journal,
    pub redline: Redline,
    /// How each active event fared. changex-mcp can record events that no longer apply.
    outcomes: Outcomes,
    /// The user's time zone, for events that do not name theirs.
    offset_at: fn(Timestamp) -> Offset,
}

impl Session {
    pub fn new(docx: Rc<Docx>, journal: Journal, offset_at: fn(Timestamp) -> Offset) -> Self {
        let (redline, outcomes) = Replayer::new(&docx, &journal, None).replay(journal.active());
        Self { journal, redline, outcomes, offset_at }
    }

    /// Follows lines that were added to the journal, by us or by another server.
    pub fn follow(&mut self, lines: &[u8]) -> Result<(), Refusal> {
        let known = self.journal.entries.len();
        let reviewed = self.journal.read(lines);
        if matches!(reviewed, Ok(false)) {
            for (revision, entry) in (known..).zip(&self.journal.entries[known..]) {
                let apply = || entry.op().and_then(|op| self.redline.apply(&op, revision, entry.rules()));
                self.outcomes.entry(revision).or_insert_with(apply);
            }
            self.redline.take_updated_references();
        } else {
            self.replay();
        }
        reviewed.map(drop)
    }

    /// Applies an op ahead of its event. If the event then does not reach the journal, call [`replay`](Self::replay).
    pub fn stage(&mut self, op: &Op, revision: Revision) -> Result<(), Refusal> {
        self.outcomes.insert(revision, Ok(self.redline.apply(op, revision, Rules::Drafting)?));
        Ok(())
    }

    pub fn replay(&mut self) {
        (self.redline, self.outcomes) =
            Replayer::new(&self.redline.docx, &self.journal, None).replay(self.journal.active());
    }

    /// Checks that rejecting or accepting an event leaves every event on the words it was made for.
    pub fn check_review(&self, revision: Revision, accept: bool) -> Result<(), Refusal> {
        let (docx, entries) = (&self.redline.docx, &self.journal.entries);
        if entries[revision].is_active() == accept {
            return Ok(());
        }
        let replayer = Replayer::new(docx, &self.journal, Some(revision));
        let all = || entries.iter().enumerate();
        let (_, outcomes) =
            replayer.replay(all().filter(|(index, entry)| if *index == revision { accept } else { entry.is_active() }));
        let place = |outcomes: &Outcomes, index| outcomes.get(&index).and_then(|outcome| outcome.clone().ok());
        if accept {
            let (_, when_made) =
                replayer.replay(all().take(revision + 1).filter(|(_, entry)| entry.was_active_for(revision)));
            let (then, now) = (place(&when_made, revision), place(&outcomes, revision));
            if now.is_none() || then.is_some() && then != now {
                let differs = |(_, entry): &(usize, &Entry)| entry.was_active_for(revision) != entry.is_active();
                let reviewed = self.name(all().take(revision).filter(differs).map(|(index, _)| index));
                return Err(Code::DependentChange.because(format!(
                    "this change no longer fits the text it was made for. Earlier changes that were rejected or \
                     accepted since: {reviewed}. Restore those first, or make the edit again"
                )));
            }
        }
        let moved =
            |index: &Revision| place(&self.outcomes, *index).is_some_and(|old| Some(old) != place(&outcomes, *index));
        let broken: Vec<_> = outcomes.keys().copied().filter(moved).collect();
        if broken.is_empty() {
            return Ok(());
        }
        Err(Code::DependentChange.because(format!(
            "later changes depend on the text as it is now: {}. Reject those first, newest first",
            self.name(broken.into_iter())
        )))
    }

    /// Fails while an active event does not apply, since a saved file would silently lack it.
    pub fn check_complete(&self) -> Result<(), Refusal> {
        let mut failed = self.outcomes.iter().filter_map(|(index, outcome)| Some((*index, outcome.as_ref().err()?)));
        let Some((first, cause)) = failed.next() else { return Ok(()) };
        Err(Code::ReplayFailed.because(format!(
            "the journal holds changes that do not apply to this document: {}. The first fails because {}. \
             Reject them before saving",
            self.name([first].into_iter().chain(failed.map(|(index, _)| index))),
            cause.detail
        )))
    }

    /// The document with the events that apply. `author` stands in for those that do not name theirs.
    pub fn save(&self, author: Option<&str>, edition: Edition) -> Result<Saved, Refusal> {
        self.redline.save(&self.attributions(author), edition)
    }

    pub fn attributions<'a>(&'a self, author: Option<&'a str>) -> Vec<Attribution<'a>> {
        let offset = |event: &Event, time| {
            let recorded = event.utc_offset.and_then(|seconds| Offset::from_seconds(seconds).ok());
            recorded.unwrap_or_else(|| (self.offset_at)(time))
        };
        let attributions = self.journal.entries.iter().map(|Entry { event, .. }| Attribution {
            author: author_of(event, author),
            time: event.ts.parse().ok().map(|time| (time, offset(event, time))),
            token: u32::from_str_radix(&event.hash[..8], 16).unwrap_or_default() % 0x7FFF_FFFE + 1,
        });
        attributions.collect()
    }

    /// Where an active event applies.
    pub fn place(&self, revision: Revision) -> Option<&Place> {
        self.outcomes.get(&revision)?.as_ref().ok()
    }

    pub fn active_count(&self) -> usize {
        self.outcomes.len()
    }

    fn name(&self, revisions: impl Iterator<Item = Revision>) -> String {
        const LISTED: usize = 20;
        let events = revisions.map(|revision| &self.journal.entries[revision].event);
        let mut names: Vec<_> = events.map(|event| format!("{} (seq {})", event.op_id, event.seq)).collect();
        match names.len() {
            0 => names.push("none".into()),
            count if count > LISTED => _ = names.splice(LISTED.., [format!("and {} more", count - LISTED)]),
            _ => {}
        }
        names.join(", ")
    }
}

pub fn author_of<'a>(event: &'a Event, stand_in: Option<&'a str>) -> &'a str {
    event.author.as_deref().or(stand_in).or(event.provenance.agent.as_deref()).unwrap_or(DEFAULT_AUTHOR)
}
