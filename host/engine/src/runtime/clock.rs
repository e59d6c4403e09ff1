//! Interrupts running code, so that it checks its limits and its cancellation.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use super::code::ENGINE;
use super::pool;

const TICK: Duration = Duration::from_millis(10);
/// The clock stops after this many ticks without a call.
const IDLE_TICKS: u32 = 100;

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

pub fn ticks_in(time: Duration) -> u64 {
    time.div_duration_f64(TICK) as u64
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
            ENGINE.increment_epoch();
            pool::engine().inspect(|engine| engine.increment_epoch());
        }
        CLOCK_STOPPED.store(true, Ordering::SeqCst);
        if RUNNING_CALLS.load(Ordering::SeqCst) == 0 {
            thread::park();
        }
        CLOCK_STOPPED.store(false, Ordering::SeqCst);
    }
}
