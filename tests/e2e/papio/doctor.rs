//! papio's own `doctor`, whose command line cannot see all that it checks.

use bulkhead_tests::papio::Answer;
use serde_json::json;

use super::daemon::refusal;
use super::{Papio, assert_says, column, text};

#[test]
fn only_a_real_fault_fails_it() {
    let papio = Papio::start();
    let doctor = |checks: &[(&str, &str)]| {
        let checks = checks.iter().map(|(name, detail)| json!({"name": name, "status": "fail", "detail": detail}));
        let report = json!({"ok": false, "checks": Vec::from_iter(checks)});
        papio.daemon.script("doctor", Answer::json(report).failing(1, "papio: doctor found failing checks"));
        papio.run("doctor", json!({}), "")
    };
    let hidden = [
        ("zotio", "fork/exec zotio: permission denied"),
        ("native host (Chrome)", "reading manifest: permission denied"),
        ("library_source:thesis", "could not be read: the file is missing or unreadable"),
    ];
    papio.daemon.script("zotio preflight", Answer::json(json!({"version": "0.17.0"})));
    let report = doctor(&hidden).ok();
    assert_eq!(
        (&report["ok"], column(&report["checks"], "status")),
        (&json!(true), vec![json!("pass"), json!("skip"), json!("skip")])
    );
    assert_eq!(doctor(&[hidden[0], ("native host (Chrome)", "manifest is missing")]).error()["result"]["ok"], false);

    papio.daemon.script("zotio preflight", refusal("precondition_failed", "zotio is too old", None));
    assert_says(text(&doctor(&hidden).error()["result"]["checks"][0]["detail"]), "zotio is too old");
}
