//! What admins do is recorded, with the system user.

use std::fs;

use bulkhead_signing::SecretKey;
use bulkhead_tests::{PUBLISHER, Run, Sandbox, TestPlugin};
use serde_json::{Value, json};

use super::super::approvals::Setup;
use super::super::assert_says;

fn user(sandbox: &Sandbox) -> Value {
    match cfg!(windows) {
        true => std::env::var("USERNAME").unwrap().into(),
        false => Run::of(sandbox.program("id").arg("-un")).ok().trim().into(),
    }
}

#[test]
fn each_command_that_changes_what_may_happen_leaves_one_record() {
    let sandbox = Sandbox::new();
    sandbox.write("probe.wasm", TestPlugin::probe().signed_by(&PUBLISHER));
    let (publisher, approver) = (PUBLISHER.public().to_string(), SecretKey::generate().public().to_string());
    let work = format!("dirs.work={}", std::path::absolute(sandbox.folder("work")).unwrap().display());
    let commands: [(&[&str], &str, &str); 9] = [
        (&["trust", "add", "them", &publisher], "trust added", &publisher),
        (&["plugin", "install", "probe.wasm"], "install ok", "1.0.0"),
        (&["grant", "probe", &work, "programs.child.env.KEY=PAYLOAD"], "grant ok", &work),
        (&["revoke", "probe", "dirs.work"], "revoke ok", "dirs.work"),
        (&["approver", "init", "--no-passphrase"], "approver added", "owner"),
        (&["approver", "add", "second", &approver], "approver added", &approver),
        (&["approver", "remove", "second"], "approver removed", "second"),
        (&["plugin", "remove", "probe", "--purge"], "remove ok", "--purge"),
        (&["trust", "remove", "them"], "trust removed", "them"),
    ];
    for (index, (command, what, detail)) in commands.into_iter().enumerate() {
        sandbox.run(command).ok();
        let records = sandbox.records(&[]);
        assert_eq!(records.len(), index + 1, "{records:?}");
        let record = &records[index];
        assert_eq!(format!("{} {}", record["event"].as_str().unwrap(), record["outcome"].as_str().unwrap()), what);
        assert_eq!(record["user"], user(&sandbox));
        assert!(record["details"].as_array().unwrap().contains(&detail.into()), "{record}");
    }
    assert!(!sandbox.run(["audit"]).ok().contains("PAYLOAD"));
}

#[test]
fn a_start_is_recorded_with_its_flags() {
    let sandbox = TestPlugin::probe().sandbox("");
    let flag = format!("probe.dirs.work={}", std::path::absolute(sandbox.folder("work")).unwrap().display());
    sandbox.serve(&["--grant", &flag, "--grant", "probe.settings.label=PAYLOAD"]);
    let record = sandbox.last_record("start");
    assert_eq!([&record["details"][1], &record["user"]], [&json!(format!("--grant {flag}")), &user(&sandbox)]);
    assert!(!record.to_string().contains("PAYLOAD"));
    sandbox.run(["call", "count", "--grant", &flag]).ok();
    assert_eq!(sandbox.last_record("start")["details"][0], "call");
}

#[test]
fn an_edit_by_hand_is_recorded_once_whether_or_not_a_server_runs() {
    let sandbox = TestPlugin::probe().sandbox("");
    let edit = |line: &str| {
        sandbox.configure(&sandbox.config().replace("[plugins.probe]", &format!("[plugins.probe]\n{line}")))
    };
    let edits = || sandbox.records(&["--event", "config", "--outcome", "edited"]);
    let servers = [sandbox.serve(&[]), sandbox.serve(&[])];
    edit("settings.label = \"PAYLOAD\"");
    let is_logged =
        || fs::read_to_string(&super::segments(&sandbox)[0]).unwrap().contains("plugins.probe.settings.label");
    servers[0].wait_until(|_| is_logged());
    drop(servers);
    edit("limits.undo_mb = 5");
    sandbox.run(["grant", "probe", "limits.store_mb=5"]).ok();
    let keys: Vec<_> = edits().iter_mut().map(|record| record["details"][1].take()).collect();
    assert_eq!(keys, ["plugins.probe.settings.label", "plugins.probe.limits.undo_mb"]);
    assert!(!sandbox.run(["audit"]).ok().contains("PAYLOAD"));
}

#[test]
fn passing_a_waived_gate_is_recorded() {
    let setup = Setup::new("approval.waive = [\"guarded\", \"api.launch\"]");
    setup.client.call("guarded", json!({"method": "POST", "target": "/items/launch"})).ok();
    let waivers = setup.sandbox.records(&["--outcome", "waived"]);
    assert_eq!(waivers.iter().map(|record| &record["details"][0]).collect::<Vec<_>>(), ["guarded", "api.launch"]);
    assert_eq!(waivers[0]["user"], user(&setup.sandbox));
}

#[test]
fn while_the_log_cannot_be_written_nothing_is_granted_and_all_can_be_revoked() {
    let sandbox = TestPlugin::probe().sandbox("dirs.work = \"~/work\"");
    sandbox.write(".bulkhead/audit", "in the way");
    sandbox.run(["grant", "probe", "limits.store_mb=5"]).fails_with("nothing was done");
    let revoked = sandbox.run(["revoke", "probe", "dirs.work"]);
    assert_says(&revoked.stderr, "is not recorded");
    revoked.ok();
    assert!(!sandbox.config().contains("store_mb") && !sandbox.config().contains("~/work"));
}
