//! What the most demanding calls cost the server.

use anyhow::{Result, ensure};
use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Client, Pending, TestPlugin};
use serde_json::{Value, json};

use crate::measure::{cpu_time, peak_memory};

const AT_ONCE: usize = 64;
const REPLY_BYTES: usize = 8_000_000;

pub fn run() -> Result<()> {
    println!("| Calls | The server's processor time | Peak memory |\n|---|---|---|");
    let branch = json!({"type": "object", "properties": {"inner": {"$ref": "#"}}});
    let branching = json!({"type": "object", "anyOf": vec![branch; 80]});
    let nested = (0..12).fold(json!(1), |inner, _| json!({"inner": inner}));
    refuse("A schema that refers to itself 80 times", branching, nested)?;
    let list_of = |item: Value| json!({"type": "object", "properties": {"list": {"type": "array", "items": item}}});
    refuse("15 MB of tiny values", list_of(json!({})), json!({"list": vec![0; 7_500_000]}))?;
    let huge: Value = serde_json::from_str("1e999999")?;
    let bounded = list_of(json!({"type": "integer", "maximum": 0.5}));
    refuse("100,000 numbers of a million digits", bounded, json!({"list": vec![huge; 100_000]}))?;

    let backend = Server::start(|_| Response::new(200).body(vec![b'x'; REPLY_BYTES]));
    for share in [512, 100] {
        let table = format!("endpoints.api = {:?}\n[server]\nmemory_mb = {share}", backend.origin());
        let sandbox = TestPlugin::probe().sandbox(&table);
        measure(
            &format!("{AT_ONCE} at once, each with a reply of 8 MB, in a share of {share} MiB"),
            &sandbox.serve(&[]),
            |client| {
                let calls: Vec<Pending> =
                    (0..AT_ONCE).map(|_| client.begin("request", json!({"target": "/open/x"}))).collect();
                calls.into_iter().all(|call| call.wait().text.len() > REPLY_BYTES)
            },
        )?;
    }
    Ok(())
}

fn refuse(name: &str, schema: Value, arguments: Value) -> Result<()> {
    let schema = serde_json::from_value(schema)?;
    let sandbox =
        TestPlugin::probe().with_tool("context", |tool| tool.input_schema = schema).sandbox("limits.cpu_seconds = 1");
    measure(name, &sandbox.serve(&[]), |client| {
        !client.begin("context", arguments).try_wait().is_ok_and(|call| !call.is_error)
    })
}

fn measure(name: &str, client: &Client, ends_as_expected: impl FnOnce(&Client) -> bool) -> Result<()> {
    client.call("echo", json!({"text": "so that compiling is left out"})).ok();
    let before = cpu_time(client)?;
    ensure!(ends_as_expected(client), "{name}: the outcome is wrong");
    let milliseconds = cpu_time(client)? - before;
    println!("| {name} | {:.2} s | {:.0} MiB |", milliseconds / 1e3, peak_memory(client)?);
    Ok(())
}
