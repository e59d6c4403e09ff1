mod admins;
mod breaks;
mod questions;
mod targets;

use std::fs;
use std::path::PathBuf;

use bulkhead_signing::Digest;
use bulkhead_tests::{Client, Sandbox, TestPlugin};
use serde_json::{Value, json};

use super::approvals::Setup;
use super::{agreeable_server, assert_says, assert_still_answers, probe_on};

fn segments(sandbox: &Sandbox) -> Vec<PathBuf> {
    let files = fs::read_dir(sandbox.home().join("audit")).unwrap().map(|entry| entry.unwrap().path());
    let mut segments: Vec<_> = files.filter(|file| file.extension().is_some()).collect();
    segments.sort();
    segments
}

fn verified_records(sandbox: &Sandbox) -> u64 {
    sandbox.run(["audit", "verify", "--json"]).json()["records"].as_u64().unwrap()
}

#[test]
fn every_call_refusal_and_approval_is_recorded_without_its_payload() {
    let setup = Setup::new("tools.deny = \"count\"");
    let Setup { client, sandbox, .. } = &setup;
    client.call("echo", json!({"text": "PAYLOAD"})).ok();
    client.call("echo", json!({"PAYLOAD": 1})).error();
    client.call("count", json!({})).error();
    client.begin("PAYLOAD", json!({})).try_wait().unwrap_err();
    client.call("request", json!({"target": "/PAYLOAD"})).error();
    client.read_resource("probe://items/PAYLOAD").unwrap();
    client.prompt("greet", json!({"whom": "PAYLOAD"})).unwrap();
    let reference = setup.ask();
    sandbox.approve(&reference);
    setup.guarded().ok();

    let all = sandbox.records(&[]);
    let word = |record: &Value, key: &str| record[key].as_str().unwrap_or("-").to_owned();
    let summary: Vec<String> =
        all.iter().map(|record| ["event", "name", "outcome"].map(|key| word(record, key)).join(" ")).collect();
    assert_eq!(
        summary,
        [
            "config - found",
            "start - ok",
            "approver - added",
            "call echo ok",
            "call echo invalid_argument",
            "call count not_granted",
            "call - not_found",
            "refusal request forbidden",
            "call request forbidden",
            "resource probe://items/{id} ok",
            "prompt greet ok",
            "call guarded policy_denied",
            "approval guarded signed",
            "approval guarded redeemed",
            "change guarded begun",
            "call guarded ok",
        ]
    );
    assert_eq!((word(&all[3], "client"), word(&all[3], "plugin")), (Client::NAME.into(), "probe".into()));
    let log = fs::read_to_string(&segments(sandbox)[0]).unwrap();
    assert!(!log.contains("PAYLOAD") && !log.contains("pay Ann"), "{log}");

    for (filter, count) in [
        (&["--tool", "echo"][..], 2),
        (&["--event", "approval"], 2),
        (&["--outcome", "ok", "--plugin", "probe"], 4),
        (&["--reference", &reference], 3),
        (&["--since", "2h"], 16),
        (&["--since", "2999-01-01"], 0),
        (&["--last", "5"], 5),
    ] {
        assert_eq!(sandbox.records(filter).len(), count, "{filter:?}");
    }
    assert_says(&sandbox.run(["audit", "-n", "1"]).ok(), "guarded");
}

#[test]
fn verify_finds_an_altered_removed_or_moved_record() {
    let sandbox = TestPlugin::probe().sandbox("");
    assert_eq!(verified_records(&sandbox), 0);
    let client = sandbox.serve(&[]);
    (0..2).for_each(|_| assert_still_answers(&client));
    let file = &segments(&sandbox)[0];
    let log = fs::read_to_string(file).unwrap();
    let lines: Vec<&str> = log.split_inclusive('\n').collect();
    let altered = |index: usize| lines[index].replace("\"ok\"", "\"error\"");
    let rehashed = |index: usize| {
        let open = altered(index).split(",\"hash\"").next().unwrap().to_owned();
        format!("{open},\"hash\":\"{}\"}}\n", Digest::of(&open))
    };
    for (changed, words) in [
        ([lines[0], &altered(1), lines[2], lines[3]].concat(), "line 2: record 2 was altered"),
        ([lines[0], &rehashed(1), lines[2], lines[3]].concat(), "one of them was replaced"),
        ([lines[0], lines[1], lines[2], &rehashed(3)].concat(), "record 4 was replaced"),
        ([lines[0], lines[2], lines[3]].concat(), "record 2 was removed"),
        ([lines[0], lines[1], lines[1], lines[2], lines[3]].concat(), "repeated"),
        (lines[1..].concat(), "record 1 was removed"),
        (lines[..3].concat(), "record 4 was removed"),
        (String::new(), "records 1 to 4 were removed"),
    ] {
        fs::write(file, changed).unwrap();
        sandbox.run(["audit", "verify"]).fails_with(words);
    }
    fs::write(file, lines[..3].concat()).unwrap();
    assert_still_answers(&client);
    sandbox.run(["audit", "verify"]).fails_with("record 4 was removed");
    client.kill();
    fs::remove_file(sandbox.home().join("audit/head")).unwrap();
    sandbox.run(["audit", "verify"]).fails_with("`head` file is missing");
}

#[test]
fn the_chain_goes_on_after_a_writer_died_in_mid_record() {
    let sandbox = TestPlugin::probe().sandbox("");
    let client = sandbox.serve(&[]);
    let (head, file) = (sandbox.home().join("audit/head"), &segments(&sandbox)[0]);
    let stale_head = fs::read(&head).unwrap();
    assert_still_answers(&client);
    fs::write(&head, stale_head).unwrap();
    assert_eq!(verified_records(&sandbox), 3);
    assert_still_answers(&client);

    fs::write(file, fs::read_to_string(file).unwrap() + "{\"format\":1,\"seq").unwrap();
    assert_eq!(verified_records(&sandbox), 4);
    assert_still_answers(&client);
    assert_eq!(verified_records(&sandbox), 5);
}

#[test]
fn servers_share_one_chain_that_rotation_keeps_within_its_size() {
    let sandbox = TestPlugin::probe().sandbox("[audit]\nmax_mb = 1");
    let clients: Vec<Client> = (0..3).map(|_| sandbox.serve(&[])).collect();
    std::thread::scope(|scope| {
        for client in &clients {
            scope.spawn(|| (0..1200).for_each(|_| _ = client.call("extra", json!({})).error()));
        }
    });
    let verified = sandbox.run(["audit", "verify", "--json"]).json();
    assert_eq!(verified["last"], 3604);
    assert!((2000..3600).contains(&verified["records"].as_u64().unwrap()), "{verified}");
    let segments = segments(&sandbox);
    assert!(segments.iter().map(|file| fs::metadata(file).unwrap().len()).sum::<u64>() <= (1 << 20) + 4096);
    fs::remove_file(&segments[0]).unwrap();
    sandbox.run(["audit", "verify"]).fails_with("were removed");
}

#[test]
fn records_can_go_to_stderr_too() {
    let sandbox = TestPlugin::probe().sandbox("[audit]\nstderr = true");
    let client = sandbox.serve(&[]);
    assert_still_answers(&client);
    assert_says(&client.stderr(), &fs::read_to_string(&segments(&sandbox)[0]).unwrap());
}

#[test]
fn no_call_runs_while_the_log_cannot_be_written() {
    let backend = agreeable_server();
    let sandbox = probe_on(&backend, "");
    let blocker = sandbox.write(".bulkhead/audit", "");
    let setup = Setup { client: sandbox.serve(&[]), sandbox, backend };
    let request = || setup.client.call("request", json!({"target": "/open/x"}));
    assert_says(&request().refused("audit_unavailable"), "audit log");
    setup.assert_sent(0);
    fs::remove_file(blocker).unwrap();
    request().ok();
    let outcomes: Vec<Value> =
        setup.sandbox.records(&["--event", "call"]).into_iter().map(|mut record| record["outcome"].take()).collect();
    assert_eq!(outcomes, ["audit_unavailable", "ok"]);
}
