//! What Bulkhead costs beside a bare server. The contenders take turns, so that a change in load meets them all.

use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use bulkhead_manifest::Instancing;
use bulkhead_tests::five::BUILT_INS;
use bulkhead_tests::{Sandbox, TestPlugin, binary};
use serde_json::json;

use crate::measure::{median, private_memory};
use bulkhead_tests::wire::Wire;

const STARTS: usize = 101;
const ROUNDS: usize = 50;
const CALLS_PER_ROUND: usize = 200;

pub fn start() -> Result<()> {
    let (warm, cold) = (Sandbox::new(), Sandbox::with_cold_cache());
    for sandbox in [&warm, &cold] {
        // Every tool is on. Nothing is sent to the origin.
        let tables: String = BUILT_INS.iter().map(|plugin| format!("[plugins.{plugin}]\n")).collect();
        sandbox.write("token", "not a secret");
        sandbox.configure(&format!(
            "{tables}settings = {{ mutations = true, high_impact = true }}\n\
             endpoints.api = {{ origin = \"https://parampilot.example\", bearer.file = \"~/token\" }}"
        ));
    }
    warm.run(["tools"]).ok();
    warm.run(["doctor", "--plugin", "changex"]).ok();
    compare_starts([
        ("Bare server", bare(&warm, &[])),
        ("Bare server, tuned", bare(&warm, &["--tuned"])),
        ("Five plugins, warm cache", warm.command(["serve"])),
        ("Five plugins, cold cache", cold.command(["serve"])),
    ])
}

pub fn start_among_many() -> Result<()> {
    let [one, many] = [1, 50].map(|installed| {
        let sandbox = Sandbox::new();
        let names: Vec<String> = (0..installed).map(|index| format!("echo_{index}")).collect();
        names.iter().for_each(|name| sandbox.install(&TestPlugin::echo().named(name)));
        let table = |name| format!("[plugins.{name}]\npublisher = \"{}\"\n", bulkhead_tests::PUBLISHER.public());
        sandbox.configure_trusting(&names.iter().map(table).collect::<String>());
        sandbox
    });
    let serve = |sandbox: &Sandbox| sandbox.command(["serve", "--plugin", "echo_0"]);
    compare_starts([("One installed", serve(&one)), ("50 installed, one selected", serve(&many))])
}

fn compare_starts<const N: usize>(mut contenders: [(&str, Command); N]) -> Result<()> {
    let mut samples = [(); N].map(|()| Vec::new());
    for _ in 0..STARTS {
        for ((_, command), samples) in contenders.iter_mut().zip(&mut samples) {
            let (server, tools, time) = Wire::start(command)?;
            samples.push([tools as f64, time, private_memory(server.pid())?]);
        }
    }
    let medians = samples.map(|samples| [0, 1, 2].map(|figure| median(samples.iter().map(|sample| sample[figure]))));
    println!("| Server | Tools | Start to `tools/list` | Ratio | Private memory | Ratio |\n|---|---|---|---|---|---|");
    let [_, base_time, base_memory] = medians[0];
    for ((name, _), [tools, time, memory]) in contenders.iter().zip(medians) {
        println!(
            "| {name} | {tools} | {time:.2} ms | {:.2} | {memory:.1} MiB | {:.2} |",
            time / base_time,
            memory / base_memory
        );
    }
    Ok(())
}

pub fn echo() -> Result<()> {
    compare_echoes(Duration::ZERO)
}

/// A model thinks between its calls, and that lets a server tidy up and fall asleep.
pub fn paced_echo() -> Result<()> {
    compare_echoes(Duration::from_millis(1))
}

fn compare_echoes(pause: Duration) -> Result<()> {
    let [fresh, live] = [Instancing::PerCall, Instancing::Shared]
        .map(|instancing| TestPlugin::echo().with(|manifest| manifest.instance = instancing).sandbox(""));
    let arguments = json!({"text": "The quick brown fox jumps over the lazy dog."});
    let contenders = [
        ("Bare server", bare(&fresh, &[])),
        ("Bare server, tuned", bare(&fresh, &["--tuned"])),
        ("Bulkhead, a fresh instance for each call", fresh.command(["serve"])),
        ("Bulkhead, one live instance", live.command(["serve"])),
    ];
    let servers =
        contenders.into_iter().map(|(name, mut command)| Ok((name, Wire::start(&mut command)?.0, Vec::new())));
    let mut servers = servers.collect::<Result<Vec<_>>>()?;
    for round in 0..=ROUNDS {
        for (_, server, times) in &mut servers {
            for _ in 0..CALLS_PER_ROUND {
                thread::sleep(pause);
                times.extend(Some(server.call("echo", &arguments)?).filter(|_| round > 0));
            }
        }
    }
    for sandbox in [&fresh, &live] {
        let audited = sandbox.records(&["--event", "call"]).len();
        ensure!(audited == (ROUNDS + 1) * CALLS_PER_ROUND, "{audited} calls were audited");
    }

    println!("| Server | Median echo | Ratio | 99th percentile |\n|---|---|---|---|");
    let baseline = median(servers[0].2.clone());
    for (name, _, mut times) in servers {
        times.sort_by(f64::total_cmp);
        let [middle, slow] = [50, 99].map(|percent| times[times.len() * percent / 100]);
        println!("| {name} | {:.0} µs | {:.2} | {:.0} µs |", middle * 1e3, middle / baseline, slow * 1e3);
    }
    Ok(())
}

fn bare(sandbox: &Sandbox, flags: &[&str]) -> Command {
    let mut command = sandbox.program(binary().with_file_name("bare-server"));
    command.args(flags);
    command
}
