//! Writes the events of one call to the journal: all of them, or none.

use bulkhead_sdk::{call, system};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Fault;
use crate::desk::{self, Access, Noticed, Open};
use crate::document::Check;
use crate::journal::{Event, Provenance, Record, now, sha256};
use crate::recorder::{Outcome, Recorder};
use crate::refusal::Refusal;

#[derive(Deserialize, JsonSchema)]
pub struct Turn {
    /// The request that led to the change. Only its SHA-256 is kept.
    prompt: Option<String>,
    /// Groups the edits of one turn in the conversation.
    turn_id: Option<String>,
}

/// Returns once all that `action` added is on disk.
pub fn record<T>(
    handle: &str,
    turn: Turn,
    action: impl FnOnce(&mut Recorder) -> Result<T, Refusal>,
) -> Result<Noticed<Outcome<T>>, Fault> {
    desk::with(handle, Access::Write(Check::Tail), |open| record_in(open, turn, action))
}

/// The same, for a document that is held for writing.
pub fn record_in<T>(
    Open { handle, document, in_progress }: &mut Open,
    turn: Turn,
    action: impl FnOnce(&mut Recorder) -> Result<T, Refusal>,
) -> Result<Outcome<T>, Fault> {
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
    let mut recorder = Recorder::new(&mut document.session);
    recorder.sign(opener.name(), provenance, Some(call::utc_offset(system::now()).seconds()));
    recorder.has_stale_ids = handle.has_stale_ids;
    let result = action(&mut recorder).map(|result| recorder.outcome(result)).map_err(Fault::from);
    let count = recorder.count();
    let batched = recorder.into_events().into_iter().zip((0..count).rev()).map(|(event, remaining)| {
        Record::Op(Box::new(Event { batch_remaining: (remaining > 0).then_some(remaining), ..event }))
    });
    let result = result.and_then(|result| document.append(&batched.collect::<Vec<_>>()).map(|()| result));
    if result.is_err() && count > 0 {
        document.session.replay();
    }
    *in_progress |= result.is_ok();
    result
}
