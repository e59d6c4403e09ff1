//! Runs a plugin's code: compiled once, in an instance of its own, under the call's limits.

mod budget;
mod call;
mod engine;
mod log;
mod state;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use bulkhead_manifest::Instancing;
use futures_util::FutureExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::{Store, Trap};

use crate::capabilities::bindings::{self, PluginPre};
use crate::capabilities::handler::Guest;
use crate::plugin::Plugin;
use crate::refusal::{Code, Refusal};
use crate::registry::Registry;
pub use call::{Call, Progress, Request, Subject};
pub use engine::Compiled;
pub use state::State;

/// Both count one plugin's calls, so that it cannot crowd out another's.
const MAX_RUNNING: usize = 64;
const MAX_ADMITTED: usize = 512;
/// With two, a call that follows at once finds one while the other is being made.
const SPARES: usize = 2;

/// A plugin's queue of calls, and the instances that wait for one.
pub struct Instances {
    instancing: Instancing,
    turns: Arc<Semaphore>,
    admitted: Arc<AtomicUsize>,
    /// The live instance of a shared plugin. For any other, fresh ones that have seen no call.
    ready: Mutex<Vec<Instance>>,
    /// Those that have served their one call, and are torn down after its reply.
    spent: Mutex<Vec<Instance>>,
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
        Self {
            instancing,
            turns: turns.into(),
            admitted: Arc::default(),
            ready: Mutex::default(),
            spent: Mutex::default(),
        }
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
    let ready = plugin.instances.ready.lock().unwrap().pop();
    let (mut store, mut exports) = match ready {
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
    if let (Ok(_), Some(exports)) = (&outcome, exports) {
        let Instances { instancing, ready, spent, .. } = &plugin.instances;
        let place = if *instancing == Instancing::Shared { ready } else { spent };
        place.lock().unwrap().push(Instance { store, exports });
    }
    outcome.map_err(|error| explain(plugin.name(), &error, last_words))
}

/// Replaces a spent instance with a fresh one, so that no caller waits for either step. A component whose
/// start-up waits, computes for long or uses a capability gets no spare, and starts within its call.
pub fn restock(registry: Arc<Registry>, plugin: &Arc<Plugin>) {
    let Instances { ready, spent, .. } = &plugin.instances;
    let Some(_torn_down_last) = spent.lock().unwrap().pop() else { return };
    let Ok(linked) = plugin.package.compiled.get(&plugin.package, &plugin.home) else { return };
    if ready.lock().unwrap().len() >= SPARES {
        return;
    }
    let _ticking = engine::keep_time();
    let mut store = State::new_store(linked.engine(), plugin);
    State::begin(&mut store, Call::idle(registry, plugin.clone()));
    let exports = linked.instantiate_async(&mut store).now_or_never();
    let is_untouched = !store.data_mut().call().has_asked_for_grants();
    store.data_mut().end();
    if let (Some(Ok(exports)), true) = (exports, is_untouched) {
        ready.lock().unwrap().push(Instance { store, exports });
    }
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
