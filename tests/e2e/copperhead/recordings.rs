//! What the real copperhead printed, replayed by the stand-in. The recordings are outside data.

use std::fs;

use bulkhead_tests::test_data;
use serde_json::{Value, json};

use super::workbench::{Cli, Workbench};

/// Each case, with the start of its summary or the kind of its error.
const CASES: [(&str, bool, &str); 34] = [
    ("check-clean", true, "passed: ERC clean, DRC clean"),
    ("check-drift", false, "failed: ERC clean, DRC clean, the documents have drifted"),
    ("check-constraint", false, "failed: ERC clean, DRC clean, a constraint"),
    ("check-erc-violations", false, "failed: ERC has 2 violation(s)"),
    ("check-demo-ecc83", false, "failed: ERC clean, DRC has 2 violation(s)"),
    ("check-openspec-workspace", false, "failed: ERC clean, DRC clean, the openspec workspace"),
    ("check-uninitialised", false, "not checked"),
    ("check-schematic-missing", false, "not checked"),
    ("check-repo-missing", false, "not checked"),
    ("check-no-kicad", false, "unavailable"),
    ("check-bad-kicad-override", false, "unavailable"),
    ("check-corrupt-schematic", false, "exception"),
    ("doctor-ready", true, "ready"),
    ("doctor-no-kicad", false, "not ready: kicad-cli"),
    ("doctor-bad-config", false, "not ready: project"),
    ("init-first", true, "8 file(s) written"),
    ("init-refused", false, "0 file(s) written"),
    ("init-no-schematic", false, "validation"),
    ("sync-drift", true, "1 resolvable"),
    ("sync-clean", true, "0 resolvable"),
    ("do-committed", true, "committed: R1 is now 22k. (ERC clean, DRC not run)"),
    ("do-dry-run", true, "dry_run: R1 is now 22k. (ERC clean"),
    ("do-refused", false, "refused"),
    ("do-rolled-back", true, "rolled_back: repair cycles exhausted (5); violations persist (ERC failing"),
    ("do-commit-failed", true, "rolled_back: commit failed"),
    ("do-stalled", true, "rolled_back"),
    ("do-turn-budget", true, "rolled_back"),
    ("do-provider-401", true, "rolled_back: provider error"),
    ("do-dirty-tree", false, "refusal"),
    ("do-no-key", false, "unavailable"),
    ("do-two-keys", false, "unavailable"),
    ("do-model-without-key", false, "unavailable"),
    ("do-compat-no-endpoint", false, "unavailable"),
    ("do-not-git", false, "unavailable"),
];

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA"]
fn recorded_output_is_understood() {
    let recordings = test_data("contracts/copperhead");
    let bench = Workbench::initialised(&Cli::stand_in());
    let client = bench.serve();
    for (case, ok, expected) in CASES {
        let read = |file: &str| fs::read_to_string(recordings.join(case).join(file)).unwrap_or_default();
        let facts: Value = serde_json::from_str(&read("case.json")).unwrap();
        let command = case.split('-').next().unwrap();
        bench.replay(
            &format!("--json {command}"),
            &read("stdout"),
            &read("stderr"),
            facts["exit_code"].as_u64().unwrap(),
        );
        let arguments =
            if command == "do" { json!({"request": case, "dry_run": case == "do-dry-run"}) } else { json!({}) };
        let body = client.call(&format!("copperhead_{command}"), arguments).structured;
        let found = body["error"]["kind"].as_str().or(body["summary"].as_str()).unwrap();
        assert!(body["ok"] == ok && found.starts_with(expected), "{case}: {}", body["summary"]);
    }
}
