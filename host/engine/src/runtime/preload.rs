//! Has an interpreter load an author's source, and makes a component of it as it then is. So a call starts with all of
//! that done, and the interpreter itself is built only once.

use std::time::Duration;

use anyhow::{Result, anyhow};
use bulkhead_policy::home::Home;
use bulkhead_signing::SecretKey;
use bulkhead_signing::package::{self, Verified};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Instance, InstancePre, Lift, Linker, ResourceTable, ResourceType, WasmList};
use wasmtime::{Store, Trap};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wizer::{ComponentContext, ComponentInstanceState, Wizer};

use super::code::ENGINE;
use super::{cache, clock};

/// It takes the files, and gives the fields of [`Loaded`] or an error for the author.
const LOAD: &str = "load-source";
const PATIENCE: Duration = Duration::from_secs(120);
/// `wasi:http` only borrows these.
const IO_RESOURCES: [&str; 4] = ["input-stream", "io-error", "output-stream", "pollable"];

pub struct Interpreter<'a> {
    parts: ComponentContext<'a>,
    linked: InstancePre<Bare>,
}

pub struct Loaded {
    /// The files that the plugin needs.
    pub used: Vec<String>,
    /// Those of which it has seen only the name.
    pub listed: Vec<String>,
    /// What its code adds to the manifest, as JSON.
    pub derived: String,
    pub printed: String,
}

/// An interpreter that has loaded a plugin.
pub struct Running {
    store: Store<Bare>,
    instance: Instance,
}

/// WASI with nothing granted.
struct Bare(WasiCtx, ResourceTable);

impl<'a> Interpreter<'a> {
    /// `key` is that of the author, who has built `wasm`.
    pub fn new(wasm: &'a [u8], key: &SecretKey, home: &Home, language: &str) -> Result<Self> {
        let (parts, readable) = Wizer::new().instrument_component(wasm)?;
        let signed = Verified::new(package::sign(&readable, b"", key)?.into(), |signer| *signer == key.public())?;
        let component = cache::load_or_compile(&ENGINE, &signed, &home.code_cache(), Some(language))?;
        let mut linker = Linker::new(&ENGINE);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        forbid_capabilities(&mut linker, &component)?;
        Ok(Self { parts, linked: linker.instantiate_pre(&component)? })
    }

    /// Each file is a path with `/`, and the contents unless the plugin is to have only the name.
    pub async fn load(&self, files: &[(&str, Option<&[u8]>)]) -> Result<(Running, Loaded)> {
        let mut store = Store::new(&ENGINE, Bare(WasiCtx::builder().build(), ResourceTable::new()));
        let _ticking = clock::keep_time();
        store.set_epoch_deadline(clock::ticks_in(PATIENCE));
        store.set_hostcall_fuel(usize::MAX);
        let instance = self.linked.instantiate_async(&mut store).await?;
        let load = instance.get_typed_func::<_, (Result<_, String>,)>(&mut store, LOAD)?;
        let (loaded,) = load.call_async(&mut store, (files,)).await.map_err(|trap| match trap.downcast_ref() {
            Some(Trap::Interrupt) => anyhow!("importing the plugin took over {PATIENCE:?}; move that work into a tool"),
            _ => anyhow!("the plugin crashed while it was imported: {}", trap.root_cause()),
        })?;
        let (used, listed, derived, printed) = loaded.map_err(anyhow::Error::msg)?;
        Ok((Running { store, instance }, Loaded { used, listed, derived, printed }))
    }

    pub async fn freeze(&self, mut running: Running) -> Result<Vec<u8>> {
        Ok(Wizer::new().snapshot_component(&self.parts, &mut running).await?)
    }
}

/// Wasmtime's own way to do this would also hide WASI wherever its version differs.
fn forbid_capabilities(linker: &mut Linker<Bare>, component: &Component) -> Result<()> {
    for (name, import) in component.component_type().imports(&ENGINE) {
        let is_capability = !name.starts_with("wasi:") || name.starts_with("wasi:http/");
        let (ComponentItem::ComponentInstance(interface), true) = (import.ty, is_capability) else { continue };
        let mut stubs = linker.instance(name)?;
        for (item, export) in interface.exports(&ENGINE) {
            let fault = format!("it used `{item}`, which works only during a call");
            match export.ty {
                ComponentItem::ComponentFunc(_) => {
                    stubs.func_new(item, move |_, _, _, _| wasmtime::bail!("{fault}"))?
                }
                ComponentItem::Resource(_) if !IO_RESOURCES.contains(&item) => {
                    stubs.resource(item, ResourceType::host::<()>(), |_, _| Ok(()))?;
                }
                _ => {}
            }
        }
    }
    Ok(())
}

impl Running {
    async fn get<T: Lift + 'static>(&mut self, instance: &str, function: &str) -> T {
        let accessors = self.instance.get_export_index(&mut self.store, None, instance);
        let index = self.instance.get_export_index(&mut self.store, accessors.as_ref(), function);
        let getter = index.and_then(|index| self.instance.get_typed_func::<(), (T,)>(&mut self.store, index).ok());
        getter.expect("Wizer has added it").call_async(&mut self.store, ()).await.expect("it only reads").0
    }
}

impl ComponentInstanceState for Running {
    async fn call_func_ret_list_u8(&mut self, instance: &str, function: &str, contents: impl FnOnce(&[u8]) + Send) {
        let memory: WasmList<u8> = self.get(instance, function).await;
        contents(memory.as_le_slice(&self.store));
    }

    async fn call_func_ret_s32(&mut self, instance: &str, function: &str) -> i32 {
        self.get(instance, function).await
    }

    async fn call_func_ret_s64(&mut self, instance: &str, function: &str) -> i64 {
        self.get(instance, function).await
    }

    async fn call_func_ret_f32(&mut self, instance: &str, function: &str) -> u32 {
        self.get::<f32>(instance, function).await.to_bits()
    }

    async fn call_func_ret_f64(&mut self, instance: &str, function: &str) -> u64 {
        self.get::<f64>(instance, function).await.to_bits()
    }
}

impl WasiView for Bare {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}
