use std::process::Command;

use anyhow::{Result, ensure};
use bulkhead_tests::TestPlugin;
use serde_json::json;

use crate::measure::{median, timed};

const PROGRAM: &str = "/usr/bin/true";
const ROUNDS: usize = 300;

/// What confinement adds to starting a program. The three take turns, so that a change in the
/// machine's load meets all of them.
pub fn start() -> Result<()> {
    let sandbox = TestPlugin::probe().sandbox(&format!("programs.child = {PROGRAM:?}"));
    let client = sandbox.serve(&[]);
    let run = json!({"op": "run", "steps": [{"shape": "any", "arguments": ["--"]}]});
    let mut samples = [(); 3].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        let (output, confined) = timed(|| client.call("program", run.clone()).ok());
        let (_, empty) = timed(|| client.call("echo", json!({"text": ""})).ok());
        let (status, direct) = timed(|| Command::new(PROGRAM).env_clear().status());
        ensure!(status?.success() && output["exit"] == "exited with code 0", "{PROGRAM} failed: {output}");
        samples.iter_mut().zip([confined, empty, direct]).for_each(|(samples, sample)| samples.push(sample));
    }
    let [confined, empty, direct] = samples.map(median);
    let added = confined - empty - direct;
    println!("| A call that runs it | A call that runs nothing | Started directly | Added | In direct starts |");
    println!("|---|---|---|---|---|");
    println!("| {confined:.2} ms | {empty:.2} ms | {direct:.2} ms | {added:.2} ms | {:.1} |", added / direct);
    Ok(())
}
