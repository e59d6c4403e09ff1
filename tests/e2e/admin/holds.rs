use std::fs;

use bulkhead_manifest::Manifest;
use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Sandbox, TestPlugin, assert_says};
use serde_json::json;

use super::{install, trusting_user, version};

fn wider(manifest: &mut Manifest) {
    manifest.endpoints.get_mut("api").unwrap().routes.get_mut("read").unwrap().path = "/**".into();
}

fn user_of(backend: &Server) -> Sandbox {
    let sandbox = trusting_user();
    install(&sandbox, &TestPlugin::probe(), &[]).ok();
    sandbox.write("token", "a long token");
    let origin = format!("endpoints.api={}", backend.origin());
    sandbox
        .run(["grant", "probe", &origin, "endpoints.api.bearer.file=token", "endpoints.api.headers.x-team.file=token"])
        .ok();
    sandbox
}

#[test]
fn a_hold_is_named_shown_and_lifted_with_the_config_as_it_is() {
    let backend = Server::start(|_| Response::new(200));
    let sandbox = user_of(&backend);
    let (config, client) = (sandbox.config(), sandbox.serve(&[]));
    assert_says(&install(&sandbox, &version("2.0.0", wider), &[]).ok(), "run: bulkhead grant probe --held");
    let refusal = client.call("request", json!({"target": "/open/x"})).refused("not_granted");
    assert_says(&refusal, "`endpoints.api` is on hold");
    assert_says(&refusal, "bulkhead grant probe --held");
    assert_says(&sandbox.run(["plugin", "inspect", "probe"]).ok(), "ON HOLD");
    let held = sandbox.run(["plugin", "inspect", "probe", "--json"]).json()["held"].take();
    assert_eq!(held[0]["key"], "endpoints.api");

    sandbox.run(["grant", "probe", "--held", "endpoints.apj"]).fails_with("`endpoints.api`");
    assert_says(&sandbox.run(["grant", "probe", "--held"]).ok(), "+ GET /**");
    assert_eq!(sandbox.config(), config);
    client.call("request", json!({"target": "/anywhere"})).ok();
    let sent = backend.requests().remove(0);
    assert_eq!(
        [sent.header("authorization"), sent.header("x-team")],
        [Some("Bearer a long token"), Some("a long token")]
    );
    assert_says(&sandbox.run(["grant", "probe", "--held"]).ok(), "Nothing of probe is on hold");
}

#[test]
fn granting_a_held_origin_again_keeps_its_credentials() {
    let backend = Server::start(|_| Response::new(200));
    let sandbox = user_of(&backend);
    install(&sandbox, &version("2.0.0", wider), &[]).ok();
    sandbox.run(["grant", "probe", &format!("endpoints.api={}", backend.origin())]).ok();
    sandbox.run(["call", "request", r#"{"target": "/anywhere"}"#]).ok();
    assert_eq!(backend.requests()[0].header("authorization"), Some("Bearer a long token"));
}

#[test]
fn going_back_to_the_granted_version_works_at_once() {
    let backend = Server::start(|_| Response::new(200));
    let sandbox = user_of(&backend);
    let client = sandbox.serve(&[]);
    install(&sandbox, &version("2.0.0", wider), &[]).ok();
    client.call("request", json!({"target": "/open/x"})).refused("not_granted");
    assert!(!install(&sandbox, &TestPlugin::probe(), &["--allow-downgrade"]).ok().contains("hold"));
    client.call("request", json!({"target": "/open/x"})).ok();
}

#[test]
#[cfg(unix)]
fn a_default_that_opens_a_shape_or_a_value_is_held() {
    let program = r#"
        description = "A program"
        command = "true"
        values.extra = { setting = "extra" }
        shapes.risky = { arguments = "", when = { risky = true } }
        shapes.listed = { arguments = "<extra>" }
    "#;
    let with_defaults = |number: &str, risky: bool, extra: &[&str]| {
        version(number, |manifest| {
            manifest.programs.insert("child".into(), toml::from_str(program).unwrap());
            for (name, kind, default) in [("risky", "boolean", json!(risky)), ("extra", "array", json!(extra))] {
                let setting = json!({"description": "A setting", "schema": {"type": kind}, "default": default});
                manifest.settings.insert(name.into(), serde_json::from_value(setting).unwrap());
            }
        })
    };
    let sandbox = trusting_user();
    install(&sandbox, &with_defaults("1.0.0", false, &[]), &[]).ok();
    sandbox.run(["grant", "probe", "programs.child=/usr/bin/true"]).ok();
    let shown = install(&sandbox, &with_defaults("1.0.1", true, &["wipe"]), &[]).ok();
    assert_says(&shown, "+ settings.risky: its default is now true, which opens child.risky");

    let client = sandbox.serve(&[]);
    let steps = [json!({"shape": "risky", "arguments": []}), json!({"shape": "listed", "arguments": ["wipe"]})];
    let run = |step: &serde_json::Value| client.call("program", json!({"op": "run", "steps": [step]}));
    steps.iter().for_each(|step| assert_says(&run(step).refused("not_granted"), "is on hold"));
    sandbox.run(["grant", "probe", "--held"]).ok();
    steps.iter().for_each(|step| assert_eq!(run(step).ok()["exit"], "exited with code 0"));
}

#[test]
#[cfg(unix)]
fn a_copy_from_which_more_may_land_is_held() {
    let landing = |number: &str, data: &str| {
        let program = format!(
            "description = ''\ncommand = 'true'\ncopy = {{ dir = 'work', data = ['{data}'] }}\nshapes.only = {{}}"
        );
        version(number, |manifest| {
            manifest.dirs.get_mut("work").unwrap().single = true;
            manifest.programs.insert("child".into(), toml::from_str(&program).unwrap());
        })
    };
    let sandbox = trusting_user();
    install(&sandbox, &landing("1.0.0", "*.md"), &[]).ok();
    sandbox.run(["grant", "probe", "programs.child=/usr/bin/true"]).ok();
    install(&sandbox, &landing("1.0.1", "*"), &[]).ok();
    let request = json!({"op": "run_in_copy", "steps": [{"shape": "only"}]});
    assert_says(&sandbox.serve(&[]).call("program", request).refused("not_granted"), "is on hold");
}

#[test]
fn an_unreadable_record_holds_everything() {
    let backend = Server::start(|_| Response::new(200));
    let sandbox = user_of(&backend);
    let client = sandbox.serve(&[]);
    let mut files = fs::read_dir(sandbox.home().join("plugins")).unwrap().map(|entry| entry.unwrap().path());
    fs::write(files.find(|file| file.to_string_lossy().contains(".held.")).unwrap(), "").unwrap();
    client.wait_until(|client| !client.tool_names().contains(&"echo".into()));
    assert_says(&sandbox.run(["plugin", "inspect", "probe"]).ok(), "Everything is on hold: cannot use");
    sandbox.run(["grant", "probe", "--held"]).ok();
    client.call("request", json!({"target": "/open/x"})).ok();
}
