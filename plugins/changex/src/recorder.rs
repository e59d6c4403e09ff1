//! Turns ops into journal events.

use std::collections::HashSet;

use bulkhead_sdk::system;
use serde::Serialize;

use crate::journal::{Bearings, Event, Provenance, ProvenanceSource, Target};
use crate::op::{Op, Side};
use crate::redline::{Broken, Revision, Updated};
use crate::refusal::{Code, Refusal};
use crate::session::{Session, author_of};
use crate::untracked::Marking;

pub struct Recorder<'a> {
    session: &'a mut Session,
    author: String,
    pub has_stale_ids: bool,
    /// For the events from here on.
    pub group: Option<String>,
    landmarked: HashSet<String>,
    provenance: Provenance,
    utc_offset: Option<i32>,
    events: Vec<Event>,
    /// As they were before the first op that could break one.
    broken_before: Option<Vec<Broken>>,
}

#[derive(Serialize)]
pub struct Recorded {
    pub op_id: String,
    seq: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_id: Option<String>,
    provenance_source: ProvenanceSource,
    /// What went with the text that the op names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    also_removed: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(skip)]
    pub revision: Revision,
}

/// A call's result, with what its ops did to cross-references.
#[derive(Serialize)]
pub struct Outcome<T> {
    #[serde(flatten)]
    result: T,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    updated_references: Vec<Updated>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    broken_references: Vec<Broken>,
}

impl<'a> Recorder<'a> {
    pub fn new(session: &'a mut Session) -> Self {
        let (author, provenance, landmarked, events) = Default::default();
        Self {
            session,
            author,
            has_stale_ids: false,
            group: None,
            landmarked,
            provenance,
            utc_offset: None,
            events,
            broken_before: None,
        }
    }

    /// For the events from here on.
    pub fn sign(&mut self, author: &str, provenance: Provenance, utc_offset: Option<i32>) {
        (self.author, self.provenance, self.utc_offset) = (author.into(), provenance, utc_offset);
    }

    /// Records an event of an earlier journal again, with its op fitted to this source.
    pub fn repeat(&mut self, op: &Op, earlier: &Event) -> Result<Recorded, Refusal> {
        let provenance = Provenance { ts: Some(earlier.ts.clone()), ..earlier.provenance.clone() };
        self.sign(author_of(earlier, None), provenance, earlier.utc_offset);
        self.group = earlier.group.clone();
        self.add_as(op, earlier.op_id.clone(), earlier.provenance.rationale.clone())
    }

    /// As a call's first event. `earlier` is the one of an earlier journal that this repeats.
    pub fn add_marking(&mut self, op: &Op, marking: Marking, earlier: Option<&Event>) -> Result<Recorded, Refusal> {
        self.session.redline.check(op)?;
        self.session.stage_marking(&marking)?;
        let recorded = match earlier {
            Some(earlier) => self.repeat(op, earlier)?,
            None => self.add_as(op, system::random_uuid().to_string(), None)?,
        };
        self.events[0].marking = Some(marking);
        Ok(recorded)
    }

    pub fn count(&self) -> usize {
        self.events.len()
    }

    pub fn into_events(self) -> Vec<Event> {
        self.events
    }

    /// With the ops so far applied.
    pub fn session(&self) -> &Session {
        self.session
    }

    /// The same, for planning an op on this paragraph.
    pub fn session_at(&mut self, node_id: &str) -> &Session {
        self.session.redline.prepare(node_id);
        self.session
    }

    pub fn outcome<T>(&mut self, result: T) -> Outcome<T> {
        let updated_references = self.session.redline.take_updated_references();
        let broken = |before: Vec<Broken>| {
            self.session.redline.broken_references().into_iter().filter(|it| !before.contains(it)).collect()
        };
        Outcome {
            result,
            updated_references,
            broken_references: self.broken_before.take().map(broken).unwrap_or_default(),
        }
    }

    pub fn add(&mut self, op: &Op, rationale: Option<String>) -> Result<Recorded, Refusal> {
        if self.has_stale_ids && op.target().is_none() {
            let detail = "the source has changed, and ids may have shifted. Find the place again before an edit that quotes no text";
            return Err(Code::SourceChanged.because(detail));
        }
        let (mut op, redline) = (op.clone(), &self.session.redline);
        for id in op.node_ids_mut() {
            *id = redline.node_id(redline.find_even_deleted(id)?).into();
        }
        self.add_as(&op, system::random_uuid().to_string(), rationale)
    }

    fn add_as(&mut self, op: &Op, op_id: String, rationale: Option<String>) -> Result<Recorded, Refusal> {
        let revision = self.session.journal.entries.len() + self.events.len();
        let redline = &self.session.redline;
        redline.check(op)?;
        if matches!(op, Op::DeleteParagraph { .. } | Op::DeleteRow { .. } | Op::ResolveRevisions { .. }) {
            self.broken_before.get_or_insert_with(|| redline.broken_references());
        }
        let (belongings, orphans) = (redline.belongings(op), redline.orphans_note(op));
        let is_known = |node_id: &str| self.session.journal.has_landmark(node_id) || self.landmarked.contains(node_id);
        let bearings = Bearings::take(op, redline, is_known);
        self.session.stage(op, revision)?;
        self.landmarked.extend(bearings.landmarks.keys().cloned());
        let redline = &self.session.redline;
        let anchor = op.beside().filter(|beside| beside.side == Side::After && !matches!(op, Op::InsertTable { .. }));
        let placement = anchor.and_then(|anchor| redline.placement_note(&anchor.node_id, revision));
        let note = placement.into_iter().chain(orphans).reduce(|first, second| format!("{first} {second}"));
        let also_removed = redline.lost(belongings);
        let node_id = redline.touched_by(revision).map(String::from);
        let position = node_id.as_ref().and_then(|id| redline.position(redline.find(id).ok()?));
        let target = Target {
            node_id: node_id.clone().unwrap_or_else(|| "root".into()),
            node_kind: if node_id.is_some() { "paragraph" } else { "document" }.into(),
            path: position.map(|index| format!("/body/p[{}]", index + 1)).unwrap_or_default(),
        };
        let provenance = Provenance { rationale, ..self.provenance.clone() }.settled();
        let last = self.events.last().or(self.session.journal.entries.last().map(|entry| &entry.event));
        let event = Event {
            bearings: Some(bearings),
            utc_offset: self.utc_offset,
            group: self.group.clone(),
            ..Event::after(last, op_id, op, target, provenance, &self.author)
        };
        let (op_id, seq, provenance_source) = (event.op_id.clone(), event.seq, event.provenance.provenance_source);
        self.events.push(event);
        Ok(Recorded { op_id, seq, node_id, provenance_source, also_removed, note, revision })
    }
}
