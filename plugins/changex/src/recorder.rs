//! Turns the ops of one call into journal events: all of them, or none.

use bulkhead_sdk::{call, system};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Fault;
use crate::desk::{self, Access, Open};
use crate::document::{Check, now};
use crate::journal::{Event, Provenance, ProvenanceSource, Record, Target, sha256};
use crate::op::Op;
use crate::redline::Revision;
use crate::refusal::Refusal;
use crate::session::{DEFAULT_AUTHOR, Session};

#[derive(Deserialize, JsonSchema)]
pub struct Turn {
    /// The request that led to the change. Only its SHA-256 is kept.
    prompt: Option<String>,
    /// Groups the edits of one turn in the conversation.
    turn_id: Option<String>,
}

pub struct Recorder<'a> {
    session: &'a mut Session,
    author: &'a str,
    provenance: Provenance,
    events: Vec<Event>,
}

#[derive(Serialize)]
pub struct Recorded {
    op_id: String,
    seq: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_id: Option<String>,
    provenance_source: ProvenanceSource,
    #[serde(skip)]
    pub revision: Revision,
}

/// Returns once all that `action` added is on disk.
pub fn record<T>(
    handle: &str,
    turn: Turn,
    action: impl FnOnce(&mut Recorder) -> Result<T, Refusal>,
) -> Result<T, Fault> {
    desk::with(handle, Access::Write(Check::Tail), |Open { handle, document, in_progress }| {
        let (origin, opener) = (call::origin(), &handle.opener);
        let provenance = Provenance {
            ts: Some(now()),
            session_id: Some(handle.session_id.clone()),
            tool_call_id: origin.request_id,
            client_name: origin.client_name,
            client_version: origin.client_version,
            agent: opener.agent.clone(),
            vendor: opener.vendor.clone(),
            turn_id: turn.turn_id,
            prompt_sha256: turn.prompt.filter(|text| !text.is_empty()).map(|text| sha256(text.as_bytes())),
            ..Provenance::default()
        };
        let author = opener.author.as_deref().or(opener.agent.as_deref()).unwrap_or(DEFAULT_AUTHOR);
        let mut recorder = Recorder { session: &mut document.session, author, provenance, events: Vec::new() };
        let result = action(&mut recorder).map_err(Fault::from);
        let count = recorder.events.len();
        let batched = recorder.events.into_iter().zip((0..count).rev()).map(|(event, remaining)| {
            Record::Op(Box::new(Event { batch_remaining: (remaining > 0).then_some(remaining), ..event }))
        });
        let result = result.and_then(|result| document.append(&batched.collect::<Vec<_>>()).map(|()| result));
        if result.is_err() && count > 0 {
            document.session.replay();
        }
        *in_progress |= result.is_ok();
        result
    })
}

impl Recorder<'_> {
    /// With the ops so far applied.
    pub fn session(&self) -> &Session {
        self.session
    }

    pub fn add(&mut self, op: &Op, rationale: Option<String>) -> Result<Recorded, Refusal> {
        let revision = self.session.journal.entries.len() + self.events.len();
        self.session.stage(op, revision)?;
        let redline = &self.session.redline;
        let node_id = redline.touched_by(revision).map(String::from);
        let position = node_id.as_ref().and_then(|id| redline.position(redline.find(id).ok()?));
        let target = Target {
            node_id: node_id.clone().unwrap_or_else(|| "root".into()),
            node_kind: if node_id.is_some() { "paragraph" } else { "document" }.into(),
            path: position.map(|index| format!("/body/p[{}]", index + 1)).unwrap_or_default(),
        };
        let provenance = Provenance { rationale, ..self.provenance.clone() }.settled();
        let last = self.events.last().or(self.session.journal.entries.last().map(|entry| &entry.event));
        let event = Event::after(last, system::random_uuid().to_string(), op, target, provenance, self.author);
        let (op_id, seq, provenance_source) = (event.op_id.clone(), event.seq, event.provenance.provenance_source);
        self.events.push(event);
        Ok(Recorded { op_id, seq, node_id, provenance_source, revision })
    }
}
