//! SIGKILL at 200 points, or at more if too few fell on either side of the acknowledgement.

use std::fs;
use std::process::Command;

use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Client, Run, Sandbox, TestPlugin, assert_says};
use serde_json::{Value, json};

use super::killer::Killer;
use super::{Contract, audited, changex_user, is_upgraded, reference, saved_text, write_wider_probe};

fn run(mut command: Command) -> Run {
    Run::of(&mut command)
}

fn open_contract() -> (Sandbox, Client, Contract) {
    let sandbox = changex_user();
    sandbox.write("documents/contract.docx", Contract::bytes());
    let client = sandbox.serve(&[]);
    let contract = Contract::open(&client, "contract.docx");
    (sandbox, client, contract)
}

#[test]
fn no_acknowledged_edit_is_lost() {
    let (sandbox, mut client, contract) = open_contract();
    let mut killer = Killer::timing(1, || _ = client.call("edit", contract.adding(" Timed.")).ok());
    let (mut text, mut acknowledged) = (contract.text(&client), 1);
    while killer.goes_on(60) {
        let added = format!(" Edit {}.", killer.round());
        let was_acknowledged = killer.during_call(client, "edit", contract.adding(&added));
        client = sandbox.serve(&[]);
        let found = contract.text(&client);
        assert!(found == text.clone() + &added || (found == text && !was_acknowledged), "{added}: {found}");
        (text, acknowledged) = (found, acknowledged + usize::from(was_acknowledged));
    }
    client.call("save_tracked", contract.saving()).ok();
    assert_eq!(saved_text(&sandbox.path("documents/redline.docx")), text);
    assert!(audited(&sandbox, &["--tool", "edit", "--outcome", "ok"]) >= acknowledged);
}

#[test]
fn a_saved_file_is_the_old_one_or_the_new() {
    let (sandbox, mut client, contract) = open_contract();
    let mut killer = Killer::timing(2, || _ = client.call("save_tracked", contract.saving()).ok());
    let saved = || saved_text(&sandbox.path("documents/redline.docx"));
    while killer.goes_on(40) {
        client.call("edit", contract.adding(&format!(" Edit {}.", killer.round()))).ok();
        let (old, new) = (saved(), contract.text(&client));
        let was_acknowledged = killer.during_call(client, "save_tracked", contract.saving());
        assert!(saved() == new || (saved() == old && !was_acknowledged), "{}", saved());
        client = sandbox.serve(&[]);
    }
    assert!(fs::read(sandbox.path("documents/contract.docx")).unwrap() == Contract::bytes());
    assert!(audited(&sandbox, &["--tool", "edit", "--outcome", "ok"]) >= 40);
}

#[test]
fn a_wider_upgrade_is_out_or_in_with_its_grant_on_hold() {
    let sandbox = TestPlugin::probe().sandbox("dirs.notes = \"~/notes\"");
    sandbox.folder("notes");
    let running = sandbox.serve(&[]);
    assert!(!is_upgraded(&running));
    sandbox.write("first.wasm", TestPlugin::probe().signed_by(&bulkhead_tests::PUBLISHER));
    let install = ["plugin", "install", &write_wider_probe(&sandbox, "2.0.0")];
    let mut killer = Killer::timing(3, || _ = sandbox.run(install).ok());
    while killer.goes_on(30) {
        sandbox.run(["plugin", "install", "first.wasm", "--allow-downgrade"]).ok();
        // A new version each time, so that no earlier round has left its hold behind.
        let version = format!("2.1.{}", killer.round());
        write_wider_probe(&sandbox, &version);
        let was_acknowledged = killer.during_command(&sandbox, &install, "Installed probe", run);
        let is_in = is_upgraded(&running);
        assert!(is_in || !was_acknowledged);
        let shown = sandbox.run(["plugin", "inspect", "probe", "--json"]).json();
        assert_eq!(shown["version"], if is_in { &version } else { "1.0.0" });
    }
    sandbox.run(install).ok();
    assert!(is_upgraded(&sandbox.serve(&[])));
    assert!(audited(&sandbox, &["--event", "call"]) >= 60);
}

#[test]
fn a_grant_is_in_the_config_whole_or_not_at_all() {
    let sandbox = TestPlugin::probe().sandbox("# The admin's comment");
    let running = sandbox.serve(&[]);
    let roots = || running.call("file", json!({"op": "roots"})).ok().as_array().unwrap().clone();
    sandbox.folder("timed");
    let mut killer = Killer::timing(4, || _ = sandbox.run(["grant", "probe", "dirs.work=timed"]).ok());
    while killer.goes_on(30) {
        let (folder, old) = (sandbox.folder(&killer.round().to_string()), roots());
        let grant = ["grant", "probe", &format!("dirs.work={}", folder.display())];
        let was_acknowledged = killer.during_command(&sandbox, &grant, "Updated probe", run);
        let is_in = sandbox.config().contains(&format!("{folder:?}"));
        let expected = [Vec::from_iter(is_in.then(|| json!(folder))), old].concat();
        assert!(!was_acknowledged || (is_in && roots() == expected));
        // A command that was killed just after its write looks like an edit by hand.
        running.wait_until(|client| match client.call("file", json!({"op": "roots"})) {
            overtaken if overtaken.is_error && overtaken.text.contains("changed during this call") => false,
            outcome => outcome.ok() == json!(expected),
        });
        assert_says(&sandbox.config(), "# The admin's comment");
    }
    assert!(audited(&sandbox, &["--event", "call"]) >= 60);
}

/// The probe with an approver, and a backend that shows which calls passed.
struct Gate {
    sandbox: Sandbox,
    backend: Server,
}

impl Gate {
    fn new() -> Self {
        let backend = Server::start(|_| Response::new(200));
        let sandbox = TestPlugin::probe().sandbox(&format!("endpoints.api.origin = {:?}", backend.origin()));
        sandbox.init_approver();
        Self { sandbox, backend }
    }

    fn arguments(name: impl ToString) -> Value {
        json!({"method": "POST", "target": "/items/1", "body": name.to_string()})
    }

    /// Asks for the call, approves it, and returns its reference.
    fn approve(&self, client: &Client, arguments: &Value) -> String {
        let reference = reference(client.call("guarded", arguments.clone()));
        self.sandbox.approve_with(&reference, &["--ttl-seconds", "300"]);
        reference
    }

    fn assert_each_passed_once_at_most(&self) {
        let mut bodies: Vec<_> = self.backend.requests().into_iter().map(|request| request.body).collect();
        bodies.sort();
        assert!(bodies.is_sorted_by(|one, next| one < next), "a call passed twice");
        assert!(audited(&self.sandbox, &["--outcome", "redeemed"]) >= bodies.len());
    }
}

#[test]
fn no_proof_is_used_twice() {
    let gate = Gate::new();
    let mut client = gate.sandbox.serve(&[]);
    client.call("echo", json!({"text": "compiled"})).ok();
    gate.approve(&client, &Gate::arguments("timed"));
    let mut killer = Killer::timing(5, || _ = client.call("guarded", Gate::arguments("timed")).ok());
    while killer.goes_on(25) {
        let arguments = Gate::arguments(killer.round());
        let proof = gate.sandbox.home().join("approvals/signed").join(gate.approve(&client, &arguments));
        let copy = gate.sandbox.path("proof");
        fs::copy(&proof, &copy).unwrap();
        let was_acknowledged = killer.during_call(client, "guarded", arguments.clone());

        client = gate.sandbox.serve(&[]);
        fs::copy(&copy, &proof).unwrap();
        let again = client.call("guarded", arguments);
        if was_acknowledged || again.is_error {
            assert_says(&again.refused("approval_invalid"), "used already");
        }
        client.call("echo", json!({"text": "loaded"})).ok();
    }
    gate.assert_each_passed_once_at_most();
}

#[test]
fn an_approval_is_signed_whole_or_not_at_all() {
    let gate = Gate::new();
    let client = gate.sandbox.serve(&[]);
    let mut killer = Killer::timing(6, || _ = gate.approve(&client, &Gate::arguments("timed")));
    while killer.goes_on(15) {
        let round = killer.round();
        let call = || client.call("guarded", Gate::arguments(round));
        let approve = ["approve", &reference(call()), "--ttl-seconds", "300"];
        let answer = |command| Run::on_terminal(command, &[(Sandbox::APPROVAL_PROMPT, "approve")]);
        let was_acknowledged = killer.during_command(&gate.sandbox, &approve, "Approved.", answer);
        match call() {
            refusal if refusal.is_error && !was_acknowledged => _ = reference(refusal),
            passed => _ = passed.ok(),
        }
        reference(call());
    }
    gate.assert_each_passed_once_at_most();
    assert!(audited(&gate.sandbox, &["--outcome", "signed"]) >= gate.backend.requests().len());
}
