use std::process::Command;

use anyhow::{Result, ensure};
use bulkhead_tests::parampilot::{Backend, Profile, bulkhead_command, upstream_command};
use bulkhead_tests::{Client, Lifecycle, Sandbox, benchmark_peer};
use serde_json::json;

use crate::measure::{median, peak_memory, private_memory, timed};

const CAMPAIGNS: usize = 10;
const WARM_UPS: usize = 20;
const CALLS: usize = 500;

/// Both servers use one stand-in and take turns, so that a change in the machine's load meets both.
pub fn list() -> Result<()> {
    let (backend, sandbox) = (Backend::start(), Sandbox::new());
    for _ in 0..CAMPAIGNS {
        backend.started();
    }
    let bulkhead = || bulkhead_command(&sandbox, &backend, Profile::Read);
    // Fills the code cache, so that compiling is in no server's memory.
    Server::start(bulkhead()).list()?;
    let upstream = benchmark_peer("parampilot-mcp-stdio")
        .map(|program| upstream_command(&program, &sandbox, &backend, Profile::Read));
    let mut servers: Vec<_> = [bulkhead()].into_iter().chain(upstream).map(Server::start).collect();
    backend.take_calls();
    for _ in 0..WARM_UPS + CALLS {
        servers.iter_mut().try_for_each(Server::list)?;
    }
    let requests = backend.take_calls().iter().filter(|call| call.operation == "listCampaigns").count();
    ensure!(requests == (WARM_UPS + CALLS) * servers.len(), "the stand-in got {requests} requests");

    let columns = servers.iter().map(Server::figures).collect::<Result<Vec<_>>>()?;
    println!("| `campaigns_list`, {CAMPAIGNS} campaigns | Bulkhead | parampilot-mcp | Ratio |\n|---|---|---|---|");
    let names = ["Median, ms", "95th percentile, ms", "Start to first result, ms", "Private, MiB", "Peak, MiB"];
    for (index, name) in names.iter().enumerate() {
        let ours = columns[0][index];
        let compared = columns.get(1).map(|theirs| format!("{:.2} | {:.1}", theirs[index], theirs[index] / ours));
        println!("| {name} | {ours:.2} | {} |", compared.as_deref().unwrap_or("not installed | "));
    }
    Ok(())
}

struct Server {
    client: Client,
    start: f64,
    /// Of every call, in milliseconds.
    times: Vec<f64>,
}

impl Server {
    fn start(command: Command) -> Self {
        let (client, start) = timed(|| Client::start(command, Lifecycle::Initialize));
        Self { client, start, times: Vec::new() }
    }

    fn list(&mut self) -> Result<()> {
        let (outcome, time) = timed(|| self.client.call("campaigns_list", json!({})));
        let listed = outcome.structured["data"]["items"].as_array().map(Vec::len);
        ensure!(listed == Some(CAMPAIGNS), "unexpected result: {}", outcome.text);
        self.times.push(time);
        Ok(())
    }

    /// The figures that [`list`] prints.
    fn figures(&self) -> Result<[f64; 5]> {
        let mut times = self.times[WARM_UPS..].to_vec();
        times.sort_by(f64::total_cmp);
        let slow = times[CALLS * 95 / 100];
        Ok([
            median(times),
            slow,
            self.start + self.times[0],
            private_memory(self.client.pid())?,
            peak_memory(&self.client)?,
        ])
    }
}
