use std::env;

use anyhow::Result;
use bulkhead_tests::soak::Soak;

use crate::measure::{private_memory, timed};

const CALLS: usize = 100_000;

/// What a server holds after each tenth of a long run. `BULKHEAD_SOAK_CALLS` sets another length.
pub fn run() -> Result<()> {
    let tenth = env::var("BULKHEAD_SOAK_CALLS").map_or(Ok(CALLS), |calls| calls.parse())? / 10;
    let soak = Soak::start();
    println!("| Calls | Private memory | Threads | Descriptors | Calls a second |");
    println!("|---|---|---|---|---|");
    for done in (1..=10).map(|part| part * tenth) {
        let ((), milliseconds) = timed(|| soak.run(done - tenth..done));
        let (memory, rate) = (private_memory(soak.client.pid())?, tenth as f64 / milliseconds * 1e3);
        println!("| {done} | {memory:.1} MiB | {} | {} | {rate:.0} |", soak.threads(), soak.descriptors());
    }
    println!("\nNo call failed, and the audit chain is valid after {} records.", soak.audited());
    Ok(())
}
