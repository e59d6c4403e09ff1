//! The tracker of `examples`, as its author and its user meet it, beside the same server in FastMCP.

use std::process::Command;

use anyhow::Result;
use bulkhead_tests::web::Server;
use bulkhead_tests::{Author, Run, benchmark_peer, in_project, tracker};
use serde_json::json;

use crate::measure::{median, timed};
use crate::peers::{self, Contender};

const REPEATS: usize = 3;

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
    let contenders = contenders.into_iter().map(|(name, command)| Contender { name, command, tool: "list_issues" });
    peers::compare(contenders.collect(), &json!({"search": "slow"}), &backend)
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
