//! Writing over an entry that is there, and into a file that is not plain.

use std::fs;
use std::io::Write;
#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use bulkhead_tests::{Run, Sandbox, assert_says, binary};
use serde_json::{Value, json};

use super::{FILES, parse};

/// A client's file with one entry.
struct Setup {
    sandbox: Sandbox,
    client: &'static str,
    file: &'static str,
    key: &'static str,
}

impl Setup {
    fn for_each_client(entry: Value) -> [Self; 6] {
        FILES.map(|(client, file, key)| {
            let (sandbox, servers) = (Sandbox::new(), json!({key: {"bulkhead": entry}}));
            sandbox.write(file, if client == "codex" { as_toml(&entry) } else { servers.to_string() });
            Self { sandbox, client, file, key }
        })
    }

    fn command(&self, flags: &[&str]) -> Command {
        self.sandbox.command(["connect", self.client, "--write"].iter().chain(flags))
    }

    fn connect(&self, flags: &[&str]) -> Run {
        Run::of(&mut self.command(flags))
    }

    fn text(&self) -> String {
        fs::read_to_string(self.sandbox.path(self.file)).unwrap()
    }

    fn entry(&self) -> Value {
        parse(self.client, &self.text())[self.key]["bulkhead"].take()
    }
}

fn as_toml(entry: &Value) -> String {
    let lines = entry
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| format!("{key} = {}\n", value.to_string().replace("\":", "\" = ")));
    format!("[mcp_servers.bulkhead]\n{}", lines.collect::<String>())
}

fn narrowed() -> Value {
    let args = ["serve", "--plugin=papio", "--grant", "papio.tools.deny=x", "--config", "/etc/b.toml", "--check"];
    json!({"command": "/old/bulkhead", "args": args, "env": {"BULKHEAD_HOME": "/srv/b", "MINE": "hunter2"}})
}

#[test]
fn an_entry_keeps_its_arguments_and_home() {
    for setup in Setup::for_each_client(narrowed()) {
        let said = setup.connect(&[]).ok();
        assert!(said.starts_with("Updated `bulkhead`") && !said.contains("hunter2"), "{said}");
        assert_says(&said, "It keeps its arguments");
        let (entry, mut args) = (setup.entry(), narrowed()["args"].take());
        args.as_array_mut().unwrap().push(json!("--stdio"));
        assert_eq!((&entry["command"], &entry["args"], &entry["env"]), (&json!(binary()), &args, &narrowed()["env"]));

        let before = setup.text();
        assert!(setup.connect(&["--plugin", "papio"]).ok().starts_with("Nothing changed"));
        assert_eq!(setup.text(), before);
    }
}

#[test]
fn a_different_wish_is_shown_and_refused_until_it_is_confirmed() {
    for setup in Setup::for_each_client(narrowed()) {
        let before = setup.text();
        setup.sandbox.write("other.toml", "");
        setup.connect(&["--plugin", "changex"]).fails_with("--plugin: papio would become changex");
        setup.connect(&["--config", "other.toml"]).fails_with("--config: /etc/b.toml would become");
        Run::of(setup.command(&[]).env("BULKHEAD_HOME", "b")).fails_with("BULKHEAD_HOME: /srv/b would become");
        if !["codex", "claude-desktop"].contains(&setup.client) {
            assert!(!setup.connect(&["--env", "MINE"]).fails_with("add --replace").contains("hunter2"));
        }
        assert_eq!(setup.text(), before);

        assert_says(&setup.connect(&["--plugin", "changex", "--replace"]).ok(), "env.BULKHEAD_HOME is removed");
        assert_eq!(setup.entry()["args"], json!(["serve", "--stdio", "--plugin", "changex"]));
        assert_eq!(setup.entry()["env"], json!({"MINE": "hunter2"}));
    }
    let [listener, ..] = Setup::for_each_client(json!({"command": "bulkhead", "args": ["serve", "--http"]}));
    listener.connect(&[]).fails_with("--http would become --stdio");
}

#[test]
fn another_servers_entry_is_refused_and_passes_nothing_on() {
    let program = json!({"command": "npx", "args": ["serve", "hunter2"], "env": {"KEY": "hunter2"}, "trust": true});
    let remote = json!({"url": "https://mcp.example/hunter2", "headers": {"key": "hunter2"}, "trust": true});
    for setup in [program, remote].into_iter().flat_map(Setup::for_each_client) {
        let before = setup.text();
        assert!(!setup.connect(&[]).fails_with("Choose another --name, or add --replace").contains("hunter2"));
        assert_eq!(setup.text(), before);
        let said = setup.connect(&["--replace"]).ok();
        assert_says(&said, "trust is removed");
        assert!(!(said + &setup.text()).contains("hunter2") && !setup.text().contains("trust"));
    }
}

#[test]
fn an_older_entry_is_brought_up_to_date() {
    let older = json!({
        "type": "http", "command": "bulkhead", "args": ["serve"], "env": {"KEY": "${KEY}"},
        "url": "http://127.0.0.1:9000/mcp", "httpUrl": "x", "bearer_token_env_var": "T", "http_headers": {"a": "b"},
    });
    for setup in Setup::for_each_client(older) {
        assert_says(&setup.connect(&[]).ok(), "url is removed");
        let mut expected = json!({"command": binary(), "args": ["serve", "--stdio"]});
        let (reference, key, value) = match setup.client {
            "claude-code" => ("${KEY:-}", "type", json!("stdio")),
            "codex" => ("${KEY}", "tool_timeout_sec", json!(1200)),
            "gemini" => ("${KEY:-}", "timeout", json!(1_200_000)),
            "vscode" => ("${env:KEY}", "type", json!("stdio")),
            "cursor" => ("${env:KEY}", "command", json!(binary())),
            _ => ("${KEY}", "command", json!(binary())),
        };
        (expected["env"], expected[key]) = (json!({"KEY": reference}), value);
        assert_eq!(setup.entry(), expected);
    }
}

#[test]
fn the_users_own_timeout_stays() {
    let own = json!({"command": "bulkhead", "args": ["serve"], "tool_timeout_sec": 7.5, "timeout": 9});
    for setup in Setup::for_each_client(own) {
        setup.connect(&["--replace"]).ok();
        assert_eq!((&setup.entry()["tool_timeout_sec"], &setup.entry()["timeout"]), (&json!(7.5), &json!(9)));
    }
}

#[test]
fn a_clients_variable_moves_its_file() {
    for (client, variable, file) in [
        ("gemini", "GEMINI_CLI_HOME", "moved/.gemini/settings.json"),
        ("claude-code", "CLAUDE_CONFIG_DIR", "moved/.claude.json"),
    ] {
        let sandbox = Sandbox::new();
        let mut connect = sandbox.command(["connect", client, "--write", "--env", "KEY"]);
        assert!(Run::of(connect.env(variable, sandbox.path("moved"))).ok().starts_with("Added"));
        assert_says(&fs::read_to_string(sandbox.path(file)).unwrap(), r#""KEY": "${KEY:-}""#);
    }
}

#[test]
#[cfg(unix)]
fn a_link_to_a_missing_file_stays_a_link() {
    let sandbox = Sandbox::new();
    for (client, link, file) in
        [("claude-code", ".claude.json", ".claude.json"), ("codex", ".codex", ".codex/config.toml")]
    {
        symlink(format!("{client}/real"), sandbox.path(link)).unwrap();
        sandbox.run(["connect", client, "--write"]).fails_with("whose folder is missing");
        sandbox.folder(client);
        sandbox.run(["connect", client, "--write"]).ok();
        assert!(sandbox.path(link).is_symlink());
        assert_says(&fs::read_to_string(sandbox.path(file)).unwrap(), "--stdio");
    }
    symlink("mcp.json", sandbox.folder(".cursor").join("mcp.json")).unwrap();
    sandbox.run(["connect", "cursor", "--write"]).fails_with("in a circle");
}

#[test]
fn half_an_emoji_stays_as_it_is() {
    let sandbox = Sandbox::new();
    let history = r#""history": ["cut \ud83d", "\uDE00", "\ud83d\ude00", "C:\\udir"]"#;
    let entry = r#"{"command": "bulkhead", "args": ["serve", "--config", "/\ud83d\ude00\\ud"]}"#;
    let file = sandbox.write(".claude.json", format!(r#"{{{history}, "mcpServers": {{"bulkhead": {entry}}}}}"#));
    sandbox.run(["connect", "claude-code", "--write"]).ok();
    let after = fs::read_to_string(file).unwrap();
    assert_says(&after, history);
    let entry = &parse("claude-code", &after.replace(history, r#""history": 0"#))["mcpServers"]["bulkhead"];
    assert_eq!(entry["args"], json!(["serve", "--config", "/😀\\ud", "--stdio"]));
}

#[test]
#[cfg(unix)]
fn what_the_client_writes_meanwhile_is_kept() {
    let sandbox = Sandbox::new();
    let (file, newer) = (sandbox.path(".claude.json"), sandbox.write("newer", r#"{"saved": 2}"#));
    // A named pipe holds the first read open while the file is replaced.
    Run::of(sandbox.program("mkfifo").arg(&file)).ok();
    let mut connect = sandbox.command(["connect", "claude-code", "--write"]).stdout(Stdio::null()).spawn().unwrap();
    let mut older = fs::File::options().write(true).open(&file).unwrap();
    older.write_all(br#"{"saved": 1}"#).unwrap();
    fs::rename(newer, &file).unwrap();
    drop(older);
    assert!(connect.wait().unwrap().success());
    let after = parse("claude-code", &fs::read_to_string(file).unwrap());
    assert_eq!((&after["saved"], &after["mcpServers"]["bulkhead"]["command"]), (&json!(2), &json!(binary())));
}
