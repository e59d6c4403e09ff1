//! Wherever a server is killed, each change is in the log, and each file can be got back.

use std::collections::{BTreeSet, HashSet};
use std::fs;

use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Client, Sandbox, TestPlugin};
use serde_json::{Value, json};

use super::killer::Killer;

const OPS: [&str; 4] = ["write", "truncate", "remove", "append"];

#[test]
fn sixty_kills() {
    kill_during_file_changes(40);
    kill_during_requests(20);
}

#[test]
#[ignore = "slow group kills: needs some minutes"]
fn a_thousand_kills() {
    kill_during_file_changes(700);
    kill_during_requests(300);
}

fn warmed(sandbox: &Sandbox) -> Client {
    let client = sandbox.serve(&[]);
    client.call("echo", json!({"text": "loaded"})).ok();
    client
}

/// The path of each target that was announced.
fn announced(sandbox: &Sandbox) -> HashSet<Value> {
    sandbox.run(["audit", "verify"]).ok();
    sandbox.records(&["--event", "change"]).iter_mut().map(|record| record["targets"][0]["path"].take()).collect()
}

fn kill_during_file_changes(kills: usize) {
    let sandbox = TestPlugin::probe().sandbox("dirs.work = \"~/work\"");
    let name = |round: usize, op: &str| format!("work/{round}/{op}");
    let prepare = |round: usize| {
        let paths = OPS.map(|op| (op, sandbox.write(&name(round, op), name(round, op))));
        json!({"steps": paths.map(|(op, path)| json!({"op": op, "path": path, "text": "damage", "number": 2}))})
    };
    let (first, client) = (prepare(0), warmed(&sandbox));
    let mut killer = Killer::timing(7, || _ = client.call("files", first).ok()).evenly();
    while killer.goes_on(kills) {
        let steps = prepare(killer.round() + 1);
        killer.during_call(warmed(&sandbox), "files", steps);
    }

    let changed = || -> Vec<String> {
        let all = (0..=killer.round()).flat_map(|round| OPS.map(|op| name(round, op)));
        all.filter(|name| fs::read_to_string(sandbox.path(name)).ok().as_ref() != Some(name)).collect()
    };
    let (before, announced) = (changed(), announced(&sandbox));
    println!("{} files were changed, of {}", before.len(), (killer.round() + 1) * OPS.len());
    for name in before {
        assert!(announced.contains(&json!(sandbox.path(&name))), "{name} was changed, and is not in the log");
    }
    let calls: BTreeSet<_> = sandbox.copies().iter().map(|copy| copy["call"].as_str().unwrap().to_owned()).collect();
    calls.iter().for_each(|call| _ = sandbox.run(["undo", call]).ok());
    assert_eq!(changed(), [""; 0]);
}

fn kill_during_requests(kills: usize) {
    let backend = Server::start(|_| Response::new(200));
    let plugin = TestPlugin::probe().with(|manifest| {
        manifest.endpoints.get_mut("api").unwrap().routes.get_mut("write").unwrap().log_path = true;
    });
    let sandbox = plugin.sandbox(&format!("endpoints.api.origin = {:?}", backend.origin()));
    let (write, client) =
        (|round: usize| json!({"method": "POST", "target": format!("/items/{round}")}), warmed(&sandbox));
    let mut killer = Killer::timing(8, || _ = client.call("request", write(0)).ok());
    while killer.goes_on(kills) {
        let arguments = write(killer.round() + 1);
        killer.during_call(warmed(&sandbox), "request", arguments);
    }
    let (arrived, announced) = (backend.requests(), announced(&sandbox));
    println!("{} requests arrived, of {}", arrived.len(), killer.round() + 1);
    for request in arrived {
        assert!(announced.contains(&json!(request.path())), "{} arrived, and is not in the log", request.path());
    }
}
