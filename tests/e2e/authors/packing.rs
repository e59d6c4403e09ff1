use bulkhead_manifest::Manifest;
use bulkhead_tests::{Run, Sandbox, TestPlugin, assert_says};
use serde_json::json;

fn author() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(["key", "generate", "--no-passphrase"]).ok();
    sandbox
}

fn pack(sandbox: &Sandbox, component: &[u8], change: impl FnOnce(&mut Manifest)) -> Run {
    sandbox.write("component.wasm", component);
    sandbox.write("manifest.json", serde_json::to_vec(&TestPlugin::probe().with(change).manifest).unwrap());
    sandbox.run(["plugin", "pack", "--component", "component.wasm", "--manifest", "manifest.json"])
}

#[test]
fn packing_names_each_fault_and_its_fix() {
    let (sandbox, probe) = (author(), TestPlugin::probe().component);
    let schema = |schema: serde_json::Value| {
        move |manifest: &mut Manifest| manifest.tools[0].input_schema = serde_json::from_value(schema).unwrap()
    };
    pack(&sandbox, probe, |manifest| manifest.tools[0].name = "Echo.Text".into()).fails_with("use only a-z, 0-9 and _");
    pack(&sandbox, probe, |manifest| manifest.tools[1].name = "echo".into()).fails_with("used twice; rename one");
    pack(&sandbox, probe, schema(json!({"type": "array"}))).fails_with("the input schema of tool `echo`");
    pack(&sandbox, probe, schema(json!({"type": "object", "properties": {"a": {"type": "string", "pattern": "("}}})))
        .fails_with("tool `echo`");
    pack(&sandbox, probe, |manifest| manifest.endpoints.clear())
        .fails_with("declares no `endpoints`; declare a slot there");
    pack(&sandbox, b"\0asm\x0d\0\x01\0", |_| ()).fails_with("does not fit the plugin contract");
    let route = |path: &'static str| {
        move |manifest: &mut Manifest| {
            manifest.endpoints.get_mut("api").unwrap().routes.get_mut("read").unwrap().path = path.into()
        }
    };
    pack(&sandbox, probe, route("/issues/:id")).fails_with("write {name} for a whole segment");
    pack(&sandbox, b"print('hello')", |_| ()).fails_with("not WebAssembly");

    let (old, new) = (b"plugin/call@1.1.0", b"plugin/call@1.9.0");
    let mut from_the_future = probe.to_vec();
    for start in (0..probe.len()).filter(|start| probe[*start..].starts_with(old)) {
        from_the_future[start..][..new.len()].copy_from_slice(new);
    }
    pack(&sandbox, &from_the_future, |_| ()).fails_with("upgrade Bulkhead, or build against this version's WIT");
    assert!(!sandbox.path("probe.wasm").exists());
    pack(&sandbox, probe, |_| ()).ok();
    sandbox.run(["plugin", "install", "probe.wasm"]).ok();
}

#[test]
fn a_manifest_as_windows_saves_it_gives_the_same_package() {
    let sandbox = author();
    sandbox.write("component.wasm", TestPlugin::probe().component);
    let tool = "[[tools]]\nname = 'look'\ndescription = \"\"\"\nLooks\naround.\"\"\"\ninput_schema.type = 'object'\n";
    let clean = format!("{}\n{tool}", include_str!("../../plugins/probe/plugin.toml"));
    let packed = |folder: &str, manifest: &str| {
        sandbox.write(&format!("{folder}/plugin.toml"), manifest);
        let run = sandbox.run(["plugin", "pack", folder, "--component", "component.wasm"]);
        std::fs::read(sandbox.path(folder).join("probe.wasm")).map_err(|_| run.stderr)
    };
    assert_eq!(
        packed("Mes plug-ins é", &format!("\u{feff}{}", clean.replace('\n', "\r\n"))),
        Ok(packed("clean", &clean).unwrap())
    );
    assert_says(
        &packed("typo", &format!("verson = 1\n{clean}")).unwrap_err(),
        "line 1: unknown key `verson`; the nearest valid one is `version`",
    );
    let not_a_table = clean.replace("input_schema.type", "input_schema");
    let line = not_a_table.lines().count();
    assert_says(&packed("flat", &not_a_table).unwrap_err(), &format!("line {line}: a schema must be an object"));
}

#[test]
fn a_signing_key_is_private_and_never_overwritten() {
    let sandbox = Sandbox::new();
    pack(&sandbox, TestPlugin::probe().component, |_| ()).fails_with("bulkhead key generate");
    let generate = sandbox.command(["key", "generate", "--output", "release.pem"]);
    assert_says(
        &Run::on_terminal(generate, &[("New passphrase", "sesame"), ("Repeat", "sesame")]).ok(),
        "bulkhead trust add NAME ed25519:",
    );
    assert_eq!(sandbox.config(), "");
    sandbox.run(["key", "generate", "--output", "release.pem", "--no-passphrase"]).fails_with("not overwritten");

    let pack = sandbox.command([
        "plugin",
        "pack",
        "--component",
        "component.wasm",
        "--manifest",
        "manifest.json",
        "--key",
        "release.pem",
    ]);
    Run::on_terminal(pack, &[("Passphrase", "sesame")]).ok();
    sandbox.run(["plugin", "install", "probe.wasm"]).fails_with("not trusted");
}
