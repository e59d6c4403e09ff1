//! From nothing to a plugin that answers, in each language, with that language's real toolchain.

mod dev;
mod packing;
mod python;
mod sampler;
mod typescript;

use std::fs;

use bulkhead_tests::web::Server;
use bulkhead_tests::{Author, Run, Sandbox, assert_says, in_project, program, tracker};
use serde_json::json;

/// The plugin is called `tracker`, and is its template at first.
struct Walk {
    author: Author,
    /// The program that runs the author's tests, and its arguments.
    tester: [&'static str; 2],
}

impl Walk {
    fn new(language: &str, tester: [&'static str; 2]) -> Self {
        Self { author: Author::new("tracker", language), tester }
    }

    /// `crash` replaces a line of the source with one that logs `about to crash` and crashes with `boom`.
    fn through_the_template(&self, (source, line, crash): (&str, &str, &str), code_of_crash: &str) {
        let Author { sandbox, .. } = &self.author;
        self.author.edit(source, line, crash);
        self.author.pack_and_install();
        let greeting = sandbox.run(["call", "tracker_greet", r#"{"name":"Zoë"}"#]).json();
        assert_eq!(greeting, json!({"greeting": "Hello, Zoë!"}));

        sandbox.write("notes/one.txt", "three short words");
        sandbox.write("private.txt", "not granted");
        sandbox.run(["grant", "tracker", "dirs.notes=notes"]).ok();
        let client = sandbox.serve(&["--plugin", "tracker"]);
        assert_eq!(client.call("tracker_count_words", json!({"path": "one.txt"})).ok(), json!({"words": 3}));
        client.call("tracker_count_words", json!({"path": "../private.txt"})).refused("not_granted");
        assert_says(&client.call("tracker_fetch", json!({"path": "/"})).refused("not_granted"), "endpoints.site");
        assert_says(&client.call("tracker_greet", json!({"name": " "})).refused("invalid_argument"), "name is empty");
        assert_says(&client.call("tracker_greet", json!({"name": "crash"})).refused(code_of_crash), "boom");
        assert_says(&client.stderr(), "tracker: about to crash");
        self.run_tests();
    }

    fn through_the_tracker(&self, example: &str) -> Server {
        let (Author { sandbox, .. }, backend) = (&self.author, tracker::start());
        self.author.take("examples/tracker/plugin.toml");
        self.author.take(&format!("examples/tracker/{example}"));
        self.author.pack_and_install();
        self.run_tests();
        sandbox.write("token", "a long token");
        let origin = format!("endpoints.api={}", backend.origin());
        sandbox.run(["grant", "tracker", &origin, "endpoints.api.bearer.file=token"]).ok();
        sandbox.init_approver();

        let client = sandbox.serve(&["--plugin", "tracker"]);
        let list = &client.tools()[0];
        assert_eq!(list["description"], "Lists issues, newest first.");
        assert_eq!(list["inputSchema"]["properties"]["state"]["enum"], json!(["open", "closed"]));
        assert_says(list["inputSchema"]["properties"]["search"]["description"].as_str().unwrap(), "Words that the");
        assert_eq!(client.call("list_issues", json!({"search": "é&"})).ok()[6], tracker::issue(7, "open"));
        let sent = &backend.take_requests()[0];
        assert_eq!(sent.target, "/v1/issues?state=open&search=%C3%A9%26");
        assert_eq!(sent.header("authorization"), Some("Bearer a long token"));
        client.call("list_issues", json!({"state": "lost"})).refused("invalid_argument");
        assert_says(&client.call("list_issues", json!({"search": "garbage"})).refused("failed"), "is not JSON");
        assert_eq!(client.call("create_issue", json!({"title": "New", "labels": ["bug"]})).ok()["id"], 11);
        assert_eq!(backend.take_requests()[1].json(), json!({"title": "New", "labels": ["bug"]}));

        let close = |id: u64| {
            let refusal = client.call("close_issue", json!({"id": id}));
            let body: serde_json::Value = serde_json::from_str(&refusal.text).unwrap();
            sandbox.approve(body["error"]["reference"].as_str().unwrap());
            client.call("close_issue", json!({"id": id}))
        };
        assert_eq!(close(7).ok(), tracker::issue(7, "closed"));
        assert_says(&close(8).text, "404: no such issue");
        assert_eq!(backend.take_requests().len(), 2);
        assert_says(&client.read_resource("tracker://issues/7").unwrap().to_string(), "Issue 7 in Zürich");
        assert!(client.read_resource("tracker://issues/7%2F..").is_err());
        assert_says(&client.prompt("triage", json!({"id": "7"})).unwrap()[0].to_string(), "tracker://issues/7,");
        backend
    }

    fn run_tests(&self) {
        let [tester, arguments] = self.tester;
        let run = Run::of(&mut self.author.command(program(tester), arguments));
        let printed = run.stderr.clone() + &run.ok();
        let counts =
            ["2", "3"].map(|count| [format!("{count} passed"), format!("Ran {count}"), format!("pass {count}")]);
        assert!(counts.iter().flatten().any(|count| printed.contains(count)), "{printed}");
    }
}

#[test]
fn rust() {
    let walk = Walk::new("rust", ["cargo", "test --lib"]);
    let line = "    match name.trim() {";
    let log = r#"bulkhead_sdk::call::log(bulkhead_sdk::call::Level::Info, "about to crash")"#;
    let crash = format!(r#"{line} "crash" => {{ {log}; panic!("boom") }}"#);
    walk.through_the_template(("src/lib.rs", line, &crash), "plugin_crashed");
    walk.through_the_tracker("rust");
}

#[test]
fn the_guides_tracker_is_the_tested_one_and_no_longer_than_in_fastmcp() {
    let read = |path| fs::read_to_string(in_project(path)).unwrap();
    let [own, peer] = ["examples/tracker/python/plugin.py", "examples/tracker/fastmcp/server.py"].map(read);
    assert!(own.lines().count() <= peer.lines().count() && own.len() <= peer.len());
    for example in [own, read("examples/tracker/plugin.toml")] {
        assert_says(&read("docs/authoring.md"), &example);
    }
}

#[test]
fn new_overwrites_nothing_and_wants_a_good_name() {
    let sandbox = Sandbox::new();
    sandbox.write("taken/work.txt", "mine");
    sandbox.run(["plugin", "new", "taken"]).fails_with("not an empty folder");
    sandbox.run(["plugin", "new", "My-Plugin"]).fails_with("a-z, 0-9 and _");
    sandbox.run(["plugin", "new", "changex"]).fails_with("built-in");
    assert_eq!(fs::read_dir(sandbox.path("taken")).unwrap().count(), 1);
}
