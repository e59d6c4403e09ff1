use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use bulkhead_manifest::Manifest;
use bulkhead_tests::cluster::Cluster;
use bulkhead_tests::{Run, Sandbox, TestPlugin, benchmark_peer};
use serde_json::json;

use crate::measure::{median, timed};

const PROGRAM: &str = "/usr/bin/true";
const ROUNDS: usize = 300;
const PAUSE: Duration = Duration::from_millis(3);
const CONNECTIONS: usize = 200;
const UPGRADES: usize = 21;

const ONLINE: &str = r#"
format = 1
name = "probe"
version = "1.0.0"
description = ""
ports.service.description = ""
paths.files.description = ""

[programs.child]
description = ""
command = "child"
values.word = { pattern = "[a-z]+" }
values.flag = { pattern = "[a-z]+=.+" }

[programs.child.shapes.any]
arguments = "[<word>]... [--<flag>]... -- [<text>]..."
ports = ["service"]
read = ["${paths.files}"]
"#;

/// What confinement adds to starting a program. The three take turns, so that a change in the
/// machine's load meets all of them.
pub fn start() -> Result<()> {
    let sandbox = TestPlugin::probe().sandbox(&format!("programs.child = {PROGRAM:?}"));
    let client = sandbox.serve(&[]);
    let run = json!({"op": "run", "steps": [{"shape": "any", "arguments": ["--"]}]});
    println!("| A run | Its call | A call that runs nothing | Started directly | Added | In direct starts |");
    println!("|---|---|---|---|---|---|");
    for (kind, is_first) in [("Soon after another", false), ("The first in a while", true)] {
        let mut samples = [(); 3].map(|()| Vec::new());
        for _ in 0..ROUNDS {
            if is_first {
                #[cfg(target_os = "linux")]
                client.kill_children();
            }
            let (output, confined) = timed(|| client.call("program", run.clone()).ok());
            // What the server does after its reply must not slow the other two.
            std::thread::sleep(PAUSE);
            let (_, empty) = timed(|| client.call("echo", json!({"text": ""})).ok());
            let (status, direct) = timed(|| Command::new(PROGRAM).env_clear().status());
            ensure!(status?.success() && output["exit"] == "exited with code 0", "{PROGRAM} failed: {output}");
            samples.iter_mut().zip([confined, empty, direct]).for_each(|(samples, sample)| samples.push(sample));
        }
        let [confined, empty, direct] = samples.map(median);
        let added = confined - empty - direct;
        println!(
            "| {kind} | {confined:.2} ms | {empty:.2} ms | {direct:.2} ms | {added:.2} ms | {:.1} |",
            added / direct
        );
    }
    Ok(())
}

/// What the supervisor adds to a connection on loopback.
pub fn connect() -> Result<()> {
    let (puppet, listener) = (std::env::current_exe()?.with_file_name("puppet"), TcpListener::bind("127.0.0.1:0")?);
    let address = listener.local_addr()?;
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let sandbox = online(&puppet, address.port())?;
    let (client, action) = (sandbox.serve(&[]), format!("time-tcp|{address}|{CONNECTIONS}"));
    let microseconds = |printed: &str| printed.trim().trim_start_matches("ok ").parse::<f64>();
    let mut samples = [(); 2].map(|()| Vec::new());
    for _ in 0..11 {
        let output =
            client.call("program", json!({"op": "run", "steps": [{"shape": "any", "arguments": ["--", action]}]})).ok();
        samples[0].push(microseconds(output["stdout"].as_str().unwrap_or_default())?);
        samples[1].push(microseconds(&Run::of(Command::new(&puppet).arg(&action)).ok())?);
    }
    let [confined, direct] = samples.map(median);
    println!("| Confined | Direct | Ratio |");
    println!("|---|---|---|");
    println!("| {confined:.0} µs | {direct:.0} µs | {:.1} |", confined / direct);
    Ok(())
}

/// A whole call that upgrades a release on a real API server, beside the same command run directly.
pub fn helm() -> Result<()> {
    println!("| Helm | A call that runs it | Run directly | Ratio |");
    println!("|---|---|---|---|");
    for (name, helm) in ["helm3", "helm4"].into_iter().filter_map(|name| Some((name, benchmark_peer(name)?))) {
        let cluster = Cluster::shared();
        let sandbox = online(&helm, cluster.address.port())?;
        let kubeconfig = sandbox.write("files/kubeconfig", cluster.kubeconfig(cluster.admin()).to_string());
        let chart = sandbox.path("files/chart").display().to_string();
        Run::of(sandbox.program(&helm).args(["create", &chart])).ok();
        let kubeconfig = format!("--kubeconfig={}", kubeconfig.display());
        let arguments = ["upgrade", &kubeconfig, "--install=true", "--set=replicaCount=0", "--", name, &chart];
        let (client, run) =
            (sandbox.serve(&[]), json!({"op": "run", "steps": [{"shape": "any", "arguments": arguments}]}));
        let mut samples = [(); 2].map(|()| Vec::new());
        for _ in 0..UPGRADES {
            let (output, confined) = timed(|| client.call("program", run.clone()).ok());
            ensure!(output["exit"] == "exited with code 0", "{name} failed: {output}");
            samples[0].push(confined);
            samples[1].push(timed(|| Run::of(sandbox.program(&helm).args(arguments)).ok()).1);
        }
        let [confined, direct] = samples.map(median);
        println!("| {name} | {confined:.0} ms | {direct:.0} ms | {:.2} |", confined / direct);
    }
    Ok(())
}

/// The probe, with a program that may read `~/files` and connect to a port on loopback.
fn online(program: &Path, port: u16) -> Result<Sandbox> {
    let Manifest { programs, paths, ports, .. } = toml::from_str(ONLINE)?;
    let plugin = TestPlugin::probe()
        .with(|manifest| (manifest.programs, manifest.paths, manifest.ports) = (programs, paths, ports));
    let sandbox =
        plugin.sandbox(&format!("programs.child = {program:?}\nports.service = {port}\npaths.files = '~/files'"));
    sandbox.folder("files");
    Ok(sandbox)
}
