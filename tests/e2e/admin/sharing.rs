//! A config that is handed round.

use std::fs;
use std::sync::{Arc, Mutex};

use bulkhead_signing::SecretKey;
use bulkhead_tests::web::{Authority, Response, Server};
use bulkhead_tests::{PUBLISHER, Run, Sandbox, TestPlugin};
use serde_json::json;

use super::{assert_says, trusting_user, version};

#[test]
fn a_colleague_gets_the_same_plugin_on_their_own_folder() {
    let (authority, offered) = (Authority::new(), Arc::new(Mutex::new(TestPlugin::probe().signed_by(&PUBLISHER))));
    let served = offered.clone();
    let server =
        Server::start_tls(authority.server(), move |_| Response::new(200).body(served.lock().unwrap().clone()));
    let (author, colleague, url) = (trusting_user(), Sandbox::new(), format!("{}/probe.wasm", server.origin()));
    for (sandbox, text) in [(&author, "the author's"), (&colleague, "the colleague's")] {
        sandbox.write("ca.pem", authority.pem());
        sandbox.write("work/a.txt", text);
        sandbox.write("token", "secret");
    }
    let publish = || author.run(["plugin", "install", &url, "--ca-file", "ca.pem", "--save"]).ok();
    let sync = || colleague.run(["plugin", "sync", "--ca-file", "ca.pem"]);
    let read = || colleague.run(["call", "file", r#"{"op": "read", "path": "a.txt"}"#]);
    author.run(["plugin", "install", &format!("{url}?token=1"), "--save"]).fails_with("no login or query");
    publish();
    let grants = [
        "dirs.work=~/work",
        "endpoints.api=https://api.example",
        "endpoints.api.bearer.file=~/token",
        "programs.child=~/bin/child",
    ];
    author.run(["grant", "probe"].into_iter().chain(grants)).ok();
    author.run(["revoke", "probe", "endpoints.api.bearer"]).ok();
    assert!(!author.config().contains("bulkhead-"), "{}", author.config());

    colleague.configure(&author.config());
    read().fails_with("probe is not installed yet. Run: bulkhead plugin sync");
    assert_says(&sync().ok(), "Installed probe 1.0.0");
    assert_says(&read().ok(), "the colleague's");
    assert_eq!(colleague.config(), author.config());
    server.take_requests();
    assert_says(&sync().ok(), "installed already");
    assert!(server.requests().is_empty());

    let wider = |description: &str| {
        let plugin =
            version("1.1.0", |manifest| manifest.dirs.get_mut("work").unwrap().code_places = vec![".git".into()]);
        *offered.lock().unwrap() =
            plugin.with(|manifest| manifest.description = description.into()).signed_by(&PUBLISHER);
    };
    wider("As the author saw it");
    publish();
    colleague.configure(&author.config());
    assert_says(&colleague.run(["doctor"]).stdout, "the config names another package, of version 1.1.0");
    wider("Swapped since");
    sync().fails_with("nothing was installed: the config names probe 1.1.0 with the digest");
    read().ok();
    wider("As the author saw it");
    assert_says(&sync().ok(), "On hold");
    read().fails_with("is on hold");
}

#[test]
fn sync_trusts_nobody_new_and_goes_on_after_a_failure() {
    let sandbox = Sandbox::new();
    let table = |plugin: TestPlugin, key: &SecretKey| {
        let name = &plugin.manifest.name;
        sandbox.write(&format!(".bulkhead/shared/{name}.wasm"), plugin.signed_by(key));
        let shown = sandbox.run(["plugin", "verify", &format!(".bulkhead/shared/{name}.wasm")]).stdout;
        let digest = shown.split_once("Digest:").unwrap().1.split_whitespace().next().unwrap();
        format!(
            "[plugins.{name}]\nsource = {{ url = 'shared/{name}.wasm', version = '{}', digest = '{digest}' }}\n",
            plugin.manifest.version
        )
    };
    sandbox.configure_trusting(
        &(table(TestPlugin::probe(), &SecretKey::generate()) + &table(TestPlugin::echo(), &PUBLISHER)),
    );
    assert_says(&sandbox.run(["plugin", "sync"]).fails_with("bulkhead trust add NAME"), "Installed echo");
    assert!(!sandbox.home().join("plugins/probe.wasm").exists());
}

#[test]
fn a_projects_entry_holds_no_path_of_this_machine() {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    let project = sandbox.folder("project");
    for file in [sandbox.path("project/team/bulkhead.toml"), sandbox.path("own.toml"), elsewhere.path("far.toml")] {
        fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, "version = 1")).unwrap();
    }
    let connect = |client: &str, config: &str| {
        let mut command = sandbox.command(["connect", client, "--project", "--write", "--replace", "--config", config]);
        Run::of(command.current_dir(&project).env("BULKHEAD_HOME", sandbox.home()))
    };
    for (client, file, config) in [
        ("claude-code", ".mcp.json", "./team/bulkhead.toml"),
        ("codex", ".codex/config.toml", "./team/bulkhead.toml"),
        ("gemini", ".gemini/settings.json", "./team/bulkhead.toml"),
        ("cursor", ".cursor/mcp.json", "${workspaceFolder}/team/bulkhead.toml"),
        ("vscode", ".vscode/mcp.json", "${workspaceFolder}/team/bulkhead.toml"),
    ] {
        connect(client, "team/bulkhead.toml").ok();
        let written = fs::read_to_string(project.join(file)).unwrap();
        assert!(written.contains(&json!(config).to_string()) && written.contains("BULKHEAD_HOME"), "{written}");
        assert!(!written.contains("bulkhead-") && !written.contains("debug"), "{written}");
    }
    connect("claude-code", "../own.toml").ok();
    assert_says(&fs::read_to_string(project.join(".mcp.json")).unwrap(), "\"~/own.toml\"");
    connect("claude-code", elsewhere.path("far.toml").to_str().unwrap()).fails_with("put the config in the project");
}
