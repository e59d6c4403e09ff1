//! What it costs that each change is recorded first, and can be undone.

use anyhow::Result;
use bulkhead_tests::TestPlugin;
use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::wire::Wire;
use serde_json::json;

use crate::measure::median;

const ROUNDS: usize = 30;
const CALLS_PER_ROUND: usize = 10;

pub fn run() -> Result<()> {
    let backend = Server::start(|_| Response::new(200));
    let sandbox =
        TestPlugin::probe().sandbox(&format!("dirs.work = \"~/work\"\nendpoints.api.origin = {:?}", backend.origin()));
    let page = "x".repeat(4096);
    for name in ["read", "log", "small", "large"] {
        sandbox.write(&format!("work/{name}"), &page);
    }
    let mut calls = [
        ("Read 4 KiB", "file", json!({"op": "read", "path": "read"})),
        ("`GET` on loopback", "request", json!({"target": "/open/1"})),
        ("`POST` on loopback", "request", json!({"method": "POST", "target": "/items/1"})),
        ("Append a line", "file", json!({"op": "append", "path": "log", "text": "a line\n"})),
        ("Replace 4 KiB", "file", json!({"op": "write", "path": "small", "text": page})),
        ("Replace 1 MiB", "file", json!({"op": "write_megabytes", "path": "large", "number": 1})),
    ]
    .map(|(name, tool, arguments)| (name, tool, arguments, Vec::new()));
    let (mut server, ..) = Wire::start(&mut sandbox.command(["serve"]))?;
    for _ in 0..ROUNDS {
        for (_, tool, arguments, times) in &mut calls {
            for _ in 0..CALLS_PER_ROUND {
                times.push(server.call(tool, arguments)?);
            }
        }
    }
    println!("| Call | Median | Ratio |\n|---|---|---|");
    let medians = calls.map(|(name, _, _, times)| (name, median(times)));
    for (name, time) in medians {
        println!("| {name} | {time:.2} ms | {:.1} |", time / medians[0].1);
    }
    Ok(())
}
