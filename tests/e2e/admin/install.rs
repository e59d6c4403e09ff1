use bulkhead_signing::SecretKey;
use bulkhead_tests::web::{Authority, Response, Server};
use bulkhead_tests::{PUBLISHER, Run, Sandbox, TestPlugin, assert_says};
use serde_json::json;

use super::{install, trusting_user};

#[test]
fn installing_says_what_is_asked_for_and_grants_nothing() {
    let sandbox = Sandbox::with_cold_cache();
    let key = PUBLISHER.public().to_string();
    install(&sandbox, &TestPlugin::probe(), &[]).fails_with(&format!("bulkhead trust add NAME {key}"));
    sandbox.write("acme.pub", PUBLISHER.public().to_pem());
    sandbox.run(["trust", "add", "acme", "acme.pub"]).ok();

    sandbox.write("probe.wasm", TestPlugin::probe().signed_by(&PUBLISHER));
    let shown = Run::on_terminal(
        {
            let mut command = sandbox.command(["plugin", "install", "probe.wasm"]);
            command.env("TERM", "xterm");
            command
        },
        &[],
    )
    .ok();
    for words in [
        &format!("Publisher: acme ({key})"),
        "read and write a folder: Text files (dirs.notes)",
        "write .txt files",
        "POST /items/launch, with approval",
        "PROBE_LABEL as settings.label, which the plugin sees",
        "compiling probe",
        "Nothing was granted",
    ] {
        assert_says(&shown, words);
    }
    assert_eq!(sandbox.cache_entries().len(), 1);

    let client = sandbox.serve(&[]);
    client.call("echo", json!({"text": "hi"})).ok();
    client.call("file", json!({"op": "roots", "slot": "work"})).refused("not_granted");
    assert!(client.tool_names().contains(&"open_tracked".into()) && sandbox.path("Bulkhead").is_dir());
    assert_eq!(
        sandbox.run(["trust", "list", "--json"]).json(),
        json!([{"name": "acme", "key": key, "plugins": ["probe"]}])
    );
}

#[test]
fn a_package_comes_from_an_https_url_and_no_other() {
    let (authority, package) = (Authority::new(), TestPlugin::probe().signed_by(&PUBLISHER));
    let plain = Server::start(|_| Response::new(200));
    let downgrade = plain.origin();
    let server = Server::start_tls(authority.server(), move |request| match request.path() {
        "/latest" => Response::new(302).header("Location", "/probe.wasm"),
        "/plain" => Response::new(302).header("Location", downgrade.clone()),
        "/probe.wasm" => Response::new(200).body(package.clone()),
        "/cut" => Response::new(200).body(&package[..package.len() / 2]),
        "/login" => Response::new(200).body("<html>Sign in</html>"),
        _ => Response::new(404),
    });
    let sandbox = trusting_user();
    sandbox.write("ca.pem", authority.pem());
    let from =
        |path: &str| sandbox.run(["plugin", "install", &format!("{}{path}", server.origin()), "--ca-file", "ca.pem"]);
    sandbox.run(["plugin", "install", &plain.origin()]).fails_with("only HTTPS");
    sandbox.run(["plugin", "install", &server.origin()]).fails_with("invalid peer certificate");
    from("/plain").fails_with("is refused");
    from("/cut").fails_with("truncated");
    from("/login").fails_with("not a WebAssembly component");
    assert!(!from("/absent?token=hunter2").fails_with("404").contains("hunter2"));
    assert!(plain.connections() == 0 && !sandbox.home().join("plugins/probe.wasm").exists());
    from("/latest").ok();
    sandbox.run(["call", "echo", r#"{"text": "hi"}"#]).ok();
}

#[test]
fn verify_checks_a_file_or_a_name_and_installs_nothing() {
    let sandbox = trusting_user();
    let mut package = TestPlugin::probe().signed_by(&PUBLISHER);
    sandbox.write("probe.wasm", &package);
    assert_says(&sandbox.run(["plugin", "verify", "probe.wasm"]).ok(), "GET /open/**");
    assert_says(&sandbox.run(["plugin", "verify", "changex"]).ok(), "Publisher: built-in");
    sandbox.run(["plugin", "verify", "probe"]).fails_with("unknown plugin");

    package[TestPlugin::probe().component.len() / 2] ^= 1;
    sandbox.write("probe.wasm", &package);
    for command in ["verify", "install"] {
        sandbox.run(["plugin", command, "probe.wasm"]).fails_with("altered");
    }
    install(&sandbox, &TestPlugin::probe().named("changex"), &[]).fails_with("built-in plugin");
}

#[test]
fn a_plugin_stops_with_its_publishers_trust() {
    let sandbox = trusting_user();
    install(&sandbox, &TestPlugin::probe(), &[]).ok();
    sandbox
        .run(["trust", "add", "acme", &SecretKey::generate().public().to_string()])
        .fails_with("stands for another key");
    sandbox.run(["trust", "add", "alias", &PUBLISHER.public().to_string()]).ok();
    sandbox.run(["trust", "add", "short", "ed25519:abc"]).fails_with("64 hex digits");
    let client = sandbox.serve(&[]);
    client.call("echo", json!({"text": "hi"})).ok();
    sandbox.run(["trust", "remove", "acmi"]).fails_with("`acme`");
    assert_says(&sandbox.run(["trust", "remove", "acme"]).ok(), "probe has stopped");
    assert_says(&client.call("echo", json!({"text": "hi"})).refused("not_granted"), "not trusted");
}

#[test]
fn removing_takes_the_grants_and_on_request_the_store() {
    let sandbox = trusting_user();
    let stored = || sandbox.run(["call", "store", r#"{"op": "get", "key": "k"}"#]).json();
    install(&sandbox, &TestPlugin::probe(), &[]).ok();
    sandbox.run(["grant", "probe", "dirs.work=~"]).ok();
    sandbox.run(["call", "store", r#"{"op": "set", "key": "k", "value": "v"}"#]).ok();
    assert_says(&sandbox.run(["plugin", "remove", "probe"]).ok(), "Kept");
    assert!(!sandbox.config().contains("probe"));
    assert_eq!(std::fs::read_dir(sandbox.home().join("plugins")).unwrap().count(), 0);

    install(&sandbox, &TestPlugin::probe(), &[]).ok();
    assert_eq!(stored(), "v");
    sandbox.run(["plugin", "remove", "probe", "--purge"]).ok();
    install(&sandbox, &TestPlugin::probe(), &[]).ok();
    assert_eq!(stored(), json!(null));
    sandbox.run(["plugin", "remove", "changex"]).fails_with("revoke changex");
    sandbox.run(["plugin", "remove", "../config"]).fails_with("unknown plugin");
}

#[test]
#[cfg(unix)]
fn purging_ends_the_jobs_and_leaves_nothing_but_the_audit_log() {
    // Its own cache, as purging tidies that too.
    let sandbox = Sandbox::with_cold_cache();
    sandbox.run(["trust", "add", "acme", &PUBLISHER.public().to_string()]).ok();
    install(&sandbox, &TestPlugin::probe(), &[]).ok();
    sandbox.run(["grant", "probe", concat!("programs.child=", env!("CARGO_BIN_EXE_puppet"))]).ok();
    let job = json!({"op": "start", "steps": [{"shape": "any", "arguments": ["--", "log|private", "await|never"]}]});
    sandbox.run(["call", "program", &job.to_string()]).ok();
    sandbox.run(["call", "store", r#"{"op": "set", "key": "k", "value": "private"}"#]).ok();
    sandbox.run(["call", "guarded", r#"{"target": "/private"}"#]).fails_with("policy_denied");

    assert_says(&sandbox.run(["plugin", "remove", "probe"]).ok(), "bulkhead plugin remove probe --purge");
    sandbox.run(["plugin", "remove", "probe", "--purge"]).ok();
    let found =
        Run::of(sandbox.program("find").arg(sandbox.home()).args(["-type", "f", "-not", "-path", "*/audit/*"])).ok();
    for file in found.lines() {
        let contents = String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
        assert!(
            ![file, &contents].iter().any(|text| text.contains("probe") || text.contains("private")),
            "{file} is left"
        );
    }
    sandbox.run(["plugin", "remove", "probe", "--purge"]).fails_with("unknown plugin");
}
