//! Instances of interpreters. One takes milliseconds to make, and as long again to get its own copies of the pages that
//! it writes. So it is made ahead of its call, in memory that has been reset and has kept those pages.

use std::sync::{Arc, OnceLock};

use bulkhead_policy::package::Package;
use bulkhead_policy::plugin::Plugin;
use tokio::runtime::Handle;
use wasmparser::{Parser, Payload};
use wasmtime::component::Linker;
use wasmtime::{Enabled, Engine, PoolingAllocationConfig};

use super::state::{Instance, State};
use super::{cache, code};
use crate::wit::Linked;

/// A smaller package has no interpreter, and is instantiated in microseconds.
const LARGE_PACKAGE_BYTES: usize = 8 << 20;
/// For all plugins together. A call that finds none free gets an instance in the usual way.
const SLOTS: u32 = 16;
const KEPT_BYTES: usize = 4 << 20;

/// `None` if the system has refused the addresses for it.
static POOL: OnceLock<Option<Linker<State>>> = OnceLock::new();

pub struct Pooled(Linked<State>);

/// If any plugin has needed it.
pub fn engine() -> Option<&'static Engine> {
    Some(POOL.get()?.as_ref()?.engine())
}

impl Pooled {
    /// `None` for a plugin that would gain nothing, or does not fit.
    pub fn link(Plugin { package, advisor, .. }: &Plugin) -> Option<Self> {
        // Only Linux can keep the pages.
        if !cfg!(target_os = "linux") || package.verified.bytes().len() < LARGE_PACKAGE_BYTES || runs_at_start(package)
        {
            return None;
        }
        let linker = POOL.get_or_init(new_linker).as_ref()?;
        let component = cache::load_kept(linker.engine(), &package.verified, &advisor.home.code_cache()).ok()?;
        linker.instantiate_pre(&component).and_then(Linked::new).ok().map(Self)
    }

    pub fn instantiate(&self, plugin: &Arc<Plugin>) -> Option<Instance> {
        let mut store = State::new_store(self.0.engine(), plugin);
        let exports = Handle::current().block_on(self.0.instantiate_async(&mut store)).ok()?;
        Some(Instance { store, exports })
    }
}

/// A plugin's code has limits only during a call, so none of it may run before one.
fn runs_at_start(package: &Package) -> bool {
    let mut parts = Parser::new(0).parse_all(package.verified.bytes());
    parts.any(|part| matches!(part, Ok(Payload::StartSection { .. } | Payload::ComponentStartSection { .. }) | Err(_)))
}

fn new_linker() -> Option<Linker<State>> {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(SLOTS).total_memories(SLOTS).total_stacks(SLOTS).total_tables(4 * SLOTS);
    pool.table_elements(1 << 20).max_component_instance_size(16 << 20).max_core_instance_size(16 << 20);
    pool.linear_memory_keep_resident(KEPT_BYTES).pagemap_scan(Enabled::Auto);
    Engine::new(code::ENGINE.config().clone().allocation_strategy(pool)).ok().as_ref().map(code::new_linker)
}
