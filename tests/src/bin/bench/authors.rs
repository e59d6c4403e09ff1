//! The tracker of `examples`, as its author and its user meet it, beside the same server in FastMCP.

use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use bulkhead_tests::web::Server;
use bulkhead_tests::wire::Wire;
use bulkhead_tests::{Author, Run, benchmark_peer, in_project, tracker};
use serde_json::json;

use crate::measure::{median, private_memory, timed};

const REPEATS: usize = 3;
const STARTS: usize = 15;
const WARM_UPS: usize = 50;
const CALLS: usize = 500;
/// So that what one server does after its reply does not slow the next.
const PAUSE: Duration = Duration::from_millis(5);

struct Language {
    name: &'static str,
    source: &'static str,
    tester: [&'static str; 2],
    /// The usual HTTP library, and the edit that makes the tracker's list use it.
    library: [&'static str; 3],
}

const LANGUAGES: [Language; 2] = [
    Language {
        name: "python",
        source: "plugin.py",
        tester: [".venv/bin/python", "-m unittest"],
        library: ["httpx", "api = Endpoint(\"api\")", "import httpx\napi = httpx.Client(base_url=\"https://api\")"],
    },
    Language {
        name: "typescript",
        source: "plugin.ts",
        tester: ["/usr/bin/env", "npm test"],
        library: [
            "fetch",
            "api.get(\"/v1/issues\", { query })",
            "fetch(`https://api/v1/issues?${new URLSearchParams(query)}`)",
        ],
    },
];

pub fn run() -> Result<()> {
    let (backend, mut contenders, mut authors) = (tracker::start(), Vec::new(), Vec::new());
    if let Some(python) = benchmark_peer("python-with-fastmcp") {
        let mut command = Command::new(python);
        command.arg(in_project("examples/tracker/fastmcp/server.py"));
        command
            .env("TRACKER_URL", backend.origin())
            .env("TOKEN", "a long token")
            .env("FASTMCP_CHECK_FOR_UPDATES", "off");
        contenders.push(("FastMCP".to_owned(), command));
    }
    println!("| Tracker | First pack | Pack after an edit | Its two unit tests |\n|---|---|---|---|");
    for language in &LANGUAGES {
        for uses_library in [false, true] {
            let name = format!("{}, {}", language.name, if uses_library { language.library[0] } else { "Endpoint" });
            let author = write(language, uses_library, &name, &backend);
            contenders.push((name, author.sandbox.command(["serve", "--plugin", "tracker"])));
            authors.push(author);
        }
    }
    compare(contenders, &backend)
}

fn write(language: &Language, uses_library: bool, name: &str, backend: &Server) -> Author {
    let author = Author::with_cold_cache("tracker", language.name);
    author.take("examples/tracker/plugin.toml");
    author.take(&format!("examples/tracker/{}", language.name));
    if uses_library {
        author.write("requirements.txt", "httpx==0.29.0");
        author.edit(language.source, language.library[1], language.library[2]);
    }
    let pack = || timed(|| author.bulkhead("plugin pack").ok()).1 / 1e3;
    let first = pack();
    let repeated = median((0..REPEATS).map(|_| {
        author.edit(language.source, "Files an", "Files an other");
        pack()
    }));
    let [tester, arguments] = language.tester;
    let test = || timed(|| Run::of(&mut author.command(author.folder.join(tester), arguments)).ok()).1 / 1e3;
    println!("| {name} | {first:.1} s | {repeated:.1} s | {:.2} s |", median((0..REPEATS).map(|_| test())));

    author.bulkhead("plugin install tracker.wasm").ok();
    author.sandbox.write("token", "a long token");
    let origin = format!("endpoints.api={}", backend.origin());
    author.sandbox.run(["grant", "tracker", &origin, "endpoints.api.bearer.file=token"]).ok();
    author
}

/// The contenders take turns, so that a change in load meets them all.
fn compare(mut contenders: Vec<(String, Command)>, backend: &Server) -> Result<()> {
    let list = |server: &mut Wire| server.call("list_issues", &json!({"search": "slow"}));
    let mut samples = vec![[const { Vec::new() }; 4]; contenders.len()];
    let mut servers = Vec::new();
    for _ in 0..STARTS {
        servers.clear();
        for ((_, command), [starts, firsts, ..]) in contenders.iter_mut().zip(&mut samples) {
            let (mut server, _, start) = Wire::start(command)?;
            starts.push(start);
            firsts.push(start + list(&mut server)?);
            servers.push(server);
        }
    }
    backend.take_requests();
    for round in 0..WARM_UPS + CALLS {
        for (server, [_, _, calls, _]) in servers.iter_mut().zip(&mut samples) {
            thread::sleep(PAUSE);
            calls.extend(Some(list(server)?).filter(|_| round >= WARM_UPS));
        }
    }
    ensure!(backend.take_requests().len() == (WARM_UPS + CALLS) * servers.len(), "not every call reached the tracker");
    for (server, [.., memory]) in servers.iter().zip(&mut samples) {
        memory.push(private_memory(server.pid())?);
    }

    let medians: Vec<_> = samples.into_iter().map(|samples| samples.map(median)).collect();
    println!("\n| Server | Start to `tools/list`, ms | Start to first result, ms | A call, ms | Private memory, MiB |");
    println!("|---|---|---|---|---|");
    for ((name, _), figures) in contenders.iter().zip(&medians) {
        let cells = figures.iter().zip(medians[0]).map(|(own, first)| format!("{own:.1} ({:.1}×)", first / own));
        println!("| {name} | {} |", cells.collect::<Vec<_>>().join(" | "));
    }
    Ok(())
}
