//! What outlasts a call, however it ends: what it has done, and the proofs that it has taken.

use std::sync::Mutex;

use bulkhead_policy::home::Home;

use crate::approvals::{Approvals, Taken};
use crate::audit::{Entry, Event, Mishap, Touch, Witness};
use crate::refusal::{Code, Refusal};
use crate::wit::ErrorKind;

const MAX_NAMED: usize = 5;

pub struct Ledger {
    pub witness: Witness,
    /// Each with the number of the call's effects at the time.
    proofs: Mutex<Vec<(Taken, u64)>>,
}

impl Ledger {
    pub fn new(witness: Witness) -> Self {
        Self { witness, proofs: Mutex::default() }
    }

    pub fn hold(&self, proof: Taken) {
        self.record("redeemed", &proof);
        self.proofs.lock().unwrap().push((proof, self.witness.effects()));
    }

    pub fn has_proof(&self) -> bool {
        !self.proofs.lock().unwrap().is_empty()
    }

    /// A request that never left can be tried again.
    pub fn has_unused_proof(&self, reference: &str) -> bool {
        let proofs = self.proofs.lock().unwrap();
        proofs.iter().any(|(proof, then)| *then == self.witness.effects() && proof.challenge.reference() == reference)
    }

    /// Gives back the proofs under which nothing was done. A call that only reads has still used its own.
    pub fn settle(&self, home: &Home, has_succeeded: bool) {
        for (proof, then) in std::mem::take(&mut *self.proofs.lock().unwrap()) {
            let is_unused = then == self.witness.effects() && !(has_succeeded && proof.challenge.action.is_none());
            match Approvals::lock(home).and_then(|approvals| approvals.release(&proof, is_unused)) {
                Ok(true) => self.record("returned", &proof),
                Ok(false) => {}
                Err(fault) => log::warn!("cannot settle an approval: {fault:#}"),
            }
        }
    }

    fn record(&self, outcome: &str, proof: &Taken) {
        let (reference, approver) = (Some(proof.challenge.reference()), Some(proof.approver.clone()));
        self.witness.record(Entry { reference, approver, ..self.witness.entry(Event::Approval, outcome) });
    }
}

/// A call that is cut off cannot say what it has done, so the host does.
pub fn add_changes(refusal: &mut Refusal, touches: &[Touch]) {
    let is_cut_off =
        !matches!(refusal.code, Code::Kind(kind) if !matches!(kind, ErrorKind::Timeout | ErrorKind::LimitExceeded));
    let named = |outcome: Option<Mishap>| {
        let changes: Vec<_> = touches.iter().filter(|touch| touch.change && touch.outcome == outcome).collect();
        let first = changes.iter().take(MAX_NAMED).map(|touch| touch.target.to_string());
        let more = (changes.len() > MAX_NAMED).then(|| "and more".into());
        Some(first.chain(more).collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty())
    };
    if let Some(done) = named(None).filter(|_| is_cut_off) {
        refusal.message += &format!(". Done before that: {done}");
    }
    if let Some(begun) = named(Some(Mishap::Unknown)).filter(|_| !refusal.message.contains(Mishap::UNKNOWN_ADVICE)) {
        refusal.message += &format!(". Begun before that: {begun}; {}", Mishap::UNKNOWN_ADVICE);
    }
}
