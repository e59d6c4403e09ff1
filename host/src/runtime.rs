//! Runs a plugin's code: compiled once, in an instance of its own, under the call's limits.

mod budget;
mod call;
mod engine;
mod log;
mod state;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use bulkhead_manifest::Instancing;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::{Store, Trap};

use crate::capabilities::bindings::{self, PluginPre};
use crate::capabilities::handler::Guest;
use crate::refusal::{Code, Refusal};
pub use call::{Call, Progress, Request, Subject};
pub use engine::Compiled;
pub use state::State;

/// Both count one plugin's calls, so that it cannot crowd out another's.
const MAX_RUNNING: usize = 64;
const MAX_ADMITTED: usize = 512;

/// A plugin's queue of calls and, if it is shared, its live instance.
pub struct Instances {
    instancing: Instancing,
    turns: Arc<Semaphore>,
    admitted: Arc<AtomicUsize>,
    live: Mutex<Option<Instance>>,
}

/// The right to run one call.
pub struct Turn {
    _permit: OwnedSemaphorePermit,
    _admission: Admission,
}

struct Admission(Arc<AtomicUsize>);

struct Instance {
    store: Store<State>,
    exports: bindings::Plugin,
}

impl Instances {
    pub fn new(instancing: Instancing) -> Self {
        let turns = Semaphore::new(if instancing == Instancing::Shared { 1 } else { MAX_RUNNING });
        Self { instancing, turns: turns.into(), admitted: Arc::default(), live: Mutex::default() }
    }

    /// Turns are given in the order in which they were first awaited.
    pub async fn turn(&self) -> Result<Turn, Refusal> {
        let admission = Admission(self.admitted.clone());
        if self.admitted.fetch_add(1, Ordering::Relaxed) >= MAX_ADMITTED {
            return Err(Refusal::new(
                Code::Overloaded,
                format!("this plugin has {MAX_ADMITTED} calls under way; try again when some have ended"),
            ));
        }
        let permit = self.turns.clone().acquire_owned().await.expect("the semaphore is never closed");
        Ok(Turn { _permit: permit, _admission: admission })
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Calls one of the plugin's exports. This blocks, so each call has a thread to itself: its
/// processor time is then the thread's, and a capability can wait for the disk without stalling
/// anything else.
pub fn run<T>(
    mut call: Call,
    export: impl AsyncFnOnce(&mut Store<State>, &Guest) -> wasmtime::Result<T>,
) -> Result<T, Refusal> {
    let plugin = call.granted()?.clone();
    let linked = plugin.package.compiled.get(&plugin.package, &plugin.home)?;
    let _ticking = engine::keep_time();
    let interrupted = call.start();
    let live = plugin.instances.live.lock().unwrap().take();
    let (mut store, mut exports) = match live {
        Some(Instance { store, exports }) => (store, Some(exports)),
        None => (State::new_store(linked.engine(), &plugin), None),
    };
    State::begin(&mut store, call);

    let work = async {
        let exports = instantiated(&mut exports, &linked, &mut store).await?;
        export(&mut store, exports.bulkhead_plugin_handler()).await
    };
    let outcome = tokio::runtime::Handle::current().block_on(async {
        tokio::select! {
            biased;
            outcome = work => outcome,
            refusal = interrupted => Err(refusal.into()),
        }
    });

    let last_words = store.data_mut().end();
    if let (Ok(_), Some(exports), Instancing::Shared) = (&outcome, exports, plugin.instances.instancing) {
        *plugin.instances.live.lock().unwrap() = Some(Instance { store, exports });
    }
    outcome.map_err(|error| explain(plugin.name(), &error, last_words))
}

async fn instantiated<'a>(
    exports: &'a mut Option<bindings::Plugin>,
    linked: &PluginPre<State>,
    store: &mut Store<State>,
) -> wasmtime::Result<&'a bindings::Plugin> {
    match exports {
        Some(exports) => Ok(exports),
        fresh => Ok(fresh.insert(linked.instantiate_async(store).await?)),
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
