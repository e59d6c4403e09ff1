//! What the host keeps for one instance, and the limits on its memory.

use std::sync::Arc;

use bulkhead_policy::plugin::Plugin;
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, ResourceLimiter, Store, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::wasi_http::Buffers;
use crate::call::Call;
use crate::capabilities::{Capabilities, Kept};
use crate::output::Log;
use crate::refusal::Refusal;
use crate::wit::{ErrorKind, Exports};

const MAX_HANDLES: usize = 10_000;
/// Toolchains for scripting languages link a few dozen core modules into one component.
const MAX_CORE_INSTANCES: usize = 256;
const MAX_MEMORIES: usize = 8;
/// Of one set of headers in `wasi:http`. Each handle could be such a set.
const MAX_FIELDS_BYTES: usize = 16 << 10;

pub struct Instance {
    pub store: Store<State>,
    pub exports: Exports,
}

pub struct State {
    plugin: Arc<Plugin>,
    log: Log,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    bodies: Buffers,
    handles: ResourceTable,
    /// Of all memories and tables together.
    allocated_bytes: u64,
    /// What was allocated before there was a call to count it for.
    unclaimed_bytes: usize,
    capabilities: Option<Capabilities>,
}

impl State {
    pub(super) fn new_store(engine: &Engine, plugin: &Arc<Plugin>) -> Store<Self> {
        let log = Log::new(plugin);
        let mut wasi = WasiCtx::builder();
        wasi.stdout(log.clone()).stderr(log.clone()).allow_tcp(false).allow_udp(false).max_random_size(1 << 20);
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        let mut http = WasiHttpCtx::new();
        http.set_field_size_limit(MAX_FIELDS_BYTES);
        let state = Self {
            plugin: plugin.clone(),
            log,
            wasi: wasi.build(),
            http,
            bodies: Buffers::new(plugin.clone()),
            handles,
            allocated_bytes: 0,
            unclaimed_bytes: 0,
            capabilities: None,
        };
        let mut store = Store::new(engine, state);
        store.set_epoch_deadline(u32::MAX.into());
        store.limiter(|state| state);
        // Bounds what one host function or result copies out, however its lists overlap.
        store.set_hostcall_fuel((plugin.limits.memory_mb() << 20).try_into().unwrap_or(usize::MAX));
        store.epoch_deadline_callback(|mut store| {
            store.data_mut().as_mut().call.check()?;
            Ok(UpdateDeadline::Continue(1))
        });
        store
    }

    pub(super) fn begin(store: &mut Store<Self>, call: Call, kept: Arc<Kept>) -> Result<(), Refusal> {
        let state = store.data_mut();
        if let bytes @ 1.. = std::mem::take(&mut state.unclaimed_bytes) {
            call.claim_memory(bytes)?;
        }
        state.bodies.begin(&call);
        state.capabilities = Some(Capabilities::new(call, state.log.clone(), kept));
        store.set_epoch_deadline(1);
        Ok(())
    }

    /// Releases all that the call held, and returns it with the last error that the plugin logged.
    pub(super) fn end(&mut self) -> (Call, Option<String>) {
        (self.capabilities.take().expect("the call has begun").call, self.log.end_call())
    }

    /// Ends the call, where a plain "no" would leave the plugin to die without saying why.
    fn allocate(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.allocated_bytes = self.allocated_bytes.saturating_add(bytes as u64);
        let limit = self.plugin.limits.memory_mb();
        if self.allocated_bytes > limit << 20 {
            let message = self.plugin.advisor.over_limit("the call needed too much memory", "memory_mb", limit);
            return Err(Refusal::new(ErrorKind::LimitExceeded, message).into());
        }
        match &self.capabilities {
            Some(capabilities) => capabilities.call.claim_memory(bytes)?,
            None => self.unclaimed_bytes += bytes,
        }
        Ok(true)
    }
}

impl AsMut<Capabilities> for State {
    fn as_mut(&mut self) -> &mut Capabilities {
        self.capabilities.as_mut().expect("an instance runs only during a call")
    }
}

impl ResourceLimiter for State {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.allocate(desired - current)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.allocate((desired - current).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_CORE_INSTANCES
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.handles }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.handles, hooks: &mut self.bodies }
    }
}
