//! How fast Activity opens on a full log.

use std::io::{Read, Write};
use std::net::TcpStream;

use anyhow::{Result, ensure};
use bulkhead_tests::chromium::Chromium;
use bulkhead_tests::page::Ui;
use bulkhead_tests::wire::{Wire, timed};
use bulkhead_tests::{TestPlugin, benchmark_peer};
use serde_json::json;
use url::{Position, Url};

use crate::measure::median;

const RECORDS: usize = 180_000;
const FILES: usize = 150;
const CALLS_PER_CHANGE: usize = 500;
const ROUNDS: usize = 11;

pub fn activity() -> Result<()> {
    let sandbox = TestPlugin::probe().sandbox("dirs.work = \"~/work\"\n[audit]\nmax_mb = 128");
    (0..FILES).for_each(|number| _ = sandbox.write(&format!("work/{number}.txt"), ""));
    let (mut server, ..) = Wire::start(&mut sandbox.command(["serve"]))?;
    for number in 0..RECORDS {
        let op = if number % CALLS_PER_CHANGE == 0 { "write" } else { "read" };
        server
            .call("file", &json!({"op": op, "path": format!("{}.txt", number % FILES), "text": number.to_string()}))?;
    }
    let (verified, verifying) = timed(|| sandbox.run(["audit", "verify", "--json"]).json());
    println!("`audit verify` reads all {} records in {verifying:.0} ms.\n", verified["records"]);

    let (ui, browser) = (Ui::open(&sandbox), benchmark_peer("chromium-prefix").map(|_| Chromium::start()));
    println!("| View | Bulkhead's answer | Of `audit verify` | Loaded in Chromium |\n|---|---|---|---|");
    for (name, query) in [
        ("The latest", ""),
        ("Only changes", "kind=changed"),
        ("One file", "file=149.txt"),
        ("A file that is nowhere", "file=nowhere"),
        ("A day without records", "day=2020-01-01"),
        ("The oldest page", "before=3000"),
    ] {
        let url = Url::parse(&format!("{}activity?{query}", ui.url))?;
        let answer = median((0..ROUNDS).map(|_| fetch(&url)).collect::<Result<Vec<_>>>()?);
        let load = |browser: &Chromium| {
            browser.open("about:blank");
            browser.open(url.as_str());
            browser.evaluate("performance.getEntriesByType('navigation')[0].domComplete").as_f64().unwrap_or(f64::NAN)
        };
        let loaded = browser.as_ref().map(|browser| format!("{:.0} ms", median((0..ROUNDS).map(|_| load(browser)))));
        println!("| {name} | {answer:.0} ms | {:.3} | {} |", answer / verifying, loaded.unwrap_or("not run".into()));
    }
    Ok(())
}

fn fetch(url: &Url) -> Result<f64> {
    let (host, mut reply) = (url.authority(), String::new());
    let (read, time) = timed(|| {
        let mut stream = TcpStream::connect(host)?;
        stream
            .write_all(format!("GET {} HTTP/1.0\r\nhost: {host}\r\n\r\n", &url[Position::BeforePath..]).as_bytes())?;
        stream.read_to_string(&mut reply)
    });
    read?;
    ensure!(reply.starts_with("HTTP/1.0 200"), "{reply}");
    Ok(time)
}
