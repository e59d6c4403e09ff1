//! Runs a plugin's code: compiled once, in an instance of its own, under the call's limits.

pub mod cache;
mod clock;
pub mod code;
mod resident;
mod state;

use std::sync::Arc;

use bulkhead_manifest::Instancing;
use wasmtime::{Store, Trap};

use crate::call::ledger::Ledger;
use crate::call::{Call, Request, Subject, wait_for};
use crate::memory::Claim;
use crate::refusal::{Code, Refusal};
use crate::registry::Registry;
use crate::wit::Exports;
use crate::wit::handler::Guest;
pub use resident::{Resident, Residents};
use state::{Instance, State};

/// Runs one call. It blocks, so each call has a thread to itself: its processor time is then the thread's, and a
/// capability can wait for the disk without stalling anything else.
pub struct Runner {
    pub resident: Arc<Resident>,
    /// It is torn down with the runner, which is dropped once the caller has the answer.
    spent: Option<Store<State>>,
    memory: Arc<Claim>,
}

impl Runner {
    pub fn new(resident: Arc<Resident>) -> Self {
        Self { memory: Claim::new(resident.memory.clone()).into(), resident, spent: None }
    }

    pub fn new_call(&self, registry: Arc<Registry>, request: Request, subject: Subject, ledger: Arc<Ledger>) -> Call {
        let Resident { plugin, sessions, .. } = &*self.resident;
        Call::new(registry, plugin.clone(), sessions.clone(), self.memory.clone(), request, subject, ledger)
    }

    /// Calls one of the plugin's exports, and gives the call back with what that returned.
    pub fn run<T>(
        &mut self,
        mut call: Call,
        export: impl AsyncFnOnce(&mut Store<State>, &Guest) -> wasmtime::Result<T>,
    ) -> Result<(Call, T), Refusal> {
        let resident = &self.resident;
        let linked = resident.linked()?;
        let _ticking = clock::keep_time();
        call.restart_clocks();
        call.check()?;
        let interrupted = call.interrupted();
        let (mut store, mut exports) = match resident.shared.lock().unwrap().take() {
            Some(Instance { store, exports }) => (store, Some(exports)),
            None => (State::new_store(linked.engine(), &resident.plugin), None::<Exports>),
        };
        State::begin(&mut store, call, resident.kept.clone());
        let outcome = wait_for(interrupted, async {
            let exports = match &mut exports {
                Some(exports) => exports,
                fresh => fresh.insert(linked.instantiate_async(&mut store).await?),
            };
            export(&mut store, exports.bulkhead_plugin_handler()).await
        });

        let (mut call, last_words) = store.data_mut().end();
        if outcome.is_ok() {
            call.erase_collected();
        }
        match exports.filter(|_| outcome.is_ok() && resident.plugin.manifest().instance == Instancing::Shared) {
            Some(exports) => *resident.shared.lock().unwrap() = Some(Instance { store, exports }),
            None => self.spent = Some(store),
        }
        outcome.map(|returned| (call, returned)).map_err(|error| explain(resident.plugin.name(), &error, last_words))
    }
}

fn explain(plugin: &str, error: &wasmtime::Error, last_words: Option<String>) -> Refusal {
    if let Some(refusal) = error.downcast_ref::<Refusal>() {
        return refusal.clone();
    }
    let cause = match (error.downcast_ref::<Trap>(), last_words) {
        (Some(Trap::StackOverflow), _) => "it ran out of stack".into(),
        (Some(Trap::UnreachableCodeReached), Some(panic)) => panic,
        (_, Some(last_words)) => format!("{}; it last said: {last_words}", error.root_cause()),
        (_, None) => error.root_cause().to_string(),
    };
    Refusal::new(Code::PluginCrashed, format!("{plugin} crashed, and starts afresh with the next call: {cause}"))
}
