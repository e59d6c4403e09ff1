//! From nothing to a plugin that answers, in each language, with that language's real toolchain.

mod packing;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use bulkhead_tests::{Run, Sandbox, assert_says, binary, program};
use serde_json::json;

/// An author, with this machine's toolchains and package caches and a Bulkhead home of their own.
struct Author(Sandbox);

impl Author {
    fn command(&self, program: impl Into<PathBuf>, line: &str) -> Command {
        let mut command = Command::new(program.into());
        command.args(line.split(' ')).current_dir(self.0.path("")).env("BULKHEAD_HOME", self.0.home());
        // Kept between runs, so that only the first builds the SDK's dependencies.
        command.env("CARGO_TARGET_DIR", binary().with_file_name("authors"));
        command
    }

    fn bulkhead(&self, line: &str) -> Run {
        Run::of(&mut self.command(binary(), line))
    }

    /// `crash` replaces a line of the plugin's source with one that logs `about to crash` and crashes with `boom`.
    fn writes_a_plugin(language: &str, [tester, test]: [&str; 2], (source, line, crash): (&str, &str, &str)) {
        let tester = program(tester);
        let author = Self(Sandbox::new());
        let folder = author.0.path("hello");
        author.bulkhead(&format!("plugin new hello --lang {language}")).ok();
        let code = fs::read_to_string(folder.join(source)).unwrap();
        assert_says(&code, line);
        fs::write(folder.join(source), code.replace(line, crash)).unwrap();
        author.bulkhead("key generate --no-passphrase").ok();
        author.bulkhead("plugin pack hello").ok();
        author.bulkhead("plugin install hello/hello.wasm").ok();
        assert_eq!(author.bulkhead(r#"call hello_greet {"name":"Zoë"}"#).json(), json!({"greeting": "Hello, Zoë!"}));

        author.0.write("notes/one.txt", "three short words");
        author.0.write("private.txt", "not granted");
        author.bulkhead("grant hello dirs.notes=notes").ok();
        let client = author.0.serve(&["--plugin", "hello"]);
        assert_eq!(client.call("hello_count_words", json!({"path": "one.txt"})).ok(), json!({"words": 3}));
        client.call("hello_count_words", json!({"path": "../private.txt"})).refused("not_granted");
        assert_says(&client.call("hello_fetch", json!({"path": "/"})).refused("not_granted"), "endpoints.site");
        assert_says(&client.call("hello_greet", json!({"name": " "})).refused("invalid_argument"), "the name is empty");

        client.call("hello_greet", json!({"name": "crash"})).refused(if language == "js" {
            "failed"
        } else {
            "plugin_crashed"
        });
        assert_says(&client.stderr(), "hello: about to crash");
        assert_says(&client.stderr(), "boom");
        Run::of(author.command(tester, test).current_dir(folder)).ok();
    }
}

#[test]
fn rust() {
    let line = "    match name.trim() {";
    let crash = "    match name.trim() {\n\"crash\" => { bulkhead_sdk::call::log(bulkhead_sdk::call::Level::Info, \"about to crash\"); panic!(\"boom\") }";
    Author::writes_a_plugin("rust", ["cargo", "test --lib"], ("src/lib.rs", line, crash));
}

#[test]
#[ignore = "slow group languages: needs Python and PyPI"]
fn python() {
    let line = "    if not name.strip():";
    let crash = "    if name == 'crash':\n        print('about to crash')\n        raise RuntimeError('boom')\n    if not name.strip():";
    Author::writes_a_plugin("python", ["python3", "-m unittest"], ("logic.py", line, crash));
}

#[test]
#[ignore = "slow group languages: needs Node and npm"]
fn javascript() {
    let line = "  if (!name.trim())";
    let crash =
        "  if (name === 'crash') { console.log('about to crash'); throw new Error('boom'); }\n  if (!name.trim())";
    Author::writes_a_plugin("js", ["npm", "test"], ("logic.js", line, crash));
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
