//! Runs a plugin's code: compiled once, in an instance of its own, under the call's limits.

pub mod cache;
mod clock;
pub mod code;
pub mod export;
mod functions;
pub mod native;
mod pool;
pub mod preload;
mod resident;
mod state;
mod wasi_http;

use std::sync::Arc;

use bulkhead_manifest::Instancing;
use wasmtime::{Store, Trap};

use crate::call::ledger::Ledger;
use crate::call::{Call, Request, Subject, wait_for};
use crate::memory::Claim;
use crate::refusal::{Code, Refusal};
use crate::registry::Registry;
use crate::wit::Exports;
use export::Export;
use native::Native;
pub use resident::{Resident, Residents};
use state::{Instance, State};

/// Runs one call. It blocks, so each call has a thread to itself: its processor time is then the thread's, and a
/// capability can wait for the disk without stalling anything else.
pub struct Runner {
    pub resident: Arc<Resident>,
    /// It is torn down once the caller has the answer.
    spent: Option<Store<State>>,
    memory: Arc<Claim>,
    native: Option<Arc<dyn Native>>,
}

struct Ran<T> {
    call: Call,
    outcome: wasmtime::Result<T>,
    last_words: Option<String>,
}

impl Runner {
    pub fn new(resident: Arc<Resident>, native: Option<Arc<dyn Native>>) -> Self {
        Self { memory: Claim::new(resident.memory.clone()).into(), resident, spent: None, native }
    }

    pub fn new_call(&self, registry: Arc<Registry>, request: Request, subject: Subject, ledger: Arc<Ledger>) -> Call {
        let Resident { plugin, sessions, .. } = &*self.resident;
        Call::new(registry, plugin.clone(), sessions.clone(), self.memory.clone(), request, subject, ledger)
    }

    /// For when the caller has the answer.
    pub fn get_ready_for_next(self) {
        if let Some(spent) = self.spent {
            self.resident.replace(spent);
        }
    }

    /// Calls one of the plugin's exports, and gives the call back with what that returned.
    pub fn run<E: Export>(&mut self, call: Call, export: E) -> Result<(Call, E::Returned), Refusal> {
        let Ran { mut call, outcome, last_words } = match &self.native {
            Some(native) => native::run(&**native, call, self.resident.kept.clone(), &export),
            None => self.run_component(call, &export)?,
        };
        let returned = outcome.map_err(|error| explain(self.resident.plugin.name(), &error, last_words))?;
        call.erase_collected();
        Ok((call, returned))
    }

    fn run_component<E: Export>(&mut self, mut call: Call, export: &E) -> Result<Ran<E::Returned>, Refusal> {
        let resident = &self.resident;
        let linked = resident.linked()?;
        let _ticking = clock::keep_time();
        call.restart_clocks();
        call.check()?;
        let interrupted = call.interrupted();
        let (mut store, mut exports) = match resident.ready_instance() {
            Some(Instance { store, exports }) => (store, Some(exports)),
            None => (State::new_store(linked.engine(), &resident.plugin), None::<Exports>),
        };
        State::begin(&mut store, call, resident.kept.clone())?;
        let outcome = wait_for(interrupted, async {
            let exports = match &mut exports {
                Some(exports) => exports,
                fresh => fresh.insert(linked.instantiate_async(&mut store).await?),
            };
            export.call(&mut store, exports.bulkhead_plugin_handler()).await
        });

        let (call, last_words) = store.data_mut().end();
        match exports.filter(|_| outcome.is_ok() && resident.plugin.manifest().instance == Instancing::Shared) {
            Some(exports) => *resident.next.lock().unwrap() = Some(Instance { store, exports }),
            None => self.spent = Some(store),
        }
        Ok(Ran { call, outcome, last_words })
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
