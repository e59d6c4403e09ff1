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
use crate::untracked::Marking;

pub const DEFAULT_AUTHOR: &str = "ChangeX agent";

pub struct Session {
    /// The file as it is on disk.
    pub source: Rc<Docx>,
    pub journal: Journal,
    pub redline: Redline,
    /// How each active event fared. changex-mcp can record events that no longer apply.
    outcomes: Outcomes,
    /// The user's time zone, for events that do not name theirs.
    offset_at: fn(Timestamp) -> Offset,
}

impl Session {
    pub fn new(source: Rc<Docx>, journal: Journal, offset_at: fn(Timestamp) -> Offset) -> Self {
        let (redline, outcomes) = Replayer::new(&basis(&source, &journal), &journal, &[]).replay(journal.active());
        Self { source, journal, redline, outcomes, offset_at }
    }

    /// Follows lines that were added to the journal, by us or by another server.
    pub fn follow(&mut self, lines: &[u8]) -> Result<(), Refusal> {
        let known = self.journal.entries.len();
        let reviewed = self.journal.read(lines);
        let has_new_marks = markings(&self.journal).any(|(index, _)| !self.outcomes.contains_key(&index));
        if matches!(reviewed, Ok(false)) && !has_new_marks {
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

    /// Like [`stage`](Self::stage), for the marks of an op that is staged next.
    pub fn stage_marking(&mut self, marking: &Marking) -> Result<(), Refusal> {
        (self.redline, self.outcomes) = self.rebased(Some(marking), None)?;
        Ok(())
    }

    pub fn replay(&mut self) {
        let docx = basis(&self.source, &self.journal);
        (self.redline, self.outcomes) = Replayer::new(&docx, &self.journal, &[]).replay(self.journal.active());
    }

    /// Checks that rejecting or accepting events, which are in order, leaves every event on the words it was made for.
    pub fn check_review(&self, revisions: &[Revision], accept: bool) -> Result<(), Refusal> {
        let (docx, entries) = (&self.redline.docx, &self.journal.entries);
        let flipped: Vec<_> = revisions.iter().copied().filter(|it| entries[*it].is_active() != accept).collect();
        let (Some(&first), Some(&last)) = (flipped.first(), flipped.last()) else { return Ok(()) };
        if let Some(marking) = &entries[first].event.marking {
            return self.rebased(accept.then_some(marking), Some(first)).map(drop);
        }
        let replayer = Replayer::new(docx, &self.journal, &flipped);
        let all = || entries.iter().enumerate();
        let is_flipped = |index: &Revision| flipped.binary_search(index).is_ok();
        let (_, outcomes) = replayer.replay(all().filter(|(index, entry)| entry.is_active() != is_flipped(index)));
        let place = |outcomes: &Outcomes, index| outcomes.get(&index).and_then(|outcome| outcome.clone().ok());

        if accept {
            let (_, when_made) = replayer.replay(all().take(last + 1).filter(|(_, entry)| entry.was_active_for(first)));
            let is_displaced = |revision: &Revision| {
                let (then, now) = (place(&when_made, *revision), place(&outcomes, *revision));
                now.is_none() || then.is_some() && then != now
            };
            if flipped.iter().any(is_displaced) {
                let differs = |(_, entry): &(usize, &Entry)| entry.was_active_for(first) != entry.is_active();
                let reviewed = self.name(all().take(first).filter(differs).map(|(index, _)| index));
                return Err(Code::DependentChange.because(format!(
                    "this change no longer fits the text it was made for. Earlier changes that were rejected or \
                     accepted since: {reviewed}. Restore those first, or make the edit again"
                )));
            }
        }
        let moved =
            |index: &Revision| place(&self.outcomes, *index).is_some_and(|old| Some(old) != place(&outcomes, *index));
        self.check_none(outcomes.keys().copied().filter(moved).collect())
    }

    /// The active events but one, on the source with other marks or with none. Fails unless they do the same there.
    fn rebased(&self, marking: Option<&Marking>, left_out: Option<Revision>) -> Result<(Redline, Outcomes), Refusal> {
        let docx = match marking {
            Some(_) if self.redline.docx.is_marked => {
                let marked = self.name(markings(&self.journal).map(|(index, _)| index));
                let detail = format!("untracked changes are marked already, by {marked}. Reject that first");
                return Err(Code::DependentChange.because(detail));
            }
            Some(marking) => Rc::new(marking.apply(&self.source)?),
            None => Rc::clone(&self.source),
        };
        let others = self.journal.active().filter(|(index, _)| Some(*index) != left_out);
        let (redline, outcomes) = Replayer::new(&docx, &self.journal, &[]).replay(others);
        let text = |of: &Redline, index| Some(of.paragraph(of.find_even_deleted(of.touched_by(index)?).ok()?).shown());
        let decided = |of: &Redline, index: Revision| match self.journal.entries[index].op() {
            Ok(Op::ResolveRevisions { revision_ids, .. }) => {
                revision_ids.iter().map(|id| of.docx.revision(id).map(|it| of.docx.identity(it))).collect()
            }
            _ => Vec::new(),
        };
        let differs = |index: Revision| {
            outcomes[&index].is_err()
                || text(&redline, index) != text(&self.redline, index)
                || decided(&redline, index) != decided(&self.redline, index)
        };
        self.check_none(outcomes.keys().copied().filter(|it| self.place(*it).is_some() && differs(*it)).collect())?;
        Ok((redline, outcomes))
    }

    fn check_none(&self, dependent: Vec<Revision>) -> Result<(), Refusal> {
        if dependent.is_empty() {
            return Ok(());
        }
        Err(Code::DependentChange.because(format!(
            "later changes depend on the text as it is now: {}. Reject those first, newest first",
            self.name(dependent.into_iter())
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

fn markings(journal: &Journal) -> impl Iterator<Item = (Revision, &Marking)> {
    journal.active().filter_map(|(index, entry)| Some((index, entry.event.marking.as_ref()?)))
}

/// What the events apply to. Marks that do not fit make their own event fail.
fn basis(source: &Rc<Docx>, journal: &Journal) -> Rc<Docx> {
    markings(journal).find_map(|(_, marking)| marking.apply(source).ok()).map_or_else(|| Rc::clone(source), Rc::new)
}

pub fn author_of<'a>(event: &'a Event, stand_in: Option<&'a str>) -> &'a str {
    event.author.as_deref().or(stand_in).or(event.provenance.agent.as_deref()).unwrap_or(DEFAULT_AUTHOR)
}
