//! Servers that make the same request of one backend, side by side.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bulkhead_tests::web::Server;
use bulkhead_tests::wire::Wire;
use serde_json::Value;

use crate::measure::{median, private_memory, timed};

const STARTS: usize = 15;
const WARM_UPS: usize = 50;
const CALLS: usize = 500;
/// So that what one server does after its reply does not slow the next.
const PAUSE: Duration = Duration::from_millis(5);

pub struct Contender {
    pub name: String,
    pub command: Command,
    pub tool: &'static str,
}

/// The contenders take turns, so that a change in load meets them all. Ratios are to the first.
pub fn compare(mut contenders: Vec<Contender>, arguments: &Value, backend: &Server) -> Result<()> {
    let mut samples = vec![[const { Vec::new() }; 5]; contenders.len()];
    let mut servers = Vec::new();
    for _ in 0..STARTS {
        servers.clear();
        for (Contender { command, tool, .. }, [starts, firsts, ..]) in contenders.iter_mut().zip(&mut samples) {
            let (mut server, _, start) = Wire::start(command)?;
            starts.push(start);
            firsts.push(start + server.call(tool, arguments)?);
            servers.push((server, *tool));
        }
    }
    let target = backend.take_requests().pop().context("no call reached the backend")?.target;
    let mut connection = BufReader::new(TcpStream::connect(backend.address())?);
    for round in 0..WARM_UPS + CALLS {
        thread::sleep(PAUSE);
        let (fetched, bare) = timed(|| fetch(&mut connection, &target));
        fetched?;
        for ((server, tool), [_, _, calls, added, _]) in servers.iter_mut().zip(&mut samples) {
            thread::sleep(PAUSE);
            let time = Some(server.call(tool, arguments)?).filter(|_| round >= WARM_UPS);
            calls.extend(time);
            added.extend(time.map(|time| time - bare));
        }
    }
    ensure!(
        backend.take_requests().len() == (WARM_UPS + CALLS) * (servers.len() + 1),
        "not every call reached the backend"
    );
    for ((server, _), [.., memory]) in servers.iter().zip(&mut samples) {
        memory.push(private_memory(server.pid())?);
    }

    let medians: Vec<_> = samples.into_iter().map(|samples| samples.map(median)).collect();
    println!(
        "\n| Server | Start to `tools/list`, ms | Start to first result, ms | A call, ms | Added to the request, ms | Private memory, MiB |"
    );
    println!("|---|---|---|---|---|---|");
    for (Contender { name, .. }, figures) in contenders.iter().zip(&medians) {
        let cells = figures.iter().zip(medians[0]).map(|(own, first)| format!("{own:.2} ({:.1}×)", first / own));
        println!("| {name} | {} |", cells.collect::<Vec<_>>().join(" | "));
    }
    Ok(())
}

/// The request without any server in between.
fn fetch(connection: &mut BufReader<TcpStream>, target: &str) -> Result<()> {
    connection.get_mut().write_all(format!("GET {target} HTTP/1.1\r\nHost: backend\r\n\r\n").as_bytes())?;
    let head: Vec<_> = connection.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).context("no length")?;
    Ok(connection.read_exact(&mut vec![0; length.parse()?])?)
}
