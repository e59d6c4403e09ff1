//! Stands in for the copperhead CLI, with its arguments, reports and bad habits, and for kicad-cli.
//!
//! It really uses git and a model. Two files in the folder that `STEERING` names steer it:
//! `replay.json` replaces its output, and `probe.json` has it report what its confinement allows.

mod agent;
mod kicad;
mod model;
mod project;

use std::collections::BTreeMap;
use std::net::TcpStream;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::project::Project;

#[derive(Deserialize)]
struct Replay {
    /// Only the command line with these words is replayed.
    words: String,
    stdout: String,
    stderr: String,
    code: u8,
}

#[derive(Deserialize)]
struct Probe {
    read: Vec<String>,
    connect: String,
}

fn main() -> ExitCode {
    load_dotenv();
    let arguments: Vec<String> = env::args().skip(1).collect();
    if let Some(replay) = steering::<Replay>("replay").filter(|replay| arguments.join(" ").contains(&replay.words)) {
        if replay.stdout.contains(r#""outcome": "success""#) {
            _ = agent::git(&["commit", "--allow-empty", "--no-verify", "--message", "As recorded"]);
        }
        print!("{}", replay.stdout);
        eprint!("{}", replay.stderr);
        return replay.code.into();
    }
    let code = run(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
    code.inspect_err(|error| eprintln!("{error}")).unwrap_or(1).into()
}

fn run(arguments: &[&str]) -> Result<u8> {
    if let Some(kicad) = variable("COPPERHEAD_KICAD_CLI") {
        let started = Command::new(&kicad).arg("version").output().is_ok();
        ensure!(started, "COPPERHEAD_KICAD_CLI points to {kicad}");
    }
    match arguments {
        ["--json", "doctor"] => Ok(report(doctor(), 1)),
        ["--json", "init"] => init("."),
        ["--json", "init", path] => init(path.trim_start_matches("--path=")),
        ["--json", "check"] => Ok(report(Project::load()?.check(), 1)),
        ["check"] | ["--plain", "check"] => {
            let project = Project::load()?;
            println!("{}", project.erc().replace("ERC: clean", "ERC ✓"));
            project.drift().iter().for_each(|mismatch| println!("drift: {}", mismatch["doc"]));
            println!("legibility: nothing to say");
            Ok((project.check()["ok"] == false).into())
        }
        ["--json", "sync", "--dry-run"] => sync(false),
        ["--json", "sync"] => sync(true),
        ["--json", "do", "--", request] => change(request),
        ["sch" | "pcb", ..] => kicad::run(arguments),
        _ => bail!("unexpected arguments: {arguments:?}"),
    }
}

fn doctor() -> Value {
    let git = if agent::git(&["--version"]).is_ok() { "ok" } else { "fail" };
    json!({"ok": false, "checks": [
        {"name": "git", "status": git, "detail": "any version", "probe": probe()},
        {"name": "provider", "status": "fail", "detail": "no model configured"},
        {"name": "project", "status": "info", "detail": "not looked at"},
    ]})
}

fn init(folder: &str) -> Result<u8> {
    let scaffolded = Project::init(folder)?;
    let refused = scaffolded["refused"] != json!([]);
    report(scaffolded, 0);
    Ok(refused.into())
}

fn sync(resolve: bool) -> Result<u8> {
    let project = Project::load()?;
    let (mut resolvable, violations) = (project.drift(), project.violations());
    if fs::exists("openspec/config.yaml")? {
        resolvable.push(json!({"kind": "openspec", "actual": "Nothing to validate. Try one of:"}));
    }
    report(json!({"resolvable": resolvable, "violations": violations}), 0);
    if !violations.is_empty() {
        return Ok(2);
    }
    let resolves = resolve && !resolvable.is_empty();
    Ok((resolves && agent::run("resolve inconsistencies")?["outcome"] != "success").into())
}

fn change(request: &str) -> Result<u8> {
    let result = agent::run(request)?;
    println!("{result:#}");
    Ok((result["outcome"] == "failure").into())
}

/// Prints a report, and returns `failure` if it is not `ok`.
fn report(mut report: Value, failure: u8) -> u8 {
    if let Some(probe) = probe() {
        report["probe"] = probe;
    }
    println!("{report:#}");
    if report["ok"] == false { failure } else { 0 }
}

fn probe() -> Option<Value> {
    let probe = steering::<Probe>("probe")?;
    Some(json!({
        "wrote": fs::write("written", "").and_then(|()| fs::remove_file("written")).is_ok(),
        "read": probe.read.iter().any(|path| fs::read(path).is_ok()),
        "connected": TcpStream::connect(probe.connect).is_ok(),
        "variables": env::vars().collect::<BTreeMap<_, _>>(),
    }))
}

fn steering<T: serde::de::DeserializeOwned>(name: &str) -> Option<T> {
    serde_json::from_slice(&fs::read(format!("{}/{name}.json", variable("STEERING")?)).ok()?).ok()
}

fn load_dotenv() {
    for (name, value) in fs::read_to_string(".env").unwrap_or_default().lines().filter_map(|line| line.split_once('='))
    {
        if env::var_os(name).is_none() {
            // SAFETY: this program has only one thread.
            unsafe { env::set_var(name, value) };
        }
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
