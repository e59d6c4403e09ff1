//! The one wasmtime engine, made when the first call needs it, and the clock that interrupts it.

mod cache;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use anyhow::{Context, Result};
use wasmtime::component::Linker;
use wasmtime::{Config, Engine, WasmBacktraceDetails};

use super::State;
use crate::capabilities::{self, bindings::PluginPre};
use crate::home::Home;
use crate::package::Package;
use crate::refusal::{Code, Refusal};

/// How often running code checks its limits and its cancellation.
const TICK: Duration = Duration::from_millis(10);
/// The clock stops after this many ticks without a call, so an idle server never wakes.
const IDLE_TICKS: u32 = 100;

static LINKER: LazyLock<Linker<State>> = LazyLock::new(|| {
    let mut config = Config::new();
    config.epoch_interruption(true).wasm_backtrace_details(WasmBacktraceDetails::Disable).generate_address_map(false);
    let engine = Engine::new(&config).expect("wasmtime supports this processor");
    let mut linker = Linker::new(&engine);
    capabilities::link(&mut linker).expect("no import is defined twice");
    linker
});

/// A package's machine code, made or loaded on first use.
#[derive(Default)]
pub struct Compiled(OnceLock<Result<PluginPre<State>, Refusal>>);

impl Compiled {
    pub fn get(&self, package: &Package, home: &Home) -> Result<PluginPre<State>, Refusal> {
        let explain =
            |error| Refusal::new(Code::PluginUnavailable, format!("{} cannot be loaded: {error:#}", package.name()));
        self.0.get_or_init(|| link(package, home).map_err(explain)).clone()
    }
}

fn link(package: &Package, home: &Home) -> Result<PluginPre<State>> {
    let component = cache::load_or_compile(LINKER.engine(), package, &home.code_cache())?;
    let linked = LINKER.instantiate_pre(&component).and_then(PluginPre::new);
    linked.map_err(anyhow::Error::from).context("it does not fit the plugin contract")
}

static RUNNING_CALLS: AtomicUsize = AtomicUsize::new(0);
static CLOCK_STOPPED: AtomicBool = AtomicBool::new(false);
static CLOCK: LazyLock<Thread> = LazyLock::new(|| thread::spawn(tick).thread().clone());

/// Keeps the clock ticking until it is dropped.
pub struct Ticking(());

pub fn keep_time() -> Ticking {
    RUNNING_CALLS.fetch_add(1, Ordering::SeqCst);
    let clock = &*CLOCK;
    if CLOCK_STOPPED.load(Ordering::SeqCst) {
        clock.unpark();
    }
    Ticking(())
}

impl Drop for Ticking {
    fn drop(&mut self) {
        RUNNING_CALLS.fetch_sub(1, Ordering::SeqCst);
    }
}

fn tick() {
    loop {
        for _ in 0..IDLE_TICKS {
            thread::sleep(TICK);
            LINKER.engine().increment_epoch();
        }
        CLOCK_STOPPED.store(true, Ordering::SeqCst);
        if RUNNING_CALLS.load(Ordering::SeqCst) == 0 {
            thread::park();
        }
        CLOCK_STOPPED.store(false, Ordering::SeqCst);
    }
}
