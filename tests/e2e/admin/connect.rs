mod updates;

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};

use bulkhead_tests::{Client, Lifecycle, Run, Sandbox, assert_says, binary};
use serde_json::{Value, json};

macro_rules! in_applications {
    ($file:literal) => {
        match () {
            () if cfg!(windows) => concat!("AppData/Roaming/", $file),
            () if cfg!(target_os = "macos") => concat!("Library/Application Support/", $file),
            () => concat!(".config/", $file),
        }
    };
}

const FILES: [(&str, &str, &str); 6] = [
    ("claude-code", ".claude.json", "mcpServers"),
    ("claude-desktop", in_applications!("Claude/claude_desktop_config.json"), "mcpServers"),
    ("codex", ".codex/config.toml", "mcp_servers"),
    ("cursor", ".cursor/mcp.json", "mcpServers"),
    ("vscode", in_applications!("Code/User/mcp.json"), "servers"),
    ("gemini", ".gemini/settings.json", "mcpServers"),
];

fn parse(client: &str, text: &str) -> Value {
    if client == "codex" { toml::from_str(text).unwrap() } else { serde_json::from_str(text).unwrap() }
}

#[test]
fn each_clients_entry_starts_a_working_server_from_anywhere() {
    let sandbox = Sandbox::new();
    sandbox.write("my config.toml", "[plugins.changex]\ntools.allow = \"open_tracked\"");
    for (client, file, key) in FILES {
        let connect = |flags: &[&str]| {
            Run::of(
                sandbox
                    .command(["connect", client, "--config", "my config.toml"].iter().chain(flags))
                    .env("BULKHEAD_HOME", ".bulkhead"),
            )
            .ok()
        };
        let printed = parse(client, &connect(&[]));
        assert!(!sandbox.path(file).exists());
        connect(&["--write"]);
        assert_eq!(parse(client, &fs::read_to_string(sandbox.path(file)).unwrap()), printed);

        let entry = &printed[key]["bulkhead"];
        assert_eq!(entry["type"] == "stdio", ["claude-code", "vscode"].contains(&client));
        let home = std::path::absolute(sandbox.home()).unwrap();
        assert_eq!((&entry["command"], &entry["env"]), (&json!(binary()), &json!({"BULKHEAD_HOME": home})));
        let mut command = sandbox.program(entry["command"].as_str().unwrap());
        command.env("CHANGEX_MCP_TRANSPORT", "http").env("CHANGEX_MCP_PORT", "0");
        command.current_dir("/").args(entry["args"].as_array().unwrap().iter().filter_map(Value::as_str));
        assert_eq!(Client::start(command, Lifecycle::Initialize).tool_names(), ["open_tracked"]);
    }
}

#[test]
#[cfg(unix)]
fn writing_keeps_all_else_in_a_json_file() {
    let sandbox = Sandbox::new();
    let before = "\u{feff}{\r\n  // Mine.\r\n  \"servers\": {\r\n    \"other\": { \"command\": \"é\" }, /* keep */\r\n    \"bulkhead\": { \"command\": \"/old/bulkhead\", \"args\": [\"serve\"], \"timeout\": 5, \"env\": { \"A\": \"b\" } },\r\n  },\r\n  \"big\": 12345678901234567890123\r\n}\r\n";
    let real = sandbox.write("dotfiles/mcp.json", before);
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, sandbox.folder(".vscode").join("mcp.json")).unwrap();
    let connect = || {
        sandbox.run(["connect", "vscode", "--project", "--write", "--plugin", "changex", "--env", "MY_TOKEN"]).ok();
        fs::read_to_string(&real).unwrap()
    };
    let after = connect();
    assert!(after.starts_with("\u{feff}{\r\n  // Mine.\r\n") && !after.replace("\r\n", "").contains('\n'), "{after:?}");
    for kept in [
        "\"other\": { \"command\": \"é\" }, /* keep */",
        "\"timeout\": 5",
        "\"A\": \"b\"",
        "12345678901234567890123",
        "\"${env:MY_TOKEN}\"",
        "\"--plugin\"",
    ] {
        assert_says(&after, kept);
    }
    assert!(!after.contains("/old/"));
    assert_eq!((connect(), fs::metadata(&real).unwrap().permissions().mode() & 0o777), (after, 0o640));
}

#[test]
fn writing_keeps_all_else_in_codexs_file() {
    let sandbox = Sandbox::new();
    let before = "# Mine.\nmodel = \"m\"\n\n[mcp_servers.other]\ncommand = \"x\" # keep\n";
    let file = sandbox.write("elsewhere/config.toml", before);
    for _ in 0..2 {
        Run::of(
            sandbox
                .command(["connect", "codex", "--write", "--env", "MY_TOKEN"])
                .env("CODEX_HOME", sandbox.path("elsewhere")),
        )
        .ok();
    }
    let after = fs::read_to_string(file).unwrap();
    assert!(after.starts_with(before), "{after}");
    assert_eq!(parse("codex", &after)["mcp_servers"]["bulkhead"]["env_vars"], json!(["MY_TOKEN"]));
}

#[test]
fn a_file_that_cannot_be_merged_is_left_alone() {
    let sandbox = Sandbox::new();
    for (client, file, text, words) in [
        ("cursor", ".cursor/mcp.json", "{\"mcpServers\": {", "not valid JSON"),
        ("cursor", ".cursor/mcp.json", "{\"mcpServers\": []}", "`mcpServers` is not an object"),
        ("cursor", ".cursor/mcp.json", r#"{"mcpServers": {}, "mcpServers": {}}"#, "`mcpServers` twice"),
        ("cursor", ".cursor/mcp.json", "[]", "not a JSON object"),
        ("codex", ".codex/config.toml", "key = hunter2", "not valid TOML"),
    ] {
        let file = sandbox.write(file, text);
        assert!(!sandbox.run(["connect", client, "--write"]).fails_with(words).contains("hunter2"));
        assert_eq!(fs::read_to_string(file).unwrap(), text);
    }
    sandbox.run(["connect", "claude-desktop", "--env", "MY_TOKEN"]).fails_with("a file or a command");
    sandbox.run(["connect", "cursor", "--env", "A=b"]).fails_with("without a value");
    sandbox.run(["connect", "cursor", "--plugin", "changes"]).fails_with("`changex`");
}
