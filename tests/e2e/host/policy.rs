//! A team's policy is a ceiling. Most of these tests put it in a folder that stands in for the system's.

#[cfg(target_os = "linux")]
mod system;

use std::fs;

use bulkhead_signing::SecretKey;
use bulkhead_tests::page::{Ui, link_in};
use bulkhead_tests::{PUBLISHER, Run, Sandbox, TestPlugin};
use serde_json::{Value, json};

use super::page::{decide, enrol};
use super::{Desk, agreeable_server, assert_says, probe_on, reference_of, send, step};

const REASON: &str = "policy.toml";

/// `top` has the policy's own keys, and `table` those of the probe.
fn govern(sandbox: &Sandbox, top: &str, table: &str) {
    sandbox.govern(&format!("publishers = \"{}\"\n{top}\n[plugins.probe]\n{table}", PUBLISHER.public()));
}

fn governed(config: &str, table: &str) -> Sandbox {
    let sandbox = TestPlugin::probe().sandbox(config);
    sandbox.write("work/a.txt", "the user's");
    govern(&sandbox, "contact = \"the help desk\"", table);
    sandbox
}

fn call(sandbox: &Sandbox, tool: &str, arguments: Value) -> Run {
    sandbox.run(["call", tool, &arguments.to_string()])
}

fn echo(sandbox: &Sandbox) -> Run {
    call(sandbox, "echo", json!({"text": "hi"}))
}

#[test]
fn no_flag_config_or_home_runs_a_denied_or_gated_tool() {
    let sandbox = governed("dirs.work = '~/work'", "dirs.work = '~/work'\ntools.deny = ['echo']");
    let flags = ["--grant", "probe.tools.deny=[]", "--grant", "probe.approval.waive=*", "--grant", "probe.prefix=x_"];
    let client = sandbox.serve(&flags);
    let refusal = client.call("x_echo", json!({"text": ""})).refused("not_granted");
    assert_says(&refusal, "policy.toml denies the tool echo. To change that, ask the help desk");
    client.call("x_publish", json!({"path": "a.txt"})).refused("policy_denied");
    assert_says(&client.stderr(), "does not allow publish for `approval.waive`");

    sandbox.write("other.toml", sandbox.config());
    sandbox.run(["call", "echo", "--config", "other.toml"]).fails_with("denies the tool echo");
    fs::rename(sandbox.home(), sandbox.path("other home")).unwrap();
    Run::of(sandbox.command(["call", "echo"]).env("BULKHEAD_HOME", sandbox.path("other home")))
        .fails_with("denies the tool echo");
}

#[test]
fn a_grant_that_the_policy_leaves_nothing_of_is_refused() {
    let table = "dirs.work = '~/work'\nlimits.memory_mb = 64\nendpoints.api = 'https://*.example'\n\
        programs.child = { path = '~/tools', read = '~/work' }\ncredentials.file = '~/tokens'";
    let sandbox = governed("", table);
    sandbox.folder("private");
    sandbox
        .run(["grant", "probe", "dirs.work=~/work", "endpoints.api=https://api.example", "programs.child=~/tools/run"])
        .ok();
    let before = sandbox.config();
    for (assignment, words) in [
        ("dirs.work=~/private", "private for `dirs.work`, but only"),
        ("dirs.notes=~/work", "for `dirs.notes`"),
        ("endpoints.api=https://api.example.org", "but only https://*.example"),
        ("endpoints.api.bearer.command=[\"cat\", \"hunter2\"]", "a credential from the command `cat`"),
        ("endpoints.api.bearer.file=~/tokens/../private/token", "a credential from the file"),
        ("endpoints.api.login=true", "a login"),
        ("endpoints.api.proxy=https://proxy.example", "the proxy"),
        ("programs.child=~/private/run", "running"),
        ("programs.child.accept=files", "accepting files"),
        ("programs.child.write=~/work", "writing"),
        ("programs.child.env.LD_PRELOAD=x", "setting LD_PRELOAD"),
        ("env=PROBE_URL", "the variable PROBE_URL"),
        ("approval.waive=publish", "`approval.waive`"),
        ("limits.memory_mb=65", "at most 64"),
    ] {
        let refusal = sandbox.run(["grant", "probe", assignment]).fails_with("nothing was granted, as the policy in");
        assert_says(&refusal, words);
        assert!(!refusal.contains("hunter2") && sandbox.config() == before, "{assignment}");
    }
    sandbox.run(["grant", "probe", "programs.child.read=~/work/inner", "endpoints.api.bearer.file=~/tokens/api"]).ok();
}

#[test]
fn a_wider_folder_is_cut_down_and_a_refusal_names_the_policy() {
    let sandbox = governed("dirs.work = '~'", "dirs.work = ['~/work', { path = '~/work/signed', read_only = true }]");
    sandbox.write("work/signed/deal.txt", "signed");
    sandbox.write("private/pay.txt", "private");
    let desk = Desk { client: sandbox.serve(&[]), sandbox };
    desk.file("write", "~/work/a.txt", "new").ok();
    desk.file("read", "~/work/signed/deal.txt", "").ok();
    for (op, path) in [("write", "~/work/signed/deal.txt"), ("read", "~/private/pay.txt")] {
        let refusal = desk.file(op, path, "").refused("not_granted");
        assert!(refusal.contains(REASON) && !refusal.contains("bulkhead grant"), "{refusal}");
    }
}

#[test]
#[cfg(unix)]
fn no_link_leads_out_of_an_allowed_folder() {
    let sandbox = governed("dirs.work = '~/work'", "dirs.work = '~/work'");
    sandbox.write("private/a.txt", "private");
    let desk = Desk { client: sandbox.serve(&[]), sandbox };
    desk.file("read", "a.txt", "").ok();
    fs::remove_dir_all(desk.sandbox.path("work")).unwrap();
    std::os::unix::fs::symlink("private", desk.sandbox.path("work")).unwrap();
    assert_says(&desk.file("read", "a.txt", "").error().to_string(), REASON);
    call(&desk.sandbox, "file", step("read", "a.txt", "")).fails_with(REASON);
}

#[test]
fn an_endpoint_keeps_the_policys_routes_and_rate_under_any_flag() {
    let backend = agreeable_server();
    let sandbox = probe_on(&backend, "");
    let endpoint = format!("endpoints.api = {{ origin = {:?}, read_only = true, rate = '1/hour' }}", backend.origin());
    govern(&sandbox, "", &format!("{endpoint}\ncredentials.file = '~/token'"));
    let client = sandbox.serve(&[
        "--grant",
        "probe.endpoints.api.read_only=false",
        "--grant",
        "probe.endpoints.api.rate=99/second",
    ]);
    assert_says(&send(&client, "POST", "/items/1").refused("forbidden"), "policy.toml closes the route `write`");
    send(&client, "GET", "/open/1").ok();
    assert_says(&send(&client, "GET", "/open/2").refused("limit_exceeded"), "policy allows 1/hour");

    govern(&sandbox, "", &endpoint);
    assert_says(&send(&client, "GET", "/open/3").refused("not_granted"), "does not allow a credential from the file");
    assert_eq!(backend.requests().len(), 1);
}

#[test]
fn a_limit_that_the_policy_sets_is_not_offered_to_be_raised() {
    let sandbox = governed("limits.arguments_kb = 100", "limits.arguments_kb = 1");
    let refusal = call(&sandbox, "echo", json!({"text": "x".repeat(2000)}))
        .fails_with("limits.arguments_kb = 1), and the policy in");
    assert!(!refusal.contains("bulkhead grant"), "{refusal}");
}

#[test]
fn only_its_plugins_publishers_and_versions_run_or_are_installed() {
    let sandbox = governed("", "versions = '^1'");
    echo(&sandbox).ok();
    sandbox.run(["grant", "changex"]).fails_with("does not allow the plugin changex");
    sandbox.write(
        "two.wasm",
        TestPlugin::probe().with(|manifest| manifest.version = "2.0.0".into()).signed_by(&PUBLISHER),
    );
    let stranger = SecretKey::generate();
    sandbox.write("other.wasm", TestPlugin::probe().signed_by(&stranger));
    sandbox.run(["trust", "add", "stranger", &stranger.public().to_string()]).ok();
    for (file, words) in [
        ("two.wasm", "does not allow probe 2.0.0, but only the versions ^1"),
        ("other.wasm", "does not allow the publisher"),
    ] {
        sandbox.run(["plugin", "install", file, "--allow-new-publisher"]).fails_with(words);
        sandbox.run(["plugin", "verify", file]).fails_with(words);
        sandbox.install_bytes("probe", &fs::read(sandbox.path(file)).unwrap());
        echo(&sandbox).fails_with(words);
        assert_says(&sandbox.run(["plugin", "list"]).ok(), words);
    }
}

#[test]
fn a_policy_that_cannot_be_used_serves_nothing_and_a_revoke_still_works() {
    let sandbox = governed("dirs.work = '~/work'", "");
    let client = sandbox.serve(&[]);
    for (top, table, words) in [
        ("[", "", "policy.toml, line 3"),
        ("", "tools.denny = ['echo']", "the nearest valid one is `deny`"),
        ("", "tools.deny = ['eccho']", "the nearest valid one is `echo`"),
        ("", "allow_unlisted = true\ndirs.wrok = []", "the nearest valid one is `work`"),
        ("", "dirs.work = 'work'", "must be a whole path"),
        ("", "dirs.work = '~/work/*'", "name a folder"),
        ("", "credentials.command = ['pass', 'show']", "starts with a whole path"),
        ("", "endpoints.api = 'api.example'", "must have the form https://"),
        ("http = 'yes'", "", "the nearest valid one is"),
    ] {
        govern(&sandbox, top, table);
        echo(&sandbox).fails_with(words);
        assert_says(&client.call("echo", json!({"text": ""})).refused("not_granted"), words);
    }
    sandbox.run(["grant", "probe"]).fails_with("policy cannot be used");
    sandbox.run(["doctor"]).fails_with("policy cannot be used");
    sandbox.run(["revoke", "probe", "dirs.work"]).ok();
    for (text, words) in [
        (&b""[..], "must start with `version = 1`"),
        (b"version = 2\nnew = 1", "upgrade it"),
        (b"\xff\xfev\0", "UTF-8"),
    ] {
        sandbox.write("tried.toml", text);
        sandbox.run(["policy", "check", "tried.toml"]).fails_with(words);
    }
    govern(&sandbox, "", "");
    client.wait_until(|client| !client.call("echo", json!({"text": ""})).is_error);
}

#[test]
fn a_running_server_narrows_at_once_and_widens_only_when_the_policy_has_settled() {
    let sandbox = governed("", "");
    let (client, file) = (sandbox.serve(&[]), sandbox.path("system/policy.toml"));
    let is_denied = || client.call("echo", json!({"text": ""})).is_error;
    assert!(!is_denied());
    govern(&sandbox, "", "tools.deny = ['echo']");
    assert!(is_denied());
    let start = std::time::Instant::now();
    fs::remove_file(file).unwrap();
    client.wait_until(|_| !is_denied());
    assert!(start.elapsed().as_secs() >= 2);
}

#[test]
fn only_its_approvers_approve_in_the_terminal_or_on_the_page() {
    let desk = Desk::new("");
    let publish = || desk.client.call("publish", json!({"path": "a.txt"}));
    let passkey = enrol(&desk.sandbox);
    desk.sandbox.init_approver();
    desk.sandbox.approve(&reference_of(publish()));
    let listed = desk.sandbox.run(["approver", "list", "--json"]).json();
    let only = |key: &Value| govern(&desk.sandbox, &format!("approvers = [{key}]"), "allow_unlisted = true");

    only(&listed[1]["key"]);
    assert_says(&desk.sandbox.run(["policy", "check"]).ok(), "does not let owner approve");
    let refusal = publish();
    let approving = desk.sandbox.command(["approve", &reference_of(refusal.clone())]);
    Run::on_terminal(approving, &[(Sandbox::APPROVAL_PROMPT, "approve")]).fails_with("does not let ed25519:");
    decide(&link_in(&refusal.error().to_string()), "approve", &passkey);
    only(&listed[0]["key"]);
    assert_says(&publish().refused("approval_invalid"), "does not let passkey:");
}

#[test]
fn http_is_served_only_as_far_as_it_says() {
    let sandbox = governed("", "");
    let serve = |more: &[&str]| {
        Run::of(
            sandbox.command(["serve", "--http", "--port", "0"].iter().chain(more)).env("BULKHEAD_HTTP_TOKEN", "token"),
        )
    };
    serve(&[]).fails_with("does not allow serving HTTP");
    Run::of(
        sandbox
            .command(["serve"])
            .env("CHANGEX_MCP_TRANSPORT", "sse")
            .env("BULKHEAD_HTTP_TOKEN", "token")
            .arg("--port=0"),
    )
    .fails_with("does not allow serving HTTP");
    govern(&sandbox, "http = 'loopback'", "");
    for more in [
        &["--host", "0.0.0.0", "--public"][..],
        &["--allow-host", "mcp.example"],
        &["--allow-origin", "https://app.example"],
    ] {
        serve(more).fails_with("allows HTTP only for this machine");
    }
}

#[test]
fn check_shows_what_a_policy_would_take_and_changes_nothing() {
    let sandbox = TestPlugin::probe().sandbox("dirs.work = '~/work'\napproval.waive = ['publish']\n[plugins.changex]");
    let policy = format!(
        "\u{feff}version = 1\r\npublishers = \"{}\"\r\n[limits]\r\nwall_seconds = 5\r\n\
         [plugins.probe]\r\ntools.deny = 'echo'\r\n[plugins.chnagex]\r\n",
        PUBLISHER.public()
    );
    sandbox.write("team.toml", policy);
    let report = sandbox.run(["policy", "check", "team.toml", "--json"]).json();
    let effects = [
        "does not allow the plugin changex",
        "for `dirs.work`",
        "denies the tool echo",
        "`approval.waive`",
        "at most 5",
    ];
    assert_eq!(report["losses"].as_array().unwrap().len(), effects.len(), "{report}");
    effects.iter().for_each(|effect| assert_says(&report["losses"].to_string(), effect));
    assert_eq!((&report["http"], &report["unknown_plugins"]), (&json!("never"), &json!(["chnagex"])));
    echo(&sandbox).ok();
    sandbox.run(["policy", "check"]).fails_with("this machine has no policy");
}

#[test]
fn inspect_doctor_and_the_page_say_what_it_takes() {
    let sandbox = governed("dirs.work = '~/work'", "");
    let ui = Ui::open(&sandbox);
    let page = super::wire::Request::new("GET", &format!("{}plugins", ui.url));
    for shown in
        [sandbox.run(["plugin", "inspect", "probe", "--json"]).ok(), sandbox.run(["doctor"]).stdout, page.send().ok()]
    {
        assert_says(&shown, "work for `dirs.work`. To change that, ask the help desk");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_manuals_policies_fit_the_built_in_plugins() {
    let sandbox = Sandbox::new();
    sandbox
        .configure("[plugins.changex]\n[plugins.muppy]\n[plugins.papio]\n[plugins.parampilot]\n[plugins.copperhead]");
    let examples = include_str!("../../../docs/teams.md").split("```toml\n").skip(1).take(2);
    sandbox.write("team.toml", String::from_iter(examples.map(|rest| rest.split("```").next().unwrap())));
    let shown = sandbox.run(["policy", "check", "team.toml"]).ok();
    assert!(shown.contains("denies the tool accept") && !shown.contains("stops it"), "{shown}");
}
