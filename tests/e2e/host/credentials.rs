use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Client, Lifecycle, Run, TestPlugin};
use serde_json::json;

use super::ways::{Way, both_ways};
use super::{TOKEN, agreeable_server, assert_says, probe_on};

both_ways!(
    an_echoed_secret_reaches_no_result_log_or_audit_record,
    a_manifest_reads_a_variable_only_once_that_is_granted,
);

#[test]
fn each_source_can_feed_each_kind_of_credential() {
    let server = agreeable_server();
    let sandbox = TestPlugin::probe().sandbox(&format!(
        r#"[plugins.probe.endpoints.api]
        origin = "{}"
        bearer = {{ env = "MY_TOKEN" }}
        headers.X-Api-Key = {{ file = "~/clés secrètes/key" }}
        cookies.session_id = {{ command = {:?} }}"#,
        server.origin(),
        if cfg!(windows) { &["cmd", "/c", "echo", "from", "a", "command"][..] } else { &["echo", "from a command"] }
    ));
    sandbox.write("clés secrètes/key", "\u{feff}from-a-file\r\n");
    Run::of(sandbox.command(["call", "request", r#"{"target": "/open/x"}"#]).env("MY_TOKEN", " from-env ")).ok();
    let sent = &server.requests()[0];
    assert_eq!(sent.header("authorization"), Some("Bearer from-env"));
    assert_eq!(sent.header("x-api-key"), Some("from-a-file"));
    assert_eq!(sent.header("cookie"), Some("session_id=from a command"));

    let overriding = r#"{"target": "/open/x", "headers": [["x-api-key", "mine"]]}"#;
    Run::of(sandbox.command(["call", "request", overriding]).env("MY_TOKEN", "from-env"))
        .fails_with("only Bulkhead sets");
    sandbox.run(["call", "request", r#"{"target": "/open/x"}"#]).fails_with("MY_TOKEN is required");
    assert_eq!(server.requests().len(), 1);
}

fn an_echoed_secret_reaches_no_result_log_or_audit_record(way: Way) {
    let spellings = [
        TOKEN.to_owned(),
        TOKEN.replace('/', "\\/"),
        TOKEN.replace('&', "\\u0026"),
        TOKEN.replace('&', "&amp;"),
        "s3cret%2FT0ken%2Bwith%3Dodd%26chars".into(),
        "s3cret%2fT0ken%2bwith%3dodd%26chars".into(),
        hex::encode(TOKEN),
        STANDARD.encode(TOKEN),
        STANDARD.encode(format!("Bearer {TOKEN}")),
        STANDARD.encode(format!("token: \"{TOKEN}\"")),
    ];
    let body = spellings.join(" ");
    let server = Server::start(move |request| {
        let echoed = request.header("authorization").unwrap();
        Response::new(500).header("X-Echo", echoed).header("Set-Cookie", "renewed=1").body(body.clone())
    });
    let sandbox = probe_on(&server, "");
    let client = way.of(sandbox.serve(&["--audit-stderr"]));
    let outcome = client.call("request", json!({"target": "/open/x"}));
    let seen = [
        outcome.text.clone(),
        client.stderr(),
        sandbox.run(["audit", "--json"]).ok(),
        sandbox.run(["plugin", "inspect", "probe"]).ok(),
    ]
    .concat();
    assert!(!seen.contains("T0ken") && !seen.contains("renewed"), "{seen}");
    let reply = outcome.ok();
    assert!(reply["headers"].as_array().unwrap().contains(&json!(["x-echo", "Bearer [REDACTED]"])));
    let words: Vec<&str> = reply["body"].as_str().unwrap().split(' ').collect();
    assert!(words.len() == spellings.len() && words.iter().all(|word| word.contains("[REDACTED]")), "{words:?}");
}

#[test]
fn a_short_secret_is_removed_without_mangling_other_words() {
    let server = Server::start(|_| Response::new(200).body("token, token_expires_at, tokens"));
    let sandbox = probe_on(&server, "");
    sandbox.write("token", "token");
    let reply = sandbox.run(["call", "request", r#"{"target": "/open/x"}"#]).json();
    assert_eq!(reply["body"], "[REDACTED], token_expires_at, tokens");
}

#[test]
fn no_plugin_can_read_a_credential_file_even_in_its_folder() {
    let server = agreeable_server();
    let sandbox = probe_on(&server, "dirs.work = \"~\"\n[plugins.other]\nprefix = \"other_\"\ndirs.work = \"~\"");
    sandbox.install(&TestPlugin::probe().named("other"));
    sandbox.write("plain", "text");
    let client = sandbox.serve(&[]);
    for tool in ["file", "other_file"] {
        client.call(tool, json!({"op": "read", "slot": "work", "path": "plain"})).ok();
        let refusal = client.call(tool, json!({"op": "read", "slot": "work", "path": "token"})).refused("forbidden");
        assert_says(&refusal, "holds a credential");
    }
}

fn a_manifest_reads_a_variable_only_once_that_is_granted(way: Way) {
    let server = agreeable_server();
    let sandbox = TestPlugin::probe().sandbox("");
    let mut command = sandbox.command(["serve"]);
    command.env("PROBE_URL", server.origin()).env("PROBE_TOKEN", TOKEN);
    let client = way.of(Client::start(command, Lifecycle::Discover));
    let request = || client.call("request", json!({"target": "/open/x"}));
    request().refused("not_granted");
    sandbox.run(["grant", "probe", "env=PROBE_URL"]).ok();
    request().ok();
    sandbox.run(["grant", "probe", "env=PROBE_TOKEN"]).ok();
    request().ok();
    let authorised: Vec<bool> = server.requests().iter().map(|sent| sent.header("authorization").is_some()).collect();
    assert_eq!(authorised, [false, true]);
}

#[test]
fn a_required_endpoint_stops_serving_but_not_listing() {
    let plugin = TestPlugin::probe().with(|manifest| manifest.endpoints.get_mut("api").unwrap().required = true);
    let sandbox = plugin.sandbox("env = [\"PROBE_URL\", \"PROBE_TOKEN\"]");
    sandbox.run(["tools"]).ok();
    sandbox.run(["serve"]).fails_with("PROBE_URL is required");
    let serve =
        |url: &str, token: &str| Run::of(sandbox.command(["serve"]).env("PROBE_URL", url).env("PROBE_TOKEN", token));
    serve("https://api.example", " ").fails_with("PROBE_TOKEN is required");
    serve("https://api.example/v2", "token").fails_with("PROBE_URL must be an exact HTTPS origin");
    serve("https://api.example", "token").ok();
}

#[test]
#[cfg(unix)]
fn a_credential_is_read_again_when_it_changes_or_is_rejected() {
    let server = Server::start(|request| Response::new(if request.path() == "/open/expired" { 401 } else { 200 }));
    let sandbox = probe_on(&server, "");
    let client = sandbox.serve(&[]);
    let token_sent_to = |target: &str| {
        client.call("request", json!({"target": target})).ok();
        server.take_requests()[0].header("authorization").unwrap().replace("Bearer ", "")
    };
    assert_eq!(token_sent_to("/open/x"), TOKEN);
    sandbox.write("token", "rotated");
    assert_eq!(token_sent_to("/open/x"), "rotated");

    sandbox.run(["grant", "probe", r#"endpoints.api.bearer.command=["cat", "token"]"#]).ok();
    assert_eq!(token_sent_to("/open/x"), "rotated");
    sandbox.write("token", "renewed");
    assert_eq!(token_sent_to("/open/expired"), "rotated");
    assert_eq!(token_sent_to("/open/x"), "renewed");
}

#[test]
#[cfg(unix)]
fn a_faulty_source_is_explained_without_quoting_the_secret() {
    let server = agreeable_server();
    let sandbox = probe_on(&server, "");
    let fails_with = |words: &str| {
        let printed = sandbox.run(["call", "request", r#"{"target": "/open/x"}"#]).fails_with(words);
        assert!(!printed.contains("hunter2"), "{printed}");
    };
    sandbox.write("token", "hunter2\nsecond line");
    fails_with("one line of text");
    sandbox.write("token", "\n");
    fails_with("is empty");
    fs::remove_file(sandbox.path("token")).unwrap();
    fails_with("cannot read the file");
    for (bearer, words) in [
        (r#""hunter2""#, "does not belong in the config"),
        (r#"{ env = "A", file = "b" }"#, "exactly one source"),
        (r#"{ command = ["sh", "-c", "echo hunter2; echo hunter2 >&2; exit 3"] }"#, "exit status: 3"),
        (r#"{ command = "no such program" }"#, "cannot be started"),
    ] {
        sandbox.configure_trusting(&format!(
            "[plugins.probe]\nendpoints.api = {{ origin = \"{}\", bearer = {bearer} }}",
            server.origin()
        ));
        fails_with(words);
    }
    assert_eq!(server.connections(), 0);
}
