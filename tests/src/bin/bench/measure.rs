use std::fs;

use anyhow::{Context, Result};
use bulkhead_tests::Client;
pub use bulkhead_tests::wire::timed;

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The milliseconds that the server's living threads have spent on a processor. Other load hardly changes this.
pub fn cpu_time(server: &Client) -> Result<f64> {
    let mut nanoseconds = 0.0;
    for thread in fs::read_dir(format!("/proc/{}/task", server.pid()))? {
        let statistics = fs::read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += statistics.split(' ').next().context("no scheduler statistics")?.parse::<f64>()?;
    }
    Ok(nanoseconds / 1e6)
}

/// The most that the server has held in memory, in MiB.
pub fn peak_memory(server: &Client) -> Result<f64> {
    memory(server.pid(), "VmHWM")
}

/// What the process holds now and shares with no other, in MiB. Clean pages of files cost a user nothing.
pub fn private_memory(pid: u32) -> Result<f64> {
    memory(pid, "RssAnon")
}

fn memory(pid: u32, key: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let size = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).context("no such size")?;
    Ok(size.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}
