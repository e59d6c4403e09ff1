//! Turns a package into machine code that is linked to the host.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use bulkhead_policy::home::Home;
use bulkhead_policy::package::Package;
use wasmtime::component::Linker;
use wasmtime::{Config, Engine, WasmBacktraceDetails};

use super::state::State;
use super::{cache, wasi_http};
use crate::capabilities;
use crate::wit::Linked;

pub(super) static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let mut config = Config::new();
    config.epoch_interruption(true).wasm_backtrace_details(WasmBacktraceDetails::Disable).generate_address_map(false);
    Engine::new(&config).expect("wasmtime supports this processor")
});

static LINKER: LazyLock<Linker<State>> = LazyLock::new(|| new_linker(&ENGINE));

pub(super) fn new_linker(engine: &Engine) -> Linker<State> {
    let mut linker = Linker::new(engine);
    for link in [wasmtime_wasi::p2::add_to_linker_async, capabilities::link, wasi_http::link] {
        link(&mut linker).expect("no import is defined twice");
    }
    linker
}

pub(super) fn link(package: &Package, home: &Home, family: Option<&str>) -> Result<Linked<State>> {
    let link = || {
        let component = cache::load_or_compile(&ENGINE, &package.verified, &home.code_cache(), family)?;
        let linked = LINKER.instantiate_pre(&component).and_then(Linked::new);
        linked.map_err(anyhow::Error::from).context("it does not fit the plugin contract")
    };
    link().with_context(|| format!("{} cannot be loaded", package.name()))
}

/// Compiles a package, and fails if it could not be run. Functions that the last package of its `family` had, such as
/// all of an interpreter's, are not compiled again.
pub fn check_fit(package: &Package, home: &Home, family: Option<&str>) -> Result<()> {
    link(package, home, family).map(drop)
}

/// What a plugin's first call would otherwise wait for, if there is any. That call also reports a failure.
pub fn compile_ahead<'a>(package: &'a Package, home: &'a Home) -> Option<impl FnOnce() + 'a> {
    let folder = home.code_cache();
    cache::lacks(&ENGINE, &package.verified, &folder)
        .then_some(move || _ = cache::load_or_compile(&ENGINE, &package.verified, &folder, None))
}
