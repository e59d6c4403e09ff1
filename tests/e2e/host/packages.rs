use std::fs;

use bulkhead_signing::{SecretKey, package};
use bulkhead_tests::{PUBLISHER, Sandbox, TestPlugin};
use serde_json::json;

use super::{assert_says, assert_still_answers};

#[track_caller]
fn assert_refused(package: &[u8], reason: &str) {
    let sandbox = Sandbox::with_cold_cache();
    sandbox.install_bytes("probe", package);
    sandbox.configure_trusting("[plugins.probe]");
    sandbox.run(["call", "echo", r#"{"text": "x"}"#]).fails_with(reason);
    sandbox.run(["plugin", "inspect", "probe"]).fails_with(reason);
    let listed = sandbox.run(["plugin", "list", "--json"]).json();
    let row = listed.as_array().unwrap().iter().find(|row| row["name"] == "probe").unwrap();
    assert_eq!(row["status"], "refused");
    assert!(sandbox.cache_entries().is_empty());
}

fn signed() -> Vec<u8> {
    TestPlugin::probe().signed_by(&PUBLISHER)
}

fn position(package: &[u8], needle: &[u8]) -> usize {
    package.windows(needle.len()).rposition(|window| window == needle).unwrap()
}

#[test]
fn unsigned_packages_are_refused() {
    assert_refused(TestPlugin::probe().component, "it is unsigned");
    assert_refused(b"PK\x03\x04 something else", "not a WebAssembly component");
}

#[test]
fn altered_packages_are_refused() {
    for (needle, part) in [(&b"the probe gave up"[..], "code"), (b"Only for tests", "manifest")] {
        let mut package = signed();
        let at = position(&package, needle);
        package[at] ^= 0x20;
        assert_refused(&package, &format!("its {part} was altered"));
    }
    let mut package = signed();
    *package.last_mut().unwrap() ^= 1;
    assert_refused(&package, "its signature was altered");
    assert_refused(&[signed(), b"\0\x02\x01x".to_vec()].concat(), "was altered");
}

#[test]
fn truncated_packages_are_refused() {
    let package = signed();
    for length in [0, 5, package.len() / 2, package.len() - 1] {
        assert_refused(&package[..length], "it is truncated");
    }
}

#[test]
fn untrusted_publishers_are_refused_by_key() {
    let stranger = SecretKey::generate();
    assert_refused(
        &TestPlugin::probe().signed_by(&stranger),
        &format!("signed by {}, a key that is not trusted", stranger.public()),
    );
}

#[test]
fn a_pinned_plugin_refuses_another_trusted_publisher() {
    let sandbox = TestPlugin::probe().sandbox(&format!("publisher = \"{}\"", SecretKey::generate().public()));
    sandbox.run(["tools"]).fails_with("the config pins it");
}

#[test]
fn faulty_manifests_are_refused_with_the_fix() {
    let faulty = |plugin: TestPlugin, reason: &str| assert_refused(&plugin.signed_by(&PUBLISHER), reason);
    faulty(TestPlugin::probe().with(|manifest| manifest.format = 9), "format 9");
    faulty(TestPlugin::probe().named("other"), "must be named other.wasm");
    faulty(
        TestPlugin::probe().with(|manifest| (manifest.dirs, manifest.databases) = Default::default()),
        "imports `files`, but its manifest declares no `dirs`",
    );
    faulty(TestPlugin::probe().with_tool("echo", |tool| tool.name = "e.cho".into()), "use only a-z, 0-9 and _");
    faulty(TestPlugin::probe().with_tool("echo", |tool| tool.name = "typed".into()), "used twice");
    let schema = |schema| {
        TestPlugin::probe().with_tool("echo", |tool| tool.input_schema = serde_json::from_value(schema).unwrap())
    };
    faulty(schema(json!({"properties": {"a b[]": {}}})), "the property \"a b[]\"");
    faulty(schema(json!({"type": "array"})), "must have the type `object`");
    faulty(schema(json!({"properties": {"a": {"$ref": "other.json"}}})), "does not point inside this schema");
}

#[test]
fn one_broken_plugin_leaves_the_others_served() {
    let sandbox = Sandbox::new();
    sandbox.install(&TestPlugin::probe());
    sandbox.install_bytes("cut", &signed()[..100]);
    let hollow = TestPlugin::probe().named("hollow");
    let manifest = serde_json::to_vec(&hollow.manifest).unwrap();
    sandbox.install_bytes("hollow", &package::sign(b"\0asm\x0d\0\x01\0", &manifest, &PUBLISHER).unwrap());
    sandbox
        .configure_trusting("[plugins.probe]\n[plugins.cut]\n[plugins.absent]\n[plugins.hollow]\nprefix = \"hollow_\"");

    let client = sandbox.serve(&[]);
    assert_says(&client.stderr(), "cut is not served");
    assert_says(&client.stderr(), "absent is not served: unknown plugin");
    assert_says(
        &client.call("hollow_echo", json!({"text": ""})).refused("plugin_unavailable"),
        "does not fit the plugin contract",
    );
    assert_still_answers(&client);
}

#[test]
fn a_plugin_stops_when_its_key_loses_trust() {
    let sandbox = TestPlugin::probe().sandbox("");
    let client = sandbox.serve(&[]);
    assert_still_answers(&client);
    sandbox.configure("[plugins.probe]");
    assert_says(&client.call("echo", json!({"text": ""})).refused("not_granted"), "not trusted");
}

#[test]
fn code_is_compiled_on_the_first_call_then_cached_and_healed() {
    let sandbox = Sandbox::with_cold_cache();
    sandbox.install(&TestPlugin::probe());
    sandbox.configure_trusting("[plugins.probe]");
    let client = sandbox.serve(&[]);
    assert!(client.tool_names().contains(&"echo".into()));
    assert!(sandbox.cache_entries().is_empty());

    assert_still_answers(&client);
    drop(client);
    let [entry] = &sandbox.cache_entries()[..] else { panic!("expected one entry") };
    let written = fs::metadata(entry).unwrap().modified().unwrap();
    assert_still_answers(&sandbox.serve(&[]));
    assert_eq!(fs::metadata(entry).unwrap().modified().unwrap(), written);

    let mut damaged = fs::read(entry).unwrap();
    damaged[8192..16384].fill(0xcc);
    fs::write(entry, &damaged).unwrap();
    assert_still_answers(&sandbox.serve(&[]));
    assert_ne!(fs::read(entry).unwrap(), damaged);
}

#[test]
fn built_ins_are_listed_and_inspected() {
    let sandbox = Sandbox::new();
    let listed = sandbox.run(["plugin", "list", "--json"]).json();
    assert_eq!((&listed[0]["name"], &listed[0]["publisher"]), (&json!("changex"), &json!("built-in")));
    assert_says(&sandbox.run(["plugin", "list"]).ok(), "changex");
    let shown = sandbox.run(["plugin", "inspect", "changex"]).ok();
    assert_says(&shown, "dirs.documents");
    assert_says(&shown, "write .docx files");
    sandbox.run(["plugin", "inspect", "changx"]).fails_with("the nearest valid one is `changex`");
}
