//! Going back a version, and a publisher's change of key.

use bulkhead_manifest::Access;
use bulkhead_signing::SecretKey;
use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{PUBLISHER, Run, Sandbox, TestPlugin};
use serde_json::json;

use super::{assert_says, install, trusting_user, version};

fn with_library(first: &TestPlugin) -> Sandbox {
    let sandbox = trusting_user();
    sandbox.write("books/a.txt", "a book");
    install(&sandbox, first, &[]).ok();
    sandbox.run(["grant", "probe", "dirs.library=~/books"]).ok();
    sandbox
}

fn read(sandbox: &Sandbox, more: &[&str]) -> Run {
    sandbox.run(["call", "file", r#"{"op": "read", "slot": "library", "path": "a.txt"}"#].iter().chain(more))
}

fn install_signed(sandbox: &Sandbox, plugin: &TestPlugin, key: &SecretKey) -> Run {
    sandbox.write("signed.wasm", plugin.signed_by(key));
    sandbox.run(["plugin", "install", "signed.wasm"])
}

fn naming(next: &SecretKey) -> TestPlugin {
    version("1.0.0", |manifest| manifest.next_key = Some(next.public().to_string()))
}

#[test]
fn rollback_brings_the_version_before_back_with_its_grants() {
    let sandbox = with_library(&TestPlugin::probe());
    let rollback = || sandbox.run(["plugin", "rollback", "probe"]);
    rollback().fails_with("no earlier version of probe is kept");
    let wider = version("2.0.0", |manifest| manifest.dirs.get_mut("library").unwrap().access = Access::Write);
    install(&sandbox, &wider, &[]).ok();
    install(&sandbox, &wider, &[]).ok();
    let client = sandbox.serve(&[]);
    let read = || client.call("file", json!({"op": "read", "slot": "library", "path": "a.txt"}));
    read().refused("not_granted");

    assert_says(&rollback().ok(), "Installed probe 1.0.0");
    read().ok();
    assert_says(&rollback().ok(), "Installed probe 2.0.0");
    assert_says(&read().refused("not_granted"), "on hold");

    sandbox.write(".bulkhead/plugins/probe.earlier", "damaged");
    rollback().fails_with("is refused");
    sandbox.run(["plugin", "remove", "probe"]).ok();
    install(&sandbox, &wider, &[]).ok();
    rollback().fails_with("no earlier version");
    sandbox.run(["plugin", "rollback", "changex"]).fails_with("built in");
}

#[test]
fn grants_and_logins_carry_over_to_a_named_key_once_that_is_trusted() {
    let (next, backend) = (SecretKey::generate(), Server::start(|_| Response::new(200)));
    let (sandbox, second) = (with_library(&naming(&next)), version("1.1.0", |_| ()));
    sandbox.run(["grant", "probe", &format!("endpoints.api={}", backend.origin())]).ok();
    sandbox.write("typed", "the-token");
    sandbox.run(["login", "probe", "--token", "--secret-file", "typed", "--no-keychain"]).ok();
    install_signed(&sandbox, &second, &next).fails_with("bulkhead trust add NAME");
    sandbox.run(["trust", "add", "acme-next", &next.public().to_string()]).ok();
    sandbox.write("other.toml", sandbox.config());

    assert!(!install_signed(&sandbox, &second, &next).ok().contains("hold"));
    assert_says(&sandbox.config(), &format!("publisher = \"{}\"", next.public()));
    read(&sandbox, &["--config", "other.toml"]).ok();
    sandbox.run(["call", "request", r#"{"target": "/open/1"}"#]).ok();
    assert_eq!(backend.requests().last().unwrap().header("authorization"), Some("Bearer the-token"));

    install(&sandbox, &version("1.2.0", |_| ()), &[]).fails_with("belongs to another publisher");
    sandbox.run(["plugin", "rollback", "probe"]).ok();
    read(&sandbox, &[]).ok();
    sandbox.run(["plugin", "rollback", "probe"]).ok();
    sandbox.run(["trust", "remove", "acme"]).ok();
    read(&sandbox, &[]).ok();
    sandbox.run(["plugin", "rollback", "probe"]).fails_with("bulkhead trust add NAME");
}

#[test]
fn a_next_key_gets_no_more_than_the_first_and_no_other_key_gets_anything() {
    let (next, stranger) = (SecretKey::generate(), SecretKey::generate());
    let sandbox = with_library(&naming(&next));
    for (name, key) in [("next", &next), ("stranger", &stranger)] {
        sandbox.run(["trust", "add", name, &key.public().to_string()]).ok();
    }
    install_signed(&sandbox, &naming(&stranger), &stranger).fails_with("belongs to another publisher");
    sandbox.run(["trust", "remove", "acme"]).ok();
    let wider = version("2.0.0", |manifest| manifest.dirs.get_mut("library").unwrap().access = Access::Write);
    install_signed(&sandbox, &wider, &next).fails_with("belongs to another publisher");
    sandbox.run(["trust", "add", "acme", &PUBLISHER.public().to_string()]).ok();
    install_signed(&sandbox, &wider, &next).ok();
    read(&sandbox, &[]).fails_with("on hold");
    install_signed(&sandbox, &version("3.0.0", |manifest| manifest.next_key = Some("soon".into())), &next)
        .fails_with("`next_key` must be");
}

#[test]
fn verify_shows_what_a_stranger_asks_for_and_still_fails() {
    let (sandbox, package) = (Sandbox::new(), TestPlugin::probe().signed_by(&PUBLISHER));
    sandbox.write("probe.wasm", &package);
    let shown = sandbox.run(["plugin", "verify", "probe.wasm"]).fails_with("bulkhead trust add NAME");
    assert_says(&shown, "Publisher: not trusted (ed25519:");
    assert_says(&shown, "read and write a folder: Anything (dirs.work)");
    let mut altered = package;
    altered[5000] ^= 1;
    sandbox.write("probe.wasm", altered);
    assert_eq!(sandbox.run(["plugin", "verify", "probe.wasm"]).stdout, "");
}
