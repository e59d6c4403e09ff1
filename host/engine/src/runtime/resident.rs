//! What the server keeps for a plugin between its calls. It lasts as long as the plugin's package and grants stay
//! the same, so a change ends the shared instance and whatever else was built on the old grants.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use bulkhead_manifest::{Instancing, SchemaText};
use bulkhead_policy::plugin::Plugin;
use bulkhead_policy::schema::Schema;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::Store;

use super::code;
use super::pool::Pooled;
use super::state::{Instance, State};
use crate::capabilities::Kept;
use crate::endpoint::Sessions;
use crate::memory::Share;
use crate::refusal::{Code, Refusal};
use crate::registry::Snapshot;
use crate::wit::Linked;

/// Both count one plugin's calls, so that it cannot crowd out another's.
const MAX_RUNNING: usize = 64;
const MAX_ADMITTED: usize = 512;
/// The thread that sends an answer is often woken on the same processor, and would wait for milliseconds of work.
const ANSWER_TIME: Duration = Duration::from_micros(500);

#[derive(Default)]
pub struct Residents(Mutex<Vec<Arc<Resident>>>);

pub struct Resident {
    pub plugin: Arc<Plugin>,
    pub(super) kept: Arc<Kept>,
    pub(super) sessions: Arc<Sessions>,
    pub(super) memory: Arc<Share>,
    /// The live instance of a plugin that asks for one, or else one that no call has had yet.
    pub(super) next: Mutex<Option<Instance>>,
    pooled: OnceLock<Option<Pooled>>,
    linked: OnceLock<Result<Linked<State>, Refusal>>,
    /// One for each tool.
    schemas: Vec<OnceLock<Result<Schemas, String>>>,
    turns: Arc<Semaphore>,
    admitted: Arc<AtomicUsize>,
}

pub struct Schemas {
    pub input: Schema,
    pub output: Option<Schema>,
}

/// The right to run one call.
pub struct Turn {
    _permit: OwnedSemaphorePermit,
    _admission: Admission,
}

struct Admission(Arc<AtomicUsize>);

impl Residents {
    pub fn of(&self, plugin: &Arc<Plugin>) -> Arc<Resident> {
        let mut residents = self.0.lock().unwrap();
        match residents.iter().find(|resident| Arc::ptr_eq(&resident.plugin, plugin)) {
            Some(resident) => resident.clone(),
            None => residents.push_mut(Resident::new(plugin.clone()).into()).clone(),
        }
    }

    /// Lets go of those that are no longer served.
    pub fn keep_to(&self, current: impl FnOnce() -> Arc<Snapshot>) {
        let mut residents = self.0.lock().unwrap();
        let snapshot = current();
        let gone: Vec<_> = residents.extract_if(.., |resident| !snapshot.serves(&resident.plugin)).collect();
        // Closing a store waits for the disk, and the protocol's thread must not wait for that.
        drop(residents);
        drop(gone);
    }
}

impl Resident {
    fn new(plugin: Arc<Plugin>) -> Self {
        let manifest = plugin.manifest();
        Self {
            kept: Kept::new(&plugin).into(),
            sessions: Sessions::new(&plugin).into(),
            memory: Arc::default(),
            next: Mutex::default(),
            pooled: OnceLock::new(),
            linked: OnceLock::new(),
            schemas: manifest.tools.iter().map(|_| OnceLock::new()).collect(),
            turns: Semaphore::new(if manifest.instance == Instancing::Shared { 1 } else { MAX_RUNNING }).into(),
            admitted: Arc::default(),
            plugin,
        }
    }

    /// Turns are given in the order in which they were first awaited.
    pub async fn turn(&self) -> Result<Turn, Refusal> {
        let admission = Admission(self.admitted.clone());
        if self.admitted.fetch_add(1, Ordering::Relaxed) >= MAX_ADMITTED {
            let message = format!("this plugin has {MAX_ADMITTED} calls under way; try again when some have ended");
            return Err(Refusal::new(Code::Overloaded, message));
        }
        let permit = self.turns.clone().acquire_owned().await.expect("the semaphore is never closed");
        Ok(Turn { _permit: permit, _admission: admission })
    }

    pub fn schemas(&self, tool: usize) -> Result<&Schemas, Refusal> {
        let schemas = self.schemas[tool].get_or_init(|| {
            let schema = |text: &SchemaText| Schema::new(text.parse().map_err(|error| error.to_string())?);
            let tool = &self.plugin.manifest().tools[tool];
            Ok(Schemas {
                input: schema(&tool.input_schema)?,
                output: tool.output_schema.as_ref().map(schema).transpose()?,
            })
        });
        schemas.as_ref().map_err(|fault| Refusal::new(Code::PluginUnavailable, fault))
    }

    /// One whose making has run none of the plugin's code, or the live one.
    pub(super) fn ready_instance(&self) -> Option<Instance> {
        let next = self.next.lock().unwrap().take();
        next.or_else(|| self.pooled.get()?.as_ref()?.instantiate(&self.plugin))
    }

    /// Tears down an instance whose call has its answer, and makes the next one if that is worth it.
    pub(super) fn replace(&self, spent: Store<State>) {
        if self.pooled.get().is_some_and(Option::is_some) {
            thread::sleep(ANSWER_TIME);
        }
        drop(spent);
        let is_wanted = self.plugin.manifest().instance == Instancing::PerCall && self.next.lock().unwrap().is_none();
        if is_wanted && let Some(pooled) = self.pooled.get_or_init(|| Pooled::link(&self.plugin)) {
            let instance = pooled.instantiate(&self.plugin);
            *self.next.lock().unwrap() = instance;
        }
    }

    /// Its machine code, made or loaded on first use.
    pub(super) fn linked(&self) -> Result<&Linked<State>, Refusal> {
        let Plugin { package, advisor, .. } = &*self.plugin;
        let explain = |error| Refusal::new(Code::PluginUnavailable, format!("{error:#}"));
        self.linked
            .get_or_init(|| code::link(package, &advisor.home, None).map_err(explain))
            .as_ref()
            .map_err(Clone::clone)
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
