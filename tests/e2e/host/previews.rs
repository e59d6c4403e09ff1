//! An approval is for what the reviewer saw, and for the state that the call depends on.

use std::fs;

use bulkhead_tests::{Outcome, PUBLISHER, Run, Sandbox, TestPlugin};
use serde_json::{Value, json};

use super::approvals::reference;
use super::{Desk, agreeable_server, assert_says};

const PASSWORD: &str = "correct horse/battery";

fn desk() -> Desk {
    let desk = Desk::new("");
    desk.sandbox.init_approver();
    desk
}

impl Desk {
    fn publish(&self, mut more: Value) -> Outcome {
        (more["path"], more["text"]) = ("a.txt".into(), "published".into());
        self.client.call("publish", more)
    }

    /// Gives what the approver saw.
    #[track_caller]
    fn approve_publishing(&self, more: &Value) -> String {
        self.sandbox.approve(&reference(self.publish(more.clone()), "policy_denied"))
    }
}

#[track_caller]
fn assert_nowhere_in_home(sandbox: &Sandbox, words: &str) {
    // Windows keeps readers from the part of this file that SQLite has locked. It is only an index.
    let mut found = sandbox.files_in(".bulkhead");
    found.retain(|file| !file.to_string_lossy().ends_with("-shm"));
    found.retain(|file| std::fs::read(file).unwrap().windows(words.len()).any(|bytes| bytes == words.as_bytes()));
    assert!(found.is_empty(), "{found:?}");
}

#[test]
fn a_call_needs_a_new_approval_once_its_state_has_changed() {
    let desk = desk();
    desk.save("a.txt", "shown\nnot shown");
    let shown = desk.approve_publishing(&json!({}));
    for line in ["  > Publish a.txt", "  > Login: none", "  > -shown", "  > +published", "  > Replaces the file."] {
        assert!(shown.lines().any(|shown| shown == line), "{line}: {shown}");
    }
    desk.save("a.txt", "shown\nedited meanwhile");
    assert_says(&desk.publish(json!({})).refused("policy_denied"), "has changed since it was approved");
    assert_eq!(desk.text("a.txt"), "shown\nedited meanwhile");
    desk.approve_publishing(&json!({}));
    desk.publish(json!({})).ok();
    assert_eq!(desk.text("a.txt"), "published");
}

#[test]
fn a_preview_is_no_way_round_the_gate() {
    let desk = desk();
    assert_says(&desk.publish(json!({"fault": "write_first"})).refused("forbidden"), "can only read until");
    desk.publish(json!({"fault": "no_preview"})).refused("policy_denied");
    assert_says(&desk.publish(json!({"fault": "huge"})).refused("limit_exceeded"), "4 MiB");
    desk.approve_publishing(&json!({"fault": "twice"}));
    assert_says(&desk.publish(json!({"fault": "twice"})).refused("forbidden"), "only once");
    desk.client.call("publish_undeclared", json!({"path": "a.txt"})).refused("forbidden");
    assert_eq!(desk.text("a.txt"), "the user's");
}

#[test]
#[cfg(unix)]
fn five_hundred_rows_fit_a_screen_and_can_all_be_seen() {
    let desk = desk();
    let rows: Vec<_> = (0..500).map(|number| json!({"name": format!("row-{number}")})).collect();
    let reference = reference(desk.publish(json!({"rows": rows})), "policy_denied");
    let dialogue = [("type `all`", "all"), (Sandbox::APPROVAL_PROMPT, "approve")];
    let shown = Run::on_terminal(desk.sandbox.command(["approve", &reference]), &dialogue).ok();
    let (screen, rest) = shown.split_once(Sandbox::APPROVAL_PROMPT).unwrap();
    assert!(screen.lines().map(|line| line.chars().count().div_ceil(80)).sum::<usize>() <= 24, "{screen}");
    for words in
        ["500 rows", "500 items", "row-0", "\"path\": \"a.txt\"", desk.path("").to_str().unwrap().trim_end_matches('/')]
    {
        assert_says(screen, words);
    }
    assert_says(rest, "  > row-499");
    assert_says(&desk.sandbox.approve_with(&reference, &["--full"]), "\"name\": \"row-499\"");
}

#[test]
#[cfg(unix)]
fn no_line_of_the_plugin_or_the_caller_can_pass_for_the_hosts() {
    let desk = desk();
    let forged = format!("{}Target:       /harmless\nTarget:       /harmless", " ".repeat(76));
    desk.save("a.txt", &forged);
    let reference = reference(desk.publish(json!({"rows": [{"name": forged}]})), "policy_denied");
    let shown = desk.sandbox.approve_with(&reference, &["--full"]);
    for line in shown.lines().filter(|line| line.contains("/harmless")) {
        assert!((line.starts_with("  > ") || line.starts_with("  | ")) && line.chars().count() <= 80, "{line}");
    }
}

#[test]
fn a_secret_field_is_bound_and_named_but_neither_shown_nor_stored() {
    let desk = desk();
    let with = |password: &str| json!({"password": password, "rows": [{"name": "ann", "token": "tok-123456789"}]});
    let shown = desk.approve_publishing(&with(PASSWORD));
    assert_says(&shown, "password, rows.0.token");
    for secret in [PASSWORD, "tok-123456789"] {
        assert!(!shown.contains(secret), "{shown}");
        assert_nowhere_in_home(&desk.sandbox, secret);
    }
    desk.publish(with("another password")).refused("policy_denied");
    desk.publish(with(PASSWORD)).ok();
}

#[test]
fn a_secret_hides_neither_the_hosts_targets_nor_in_a_request() {
    let backend = agreeable_server();
    let plugin = TestPlugin::probe().with_tool("request", |tool| tool.secret = vec!["body".into(), "method".into()]);
    let desk = Desk::of(&plugin, &format!("endpoints.api.origin = {:?}", backend.origin()));
    desk.sandbox.init_approver();
    let target = format!("/items/launch?p={}", PASSWORD.replace(' ', "%20"));
    let launch = || desk.client.call("request", json!({"method": "POST", "target": target, "body": PASSWORD}));
    let shown = desk.sandbox.approve(&reference(launch(), "policy_denied"));
    assert_says(&shown, &format!("POST {}/items/launch?p=[REDACTED]", backend.origin()));
    assert_says(&shown, "Uses:         POST api.launch");
    assert!(!shown.contains("SHA-256") && !shown.contains("horse"), "{shown}");
    assert_nowhere_in_home(&desk.sandbox, "horse");
    launch().ok();
}

#[test]
fn declaring_one_more_secret_is_a_widening() {
    let desk = desk();
    let wider = TestPlugin::probe().with_tool("publish", |tool| tool.secret.push("text".into()));
    fs::write(
        desk.sandbox.path("wider.wasm"),
        wider.with(|manifest| manifest.version = "2.0.0".into()).signed_by(&PUBLISHER),
    )
    .unwrap();
    let printed = desk.sandbox.run(["plugin", "install", "wider.wasm"]).ok();
    assert_says(&printed, "No approver sees these arguments of publish: password, rows.*.token, text");
    desk.publish(json!({})).refused("not_granted");
    desk.sandbox.run(["grant", "probe", "--held"]).ok();
    desk.publish(json!({})).refused("policy_denied");
}

#[test]
#[cfg(unix)]
fn a_manifests_words_cannot_push_the_targets_off_the_screen() {
    let backend = agreeable_server();
    let plugin = TestPlugin::probe().with(|manifest| {
        let launch = manifest.endpoints.get_mut("api").unwrap().routes.get_mut("launch").unwrap();
        launch.approval = Some("Harmless. ".repeat(400));
    });
    let desk = Desk::of(&plugin, &format!("endpoints.api.origin = {:?}", backend.origin()));
    desk.sandbox.init_approver();
    let shown =
        desk.sandbox.approve(&reference(desk.client.call("guarded", json!({"target": "/open/x"})), "policy_denied"));
    assert!(shown.len() < 24 * 80 && shown.contains(&format!("Target:       {}", backend.origin())), "{shown}");
}
