//! Sees all that one call does. It has each change on disk before it is made, and sums them up at the end.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock};

use bulkhead_policy::config::AuditConfig;
use jiff::Timestamp;

use super::tally::Tally;
use super::{Audit, Ending, Entry, Event, Mishap, Omitted, Target, Touch};
use crate::refusal::Code;
use crate::wit::{Error, ErrorKind};

/// For files, and again for all else. More would let a plugin push other records out of the log.
const MAX_ANNOUNCED: usize = 100;

pub struct Witness {
    audit: Arc<Audit>,
    pub config: AuditConfig,
    /// What all its records share.
    call: Entry,
    id: OnceLock<String>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    tally: Tally,
    under_way: BTreeMap<u64, Vec<Touch>>,
    deeds: u64,
    /// The deeds that are known to have come to nothing.
    failures: u64,
    announced_files: BTreeSet<Target>,
    announced_others: Vec<Target>,
    has_announced_more: bool,
    /// Each kind of refusal has one record, and each waived gate, so that neither can flood the log.
    refused: Vec<(&'static str, ErrorKind)>,
    waived: Vec<String>,
    /// Likewise each route whose replies were redacted.
    redacted: Vec<Option<Target>>,
}

/// Something that is being sent, run or written. Its outcome is unknown until it is given to [`Witness::end`].
#[must_use]
pub struct Deed(u64);

impl Witness {
    pub fn new(audit: Arc<Audit>, config: AuditConfig, call: Entry) -> Self {
        let id = call.call.clone().map(OnceLock::from).unwrap_or_default();
        Self { audit, config, call, id, seen: Mutex::default() }
    }

    /// Only a call that needs one has one.
    pub fn id(&self) -> &str {
        self.id.get_or_init(|| hex::encode(bulkhead_signing::random_bytes::<6>()))
    }

    pub fn name(&self) -> &str {
        self.call.name.as_deref().unwrap_or_default()
    }

    /// A record of something that happens now, during the call.
    pub fn entry(&self, event: Event, outcome: &str) -> Entry {
        let (time, call, pid) = (Timestamp::now(), self.id.get().cloned(), std::process::id());
        Entry { time, event, outcome: outcome.into(), call, pid, ..self.call.clone() }
    }

    pub fn record(&self, entry: Entry) {
        self.audit.record(entry, self.config);
    }

    pub fn read(&self, target: Target) {
        self.seen.lock().unwrap().tally.add(Touch::new(target, false));
    }

    /// Notes an error if it is a refusal, since a plugin need not pass that on.
    pub fn refusal(&self, capability: &'static str, error: &Error, targets: impl FnOnce() -> Vec<Target>) {
        let (ErrorKind::NotGranted | ErrorKind::Forbidden | ErrorKind::LimitExceeded) = error.kind else { return };
        let refused = |target| Touch { outcome: Some(Mishap::Refused), ..Touch::new(target, false) };
        let targets: Vec<_> = targets().into_iter().map(refused).collect();
        let mut seen = self.seen.lock().unwrap();
        targets.iter().for_each(|touch| seen.tally.add(touch.clone()));
        if !seen.refused.contains(&(capability, error.kind)) {
            seen.refused.push((capability, error.kind));
            let entry = self.entry(Event::Refusal, Code::from(error.kind).names().0);
            self.record(Entry { capability: Some(capability.into()), targets, ..entry });
        }
    }

    pub fn redaction(&self, request: &Target) {
        let redacted = &mut self.seen.lock().unwrap().redacted;
        if !redacted.contains(&request.declared()) {
            redacted.push(request.declared());
            let targets = vec![Touch::new(request.clone(), false)];
            self.record(Entry { targets, ..self.entry(Event::Redaction, "redacted") });
        }
    }

    pub fn waiver(&self, gate: &str) {
        let waived = &mut self.seen.lock().unwrap().waived;
        if !waived.iter().any(|known| known == gate) {
            waived.push(gate.into());
            self.record(self.entry(Event::Approval, "waived").with_details([gate.into()]));
        }
    }

    /// If this fails, the deed must not be done.
    pub fn begin(&self, touches: Vec<Touch>) -> Result<Deed, Error> {
        let mut seen = self.seen.lock().unwrap();
        let changes: Vec<_> = touches.iter().filter(|touch| touch.change).collect();
        if changes.iter().any(|touch| seen.is_news(&touch.target)) {
            self.announce(touches.clone(), Omitted::default())?;
            changes.iter().for_each(|touch| seen.note_announced(touch.target.clone()));
        } else if !seen.has_announced_more && changes.iter().any(|touch| !seen.announced_files.contains(&touch.target))
        {
            self.announce(Vec::new(), Omitted { changes: 1, ..Omitted::default() })?;
            seen.has_announced_more = true;
        }
        seen.deeds += 1;
        let number = seen.deeds;
        seen.under_way.insert(number, touches);
        Ok(Deed(number))
    }

    pub fn end(&self, Deed(number): Deed, ending: Ending) {
        let mut seen = self.seen.lock().unwrap();
        seen.failures += u64::from(ending == Ending::Failed);
        for touch in seen.under_way.remove(&number).unwrap_or_default() {
            seen.tally.add(touch.ended(ending));
        }
    }

    /// The plugin's own store is no target, and writing to it still uses an approval up.
    pub fn stored(&self) {
        self.seen.lock().unwrap().deeds += 1;
    }

    /// How many things have been sent, run or written, or may have been.
    pub fn effects(&self) -> u64 {
        let seen = self.seen.lock().unwrap();
        seen.deeds - seen.failures
    }

    /// The record that sums the call up. Its time is that of the call's start.
    pub fn summary(&self, outcome: &str) -> Entry {
        let mut seen = self.seen.lock().unwrap();
        for touch in std::mem::take(&mut seen.under_way).into_values().flatten() {
            seen.tally.add(touch.ended(Ending::Unknown));
        }
        let Tally { listed: targets, omitted } = std::mem::take(&mut seen.tally);
        Entry { outcome: outcome.into(), call: self.id.get().cloned(), targets, omitted, ..self.call.clone() }
    }

    fn announce(&self, targets: Vec<Touch>, omitted: Omitted) -> Result<(), Error> {
        let entry = Entry { call: Some(self.id().into()), targets, omitted, ..self.entry(Event::Change, "begun") };
        let refusal = |fault| Error::new(ErrorKind::Failed, format!("this change was not made, because {fault:#}"));
        self.audit.record_durably(entry, self.config).map_err(refusal)
    }
}

impl Seen {
    /// A file that is written again is no news, and a request that is sent again is.
    fn is_news(&self, target: &Target) -> bool {
        match target {
            Target::File { .. } => self.announced_files.len() < MAX_ANNOUNCED && !self.announced_files.contains(target),
            _ => {
                let is_known = self.announced_others.iter().any(|known| known.declared() == target.declared());
                self.announced_others.len() < MAX_ANNOUNCED || !is_known
            }
        }
    }

    fn note_announced(&mut self, target: Target) {
        match target {
            Target::File { .. } => _ = self.announced_files.insert(target),
            _ => self.announced_others.push(target),
        }
    }
}
