//! `copperhead_sync`.

use serde_json::json;

use super::script::{edit, finish, propose};
use super::workbench::*;

on_both! {
    fn drift_is_reported_and_resolved_only_on_request(cli) {
        let bench = drifted(&cli);
        let verified = bench.call("copperhead_sync", json!({})).ok();
        assert_eq!(summary(&verified), "1 resolvable inconsistency(ies), 0 requirement violation(s)");
        assert_eq!(verified["data"]["resolvable"][0]["actual"], "R1 value 10k");
        assert_eq!((&verified["viewHint"], bench.model.runs()), (&json!("diagnostic"), 0));

        let mend = vec![edit(PARTS_LIST, "| R1 | 47k |", "| R1 | 10k |"), ("check_drift", json!({}))];
        bench.model.play(vec![propose(), mend, finish("done", "Mended.")]);
        let resolved = bench.call("copperhead_sync", json!({"resolve": true})).ok();
        let data = &resolved["data"];
        assert_eq!((&data["resolved"], &data["exitPath"]), (&json!(true), &json!("done")));
        assert_eq!(&data["report"], &verified["data"]);
        assert_says(&data["filesTouched"].to_string(), &[PARTS_LIST]);
        assert_eq!(data["commit"], bench.head());
        assert_says(data["transcriptDir"].as_str().unwrap(), &[bench.repo.join(".copperhead/runs").to_str().unwrap()]);
        assert_eq!(bench.call("copperhead_sync", json!({})).ok()["data"]["resolvable"], json!([]));
    }

    fn a_resolution_that_fails_or_is_refused_is_not_ok(cli) {
        let bench = drifted(&cli);
        let failed = not_ok(bench.call("copperhead_sync", json!({"resolve": true})));
        assert_says(summary(&failed), &["rolled_back: provider error", "401"]);
        bench.model.play(vec![finish("refuse", "Ask a person.")]);
        let refused = not_ok(bench.call("copperhead_sync", json!({"resolve": true})));
        assert_says(summary(&refused), &["refused: Ask a person."]);
        assert_eq!((&failed["data"]["resolved"], &refused["data"]["resolved"]), (&json!(false), &json!(false)));
        assert_ne!(failed["data"]["transcriptDir"], refused["data"]["transcriptDir"]);
    }

    fn a_violated_requirement_is_never_resolved(cli) {
        let bench = drifted(&cli);
        let constraints = json!({"pins.reserved": {"forbidden": ["A"], "source": "SPEC.md", "affects": []}});
        bench.write(".copperhead/constraints.json", constraints.to_string());
        bench.commit();
        let verified = bench.call("copperhead_sync", json!({"resolve": false})).ok();
        assert_eq!(verified["data"]["violations"][0]["kind"], "requirement-violation");
        let unresolved = not_ok(bench.call("copperhead_sync", json!({"resolve": true})));
        assert_says(summary(&unresolved), &["a person's decision"]);
        assert_eq!((&unresolved["data"], bench.model.runs()), (&verified["data"], 0));
    }
}

#[test]
fn resolving_needs_a_key_and_a_clean_tree_only_if_there_is_work() {
    let mut bench = Workbench::initialised(&Cli::stand_in());
    let variables = std::mem::take(&mut bench.variables);
    let resolve = |bench: &Workbench| bench.call("copperhead_sync", json!({"resolve": true}));
    assert_says(summary(&resolve(&bench).ok()), &["nothing to resolve"]);
    bench.replace(PARTS_LIST, "| R1 | 10k |", "| R1 | 47k |");
    assert_says(&fault(resolve(&bench), "unavailable"), &["no model API key", "need no key"]);
    bench.variables = variables;
    assert_says(&fault(resolve(&bench), "refusal"), &["dirty", PARTS_LIST]);
}

fn drifted(cli: &Cli) -> Workbench {
    let bench = Workbench::initialised(cli);
    bench.replace(PARTS_LIST, "| R1 | 10k |", "| R1 | 47k |");
    bench.commit();
    bench
}
