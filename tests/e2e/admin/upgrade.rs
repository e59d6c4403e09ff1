use bulkhead_manifest::{Access, Manifest};
use bulkhead_signing::SecretKey;
use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Client, Sandbox, TestPlugin, assert_says};
use serde_json::{Value, json};

use super::{install, trusting_user, version};

/// The probe at 1.0.0, with a folder granted for `work` and another for `notes`.
fn user_with_grants() -> Sandbox {
    let sandbox = trusting_user();
    install(&sandbox, &TestPlugin::probe(), &[]).ok();
    for folder in ["work", "notes", "other"] {
        sandbox.folder(folder);
    }
    sandbox.run(["grant", "probe", "dirs.work=work", "dirs.notes=notes"]).ok();
    sandbox
}

fn roots(client: &Client, slot: &str) -> Option<Value> {
    let outcome = client.call("file", json!({"op": "roots", "slot": slot}));
    (!outcome.is_error).then(|| outcome.ok())
}

fn installed_version(sandbox: &Sandbox) -> Value {
    sandbox.run(["plugin", "inspect", "probe", "--json"]).json()["version"].take()
}

#[test]
fn a_narrower_upgrade_keeps_its_grants() {
    let sandbox = user_with_grants();
    assert_says(&install(&sandbox, &version("1.0.1", |_| ()), &[]).ok(), "it asks for the same");
    let narrower = version("1.1.0", |manifest| {
        manifest.dirs.get_mut("work").unwrap().access = Access::Read;
        manifest.dirs.remove("notes");
        manifest.endpoints.get_mut("api").unwrap().routes.get_mut("read").unwrap().path = "/open/*".into();
    });
    let shown = install(&sandbox, &narrower, &[]).ok();
    assert_says(&shown, "- dirs.work: write any file");
    assert_says(&shown, "- dirs.notes");
    assert!(!shown.contains("  + ") && !shown.contains("hold"), "{shown}");
    assert_eq!(roots(&sandbox.serve(&[]), "work"), Some(json!([sandbox.path("work")])));
}

#[test]
fn a_wider_slot_needs_a_new_grant_under_every_config() {
    let sandbox = user_with_grants();
    sandbox.write("second.toml", sandbox.config());
    let clients = [sandbox.serve(&[]), sandbox.serve(&["--config", "second.toml"])];
    let widen = |manifest: &mut Manifest| manifest.dirs.get_mut("notes").unwrap().suffixes.push(".sh".into());
    let shown = install(&sandbox, &version("2.0.0", widen), &[]).ok();
    assert_says(&shown, "+ dirs.notes: write .sh files");
    assert_says(&shown, "On hold, as this version may use them for more: dirs.notes");
    install(&sandbox, &version("2.0.1", widen), &[]).ok();
    for client in &clients {
        assert!(roots(client, "notes").is_none() && roots(client, "work").is_some());
    }
    assert_says(&sandbox.run(["doctor", "--plugin", "probe"]).stdout, "`dirs.notes` is on hold");

    let other = Some(json!([sandbox.path("other")]));
    // The flag was written before the upgrade too, in some client's entry.
    assert_eq!(roots(&sandbox.serve(&["--grant", "probe.dirs.notes=other"]), "notes"), None);
    sandbox.run(["grant", "probe", "dirs.notes=other"]).ok();
    assert_eq!(roots(&clients[0], "notes"), other);
}

#[test]
fn new_routes_lost_gates_and_repurposed_variables_count_as_wider() {
    let backend = Server::start(|_| Response::new(200));
    let upgraded = |change: fn(&mut Manifest)| {
        let sandbox = user_with_grants();
        sandbox.run(["grant", "probe", &format!("endpoints.api={}", backend.origin()), "env=PROBE_TOKEN"]).ok();
        let shown = install(&sandbox, &version("2.0.0", change), &[]).ok();
        (sandbox, shown)
    };
    let request = |sandbox: &Sandbox, tool: &str| sandbox.run(["call", tool, r#"{"target": "/open/x"}"#]);

    let changes: [fn(&mut Manifest); 3] = [
        |manifest| {
            manifest.endpoints.get_mut("api").unwrap().routes.get_mut("write").unwrap().path = "/items/**".into()
        },
        |manifest| manifest.endpoints.get_mut("api").unwrap().routes.get_mut("reserved").unwrap().tools.clear(),
        |manifest| manifest.endpoints.get_mut("api").unwrap().routes.get_mut("launch").unwrap().approval = None,
    ];
    for change in changes {
        let (sandbox, shown) = upgraded(change);
        assert_says(&shown, "may use them for more: endpoints.api");
        request(&sandbox, "request").fails_with("not_granted");
    }

    let (sandbox, shown) =
        upgraded(|manifest| manifest.settings.get_mut("label").unwrap().env = Some("PROBE_TOKEN".into()));
    assert_says(&shown, "+ env: PROBE_TOKEN as settings.label, which the plugin sees");
    let seen = bulkhead_tests::Run::of(sandbox.command(["call", "context"]).env("PROBE_TOKEN", "hunter2")).ok();
    assert!(!seen.contains("hunter2"), "{seen}");

    let (sandbox, shown) = upgraded(|manifest| manifest.tools.iter_mut().for_each(|tool| tool.approval = None));
    assert_says(&shown, "may use them for more: approval.guarded");
    request(&sandbox, "guarded").fails_with("policy_denied");
    assert_eq!(backend.connections(), 0);
    sandbox.run(["grant", "probe", "approval.waive=guarded"]).ok();
    request(&sandbox, "guarded").ok();
}

#[test]
fn a_new_statement_or_writing_by_itself_counts_as_wider() {
    let sandbox = user_with_grants();
    let by_programs = version("1.1.0", |manifest| manifest.dirs.get_mut("work").unwrap().programs_write = true);
    install(&sandbox, &by_programs, &[]).ok();
    let wider = version("2.0.0", |manifest| {
        let statements = &mut manifest.databases.get_mut("catalog").unwrap().statements;
        statements.insert("readers".into(), "SELECT * FROM readers".into());
    });
    let shown = install(&sandbox, &wider, &[]).ok();
    assert_says(&shown, "+ dirs.library: query catalog.db: SELECT * FROM readers");
    assert_says(&shown, "+ dirs.work: write any file");
}

#[test]
fn an_older_version_or_another_publisher_needs_the_admins_word() {
    let sandbox = user_with_grants();
    install(&sandbox, &version("1.0.0-rc.1", |_| ()), &[]).fails_with("--allow-downgrade");
    install(&sandbox, &version("0.9.0", |_| ()), &["--allow-downgrade"]).ok();

    let rival = SecretKey::generate();
    sandbox.run(["trust", "add", "rival", &rival.public().to_string()]).ok();
    sandbox.write("rival.wasm", version("3.0.0", |_| ()).signed_by(&rival));
    sandbox.run(["plugin", "install", "rival.wasm"]).fails_with("--allow-new-publisher");
    assert_eq!(installed_version(&sandbox), "0.9.0");
    sandbox.run(["plugin", "install", "rival.wasm", "--allow-new-publisher"]).ok();
    assert_eq!(installed_version(&sandbox), "3.0.0");
    assert_eq!(roots(&sandbox.serve(&[]), "work"), None);
}

#[test]
fn an_upgrade_that_cannot_finish_leaves_the_old_version_working() {
    let sandbox = user_with_grants();
    sandbox.run(["grant", "probe", "tools.deny=count"]).ok();
    let without_count = version("2.0.0", |manifest| manifest.tools.retain(|tool| tool.name != "count"));
    install(&sandbox, &without_count, &[]).fails_with("the config does not fit this version");
    let hollow = TestPlugin {
        component: b"\0asm\x0d\0\x01\0",
        ..version("2.0.0", |manifest| _ = manifest.dirs.get_mut("notes").unwrap().suffixes.pop())
    };
    install(&sandbox, &hollow, &[]).fails_with("does not fit the plugin contract");
    assert_eq!(installed_version(&sandbox), "1.0.0");
    assert!(roots(&sandbox.serve(&[]), "notes").is_some());
}
