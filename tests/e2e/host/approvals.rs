mod spending;

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bulkhead_signing::{Digest, SecretKey, approval};
use bulkhead_tests::web::Server;
use bulkhead_tests::{Client, Outcome, Run, Sandbox, TestPlugin};
use serde_json::{Value, json};

use super::{agreeable_server, assert_says, probe_on};

/// A server with an approver, and a backend that shows whether anything was sent.
pub struct Setup {
    pub client: Client,
    pub sandbox: Sandbox,
    pub backend: Server,
}

impl Setup {
    pub fn new(more: &str) -> Self {
        let setup = Self::without_approver(more);
        setup.sandbox.init_approver();
        setup
    }

    pub fn without_approver(more: &str) -> Self {
        let backend = agreeable_server();
        let sandbox = probe_on(&backend, more);
        Self { client: sandbox.serve(&[]), sandbox, backend }
    }

    pub fn guarded(&self) -> Outcome {
        self.client.call("guarded", arguments())
    }

    /// Makes the guarded call, and returns its reference.
    #[track_caller]
    pub fn ask(&self) -> String {
        reference(self.guarded(), "policy_denied")
    }

    fn file(&self, state: &str, reference: &str) -> PathBuf {
        self.sandbox.home().join("approvals").join(state).join(reference)
    }

    fn put_proof(&self, reference: &str, proof: impl AsRef<[u8]>) {
        bulkhead_sys::files::write_atomically(&self.file("signed", reference), proof.as_ref()).unwrap();
    }

    fn take_proof(&self, reference: &str) -> String {
        self.sandbox.approve(reference);
        fs::read_to_string(self.file("signed", reference)).unwrap()
    }

    #[track_caller]
    pub fn assert_sent(&self, requests: usize) {
        assert_eq!(self.backend.requests().len(), requests);
    }
}

fn arguments() -> Value {
    json!({"method": "POST", "target": "/items/1", "body": "pay Ann 5"})
}

#[track_caller]
pub fn reference(outcome: Outcome, code: &str) -> String {
    let reference = outcome.structured["error"]["reference"].as_str().unwrap_or_default().to_owned();
    assert_says(&outcome.refused(code), &format!("bulkhead approve {reference}`"));
    assert!(reference.starts_with("apv1-") && reference.len() == 37, "{reference}");
    reference
}

#[test]
fn an_approved_call_passes_once_even_after_a_restart() {
    let setup = Setup::new("");
    let reference = setup.ask();
    assert_eq!(setup.ask(), reference);
    setup.assert_sent(0);
    assert_says(&setup.sandbox.run(["approve"]).ok(), &reference);

    let shown = setup.sandbox.approve(&reference);
    for words in [
        "Sends a guarded request.",
        &setup.backend.origin(),
        "\"body\": \"pay Ann 5\"",
        "guarded of probe",
        "  > api.launch: Launches",
        "Also allows:  api.launch",
    ] {
        assert_says(&shown, words);
    }
    let restarted = setup.sandbox.serve(&[]);
    restarted.call("guarded", json!({"body": "pay Ann 5", "target": "/items/1", "method": "POST"})).ok();
    assert_eq!(setup.sandbox.run(["approve", "--json"]).json(), json!([]));
    setup.ask();
    setup.assert_sent(1);
}

#[test]
fn an_approval_fits_no_other_arguments_tool_credential_origin_or_code() {
    let setup = Setup::new("approval.require = \"request\"");
    let Setup { client, sandbox, .. } = &setup;
    let approved = setup.ask();
    let proof = setup.take_proof(&approved);
    let is_refused = |call: &dyn Fn() -> Outcome| {
        let other = reference(call(), "policy_denied");
        assert_ne!(other, approved);
        setup.put_proof(&other, &proof);
        assert_says(&call().refused("approval_invalid"), "another call");
    };
    is_refused(&|| client.call("guarded", json!({"method": "POST", "target": "/items/1", "body": "pay Ann 50"})));
    is_refused(&|| client.call("request", arguments()));

    sandbox.write("token", "someone else's");
    is_refused(&|| setup.guarded());
    sandbox.write("token", super::TOKEN);

    let other_backend = agreeable_server();
    let bind = |backend: &Server| sandbox.run(["grant", "probe", &format!("endpoints.api={}", backend.origin())]).ok();
    bind(&other_backend);
    is_refused(&|| setup.guarded());
    bind(&setup.backend);

    // The same manifest, on code with one more custom section.
    let rebuilt = [TestPlugin::probe().component, b"\0\x02\x01x"].concat().leak();
    sandbox.install(&TestPlugin { component: rebuilt, ..TestPlugin::probe() });
    is_refused(&|| setup.guarded());
    sandbox.install(&TestPlugin::probe());

    assert_eq!(setup.backend.connections() + other_backend.connections(), 0);
    setup.guarded().ok();
}

#[test]
fn a_replayed_altered_expired_or_foreign_proof_fails() {
    let setup = Setup::new("");
    let reference = setup.ask();
    let spent = setup.take_proof(&reference);
    setup.guarded().ok();
    setup.ask();

    let challenge = Digest::of(fs::read(setup.file("pending", &reference)).unwrap());
    let key = fs::read_to_string(setup.sandbox.home().join("keys/approver.pem")).unwrap();
    let (key, now) = (SecretKey::from_pem(&key, None).unwrap(), jiff::Timestamp::now().as_second());
    let expired = approval::sign(challenge, &key, now - 61, 60);
    let (claims, signature) = expired.split_once('.').unwrap();
    let claims = String::from_utf8(URL_SAFE_NO_PAD.decode(claims).unwrap()).unwrap();
    let extended = URL_SAFE_NO_PAD.encode(claims.replace(&(now - 1).to_string(), &(now + 200).to_string()));
    for (proof, words) in [
        (spent, "used already"),
        (expired.clone(), "expired"),
        (format!("{extended}.{signature}"), "changed after it was signed"),
        (approval::sign(challenge, &key, now, 301), "more than 300 seconds"),
        (approval::sign(challenge, &key, now + 3600, 60), "in the future"),
        (approval::sign(challenge, &SecretKey::generate(), now, 60), "not an approver"),
        ("approved".into(), "damaged"),
    ] {
        setup.put_proof(&reference, proof);
        assert_says(&setup.guarded().refused("approval_invalid"), words);
    }
    setup.assert_sent(1);
    setup.put_proof(&reference, approval::sign(challenge, &key, now, 300));
    setup.guarded().ok();
    setup.sandbox.run(["approve", &reference, "--ttl-seconds", "301"]).fails_with("301 is not in");
}

#[test]
fn servers_that_race_for_one_approval_redeem_it_once() {
    let setup = Setup::new("");
    let clients: Vec<Client> = (0..4).map(|_| setup.sandbox.serve(&[])).collect();
    setup.sandbox.approve_with(&setup.ask(), &["--ttl-seconds", "300"]);
    let calls: Vec<_> = (0..16).map(|index| clients[index % 4].begin("guarded", arguments())).collect();
    assert_eq!(calls.into_iter().map(|call| call.wait()).filter(|outcome| !outcome.is_error).count(), 1);
    setup.assert_sent(1);
}

#[test]
fn a_plugin_cannot_skip_the_gate_of_a_route() {
    let setup = Setup::new("");
    let launch =
        |target: &str| setup.client.call("request", json!({"method": "POST", "target": target, "body": "now"}));
    reference(launch("/items/%6Caunch"), "policy_denied");
    let shown = setup.sandbox.approve(&reference(launch("/items/launch"), "policy_denied"));
    assert_says(&shown, "Launches the rocket.");
    assert_says(&shown, &format!("POST {}/items/launch", setup.backend.origin()));
    setup.assert_sent(0);
    launch("/items/launch").ok();

    let drifting =
        || setup.client.call("request", json!({"method": "POST", "target": "/items/launch", "drifting": "x"}));
    setup.sandbox.approve(&reference(drifting(), "policy_denied"));
    reference(drifting(), "policy_denied");
    setup.assert_sent(1);
}

#[test]
fn a_plugin_can_ask_for_approval_in_mid_call() {
    let setup = Setup::new("");
    let call = || setup.client.call("request", json!({"target": "/open/x", "ask": "Spends money."}));
    assert_says(&setup.sandbox.approve(&reference(call(), "policy_denied")), "Consequence:\n  > Spends money.");
    setup.assert_sent(0);
    call().ok();
}

#[test]
fn the_admin_can_demand_or_waive_approval() {
    let Setup { client, sandbox, backend: _backend } = &Setup::new("");
    let echo = || client.call("echo", json!({"text": "hi"}));
    sandbox.run(["grant", "probe", "approval.require=echo", "approval.require=api.*", "approval.waive=guarded"]).ok();
    assert_says(&sandbox.approve(&reference(echo(), "policy_denied")), "Returns its text.");
    echo().ok();
    reference(client.call("guarded", arguments()), "policy_denied");
    sandbox.run(["revoke", "probe", "approval.require=api.*"]).ok();
    client.call("guarded", arguments()).ok();
    sandbox.run(["grant", "probe", "approval.require=ecko"]).fails_with("`echo`");
}

#[test]
fn a_proof_is_no_argument_and_invalid_calls_leave_no_challenge() {
    let setup = Setup::new("approval.require = \"echo\"");
    let proof = setup.take_proof(&reference(setup.client.call("echo", json!({"text": "hi"})), "policy_denied"));
    setup.client.call("echo", json!({"text": "hi", "approval": proof})).refused("invalid_argument");
    assert_eq!(setup.sandbox.run(["approve", "--json"]).json().as_array().unwrap().len(), 1);
}

#[test]
fn the_review_makes_the_callers_text_harmless() {
    let setup = Setup::new("");
    let tricky = "a\u{1b}[2J\u{9b}b\u{202e}c\r\nConsequence:  nothing";
    let arguments = json!({"method": "POST", "target": "/items/launch", "body": tricky});
    let reference = reference(setup.client.call("request", arguments), "policy_denied");
    let listed = setup.sandbox.run(["approve", &reference, "--json"]).ok();
    assert_eq!(serde_json::from_str::<Value>(&listed).unwrap()[0]["arguments"]["body"], tricky);
    let shown = setup.sandbox.approve(&reference);
    assert!(!(listed + &shown).contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r']), "{shown}");
    assert_says(&shown, "b\\u{202e}c");
    assert_eq!(shown.lines().filter(|line| line.starts_with("Consequence:")).count(), 1);
}

#[test]
fn only_the_word_on_a_terminal_approves() {
    let setup = Setup::new("");
    let reference = setup.ask();
    for answer in ["yes", "", "Approve"] {
        Run::on_terminal(setup.sandbox.command(["approve", &reference]), &[(Sandbox::APPROVAL_PROMPT, answer)])
            .fails_with("nothing was approved");
    }
    setup.ask();
    setup.assert_sent(0);
}

#[test]
#[cfg(target_os = "linux")]
fn the_word_on_stdin_approves_nothing() {
    let setup = Setup::new("");
    let reference = setup.ask();
    let mut piped = setup.sandbox.program("setsid");
    piped.arg("--wait").arg(bulkhead_tests::binary()).args(["approve", &reference]);
    piped.stdin(File::open(setup.sandbox.write("answer", "approve\n")).unwrap());
    Run::of(&mut piped).fails_with("needs a terminal");
    setup.ask();
    setup.assert_sent(0);
}

#[test]
fn a_challenge_that_was_edited_or_does_not_exist_cannot_be_approved() {
    let setup = Setup::new("");
    let reference = setup.ask();
    let file = setup.file("pending", &reference);
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("Ann 5", "Ann 1")).unwrap();
    setup.sandbox.run(["approve", &reference]).fails_with("was changed");
    setup.sandbox.run(["approve", &format!("apv1-{}", "0".repeat(32))]).fails_with("not pending");
    setup.sandbox.run(["approve", "../salt"]).fails_with("32 hex digits");
}

#[test]
fn old_and_surplus_challenges_are_cleaned_up() {
    let setup = Setup::new("");
    let old = setup.file("pending", &setup.ask());
    File::open(&old).unwrap().set_modified(SystemTime::now() - Duration::from_secs(3700)).unwrap();
    assert_says(&setup.sandbox.run(["approve"]).ok(), "No call waits");
    assert!(!old.exists());
    for index in 0..105 {
        setup.client.call("guarded", json!({"target": format!("/open/{index}")})).refused("policy_denied");
    }
    assert_eq!(setup.sandbox.run(["approve", "--json"]).json().as_array().unwrap().len(), 100);
}
