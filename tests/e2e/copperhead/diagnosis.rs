//! `copperhead_check` and `copperhead_doctor`.

use std::fs;

use serde_json::{Value, json};

use super::workbench::*;

on_both! {
    fn check_passes_a_sound_project_and_changes_nothing(cli) {
        let mut bench = Workbench::initialised(&cli);
        bench.variables.clear();
        let outcome = bench.call("copperhead_check", json!({}));
        assert!(outcome.text.starts_with("{\n  \"ok\": true,\n  \"summary\""), "{}", outcome.text);
        let checked = outcome.ok();
        assert_eq!(summary(&checked), "passed: ERC clean, DRC clean");
        assert_eq!(checked["data"]["erc"], json!({"ok": true, "violations": 0}));
        assert_eq!(checked["viewHint"], "diagnostic");
        assert_eq!(bench.git(&["status", "--porcelain", "--ignored"]), "");
    }

    fn check_fails_and_names_the_broken_rules(cli) {
        let bench = Workbench::initialised(&cli);
        bench.replace(SCHEMATIC, "\"TOP\" (shape passive) (at 127", "\"LOOSE\" (shape passive) (at 127");
        bench.replace(PARTS_LIST, "| R1 | 10k |", "| R1 | 47k |");
        let checked = not_ok(bench.call("copperhead_check", json!({})));
        assert_says(summary(&checked), &["failed: ERC has 2 violation(s)", "drifted"]);
        let detail = checked["detail"].as_str().unwrap();
        assert_says(detail, &["global_label_dangling", "LOOSE"]);
        assert!(!detail.contains("legibility"), "{detail}");
    }

    fn a_check_that_checked_nothing_is_no_pass(cli) {
        let unchecked = |bench: &Workbench, cause: &str| {
            let checked = not_ok(bench.call("copperhead_check", json!({})));
            assert_says(summary(&checked), &["not checked", cause]);
            assert_eq!(checked["data"]["ok"], false);
        };
        unchecked(&Workbench::new(&cli), "call copperhead_init");
        let bench = Workbench::initialised(&cli);
        for file in [BOARD, SCHEMATIC] {
            fs::remove_file(bench.repo.join(file)).unwrap();
            unchecked(&bench, &format!("{file} is gone"));
        }
    }

    fn doctor_reports_the_tools_and_the_granted_model(cli) {
        let mut bench = Workbench::initialised(&cli);
        let diagnosis = bench.call("copperhead_doctor", json!({})).ok();
        assert_eq!(summary(&diagnosis), "ready");
        assert_eq!(check(&diagnosis, "git")["status"], "ok");
        assert_eq!(check(&diagnosis, "provider")["detail"], "compat:scripted through endpoints.compat");
        for tool in ["node", "kicad-cli", "openspec"].into_iter().filter(|_| cli.is_real) {
            assert_eq!(check(&diagnosis, tool)["status"], "ok");
        }
        assert_eq!(bench.model.server.connections(), 0);

        bench.variables.clear();
        let diagnosis = not_ok(bench.call("copperhead_doctor", json!({})));
        assert_says(summary(&diagnosis), &["not ready: provider\n", "OPENAI_API_KEY"]);
    }
}

#[test]
fn doctor_says_how_to_get_a_missing_copperhead() {
    let bench = Workbench::new(&Cli::stand_in());
    fs::remove_file(bench.sandbox.path("bin/copperhead")).unwrap();
    let diagnosis = not_ok(bench.call("copperhead_doctor", json!({})));
    assert_says(summary(&diagnosis), &["not ready: copperhead", "npm install --global copperhead"]);
    assert_eq!(check(&diagnosis, "provider")["status"], "ok");
    assert_says(&fault(bench.call("copperhead_check", json!({})), "unavailable"), &["npm install"]);

    bench.sandbox.run(["revoke", "copperhead"]).ok();
    bench.sandbox.run(["grant", "copperhead"]).ok();
    let diagnosis = not_ok(bench.call("copperhead_doctor", json!({})));
    assert_says(summary(&diagnosis), &["dirs.repo", "programs.copperhead", "npm install --global copperhead"]);
}

#[test]
fn the_admins_check_only_warns_of_a_missing_key() {
    let bench = Workbench::new(&Cli::stand_in());
    let serve = || bench.sandbox.run(["serve", "--plugin", "copperhead", "--check"]);
    let warned = serve();
    assert_says(&warned.stderr, &["no model API key"]);
    warned.ok();
    fs::remove_file(bench.sandbox.path("bin/copperhead")).unwrap();
    serve().fails_with("npm install");
}

#[test]
fn a_broken_or_escaping_config_is_named() {
    let bench = Workbench::initialised(&Cli::stand_in());
    let client = bench.serve();
    for (config, kind, cause) in [
        ("{oops", "unavailable", "line 1"),
        ("\u{feff}{}", "unavailable", "byte order mark"),
        (r#"{"schematic": "../other.kicad_sch"}"#, "refusal", "outside the repository"),
        (r#"{"docs": "docs/../.."}"#, "refusal", "outside the repository"),
    ] {
        bench.write(CONFIG, config);
        for tool in ["copperhead_check", "copperhead_sync", "copperhead_init"] {
            assert_says(&fault(client.call(tool, json!({})), kind), &[CONFIG, cause]);
        }
        assert_says(&fault(client.call("copperhead_do", json!({"request": "Go"})), kind), &[cause]);
        assert_says(&client.call("copperhead_doctor", json!({})).text, &[cause]);
    }
}

#[test]
fn a_large_report_with_unknown_fields_arrives_whole() {
    let bench = Workbench::initialised(&Cli::stand_in());
    let mut report = bench.call("copperhead_check", json!({})).ok()["data"].take();
    report["newer"] = vec!["a solder mask-layer-clearance finding"; 12_000].into();
    bench.replay("--json check", &report.to_string(), "", 0);
    assert_eq!(bench.call("copperhead_check", json!({})).ok()["data"], report);
}

#[test]
fn an_error_in_prose_gets_its_kind() {
    let bench = Workbench::initialised(&Cli::stand_in());
    let client = bench.serve();
    for (stdout, stderr, kind, words) in [
        ("", "(node:7) Warning: old\nkicad-cli not found on PATH\n", "unavailable", "Install KiCad"),
        ("", "the sheet would not load\n", "exception", "the sheet would not load"),
        ("{\"ok\": tr", "", "exception", "without a report"),
        ("{\"ok\": true}", "", "exception", "missing field `drift`"),
    ] {
        bench.replay("check", stdout, stderr, 1);
        assert_says(&fault(client.call("copperhead_check", json!({})), kind), &[words]);
    }
}

#[track_caller]
fn check<'a>(diagnosis: &'a Value, name: &str) -> &'a Value {
    let checks = diagnosis["data"]["checks"].as_array().unwrap();
    checks.iter().find(|check| check["name"] == name).unwrap_or_else(|| panic!("no {name} in {diagnosis:#}"))
}
