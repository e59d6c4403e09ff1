//! A run that is bound to fail is refused before the model is asked, and the doctor says so too.

use bulkhead_tests::{Client, Lifecycle, binary};
use serde_json::json;

use super::script::{edit, set_r1_and};
use super::workbench::*;

on_both! {
    fn old_violations_refuse_a_run_unless_it_is_to_mend_them(cli) {
        let bench = Workbench::initialised(&cli);
        bench.replace(PARTS_LIST, "| R2 | 1k |", "| R2 | 2k |");
        bench.commit();
        assert_says(&fault(bench.ask("Go"), "refusal"), &["No model was asked", "drift", "copperhead_sync"]);

        let (sound, broken) = ("\"TOP\" (shape passive) (at 127", "\"LOOSE\" (shape passive) (at 127");
        bench.replace(SCHEMATIC, sound, broken);
        bench.commit();
        assert_says(&fault(bench.ask("Go"), "refusal"), &["global_label_dangling", "fix_existing"]);
        assert_says(&fault(bench.call("copperhead_sync", json!({"resolve": true})), "refusal"), &["ERC has violations"]);
        assert_not_ready(&bench, &["not ready: design", "ERC has 2 violation(s)", "fix_existing"]);

        bench.model.play(set_r1_and(vec![edit(SCHEMATIC, broken, sound), edit(PARTS_LIST, "| R2 | 2k |", "| R2 | 1k |")]));
        let mended = bench.call("copperhead_do", json!({"request": "Join the net", "fix_existing": true})).ok();
        assert_eq!(mended["data"]["status"], "committed");
        bench.call("copperhead_doctor", json!({})).ok();
    }

    fn an_openspec_that_never_unlocks_editing_refuses_a_run(cli) {
        let bench = Workbench::initialised(&cli);
        bench.write("openspec/config.yaml", "schema: spec-driven\n");
        bench.commit();
        let words = ["this version of openspec", "Remove openspec/config.yaml"];
        for (tool, arguments) in [("copperhead_do", json!({"request": "Go", "fix_existing": true})), ("copperhead_sync", json!({"resolve": true}))] {
            assert_says(&fault(bench.call(tool, arguments), "unavailable"), &words);
        }
        assert_not_ready(&bench, &words);
    }

    fn a_missing_schematic_refuses_a_run_and_fails_a_sync(cli) {
        let gone = Workbench::initialised(&cli);
        gone.git(&["rm", "--quiet", SCHEMATIC]);
        gone.commit();
        for (bench, cause) in [(Workbench::new(&cli), "no schematic is configured"), (gone, "is gone")] {
            assert_says(&fault(bench.ask("Go"), "unavailable"), &[cause, "copperhead_init"]);
            for resolve in [false, true] {
                assert_says(summary(&not_ok(bench.call("copperhead_sync", json!({"resolve": resolve})))), &["not compared", cause]);
            }
            assert_not_ready(&bench, &["not ready: design", cause]);
        }
    }

    fn a_kernel_that_refuses_only_runs_is_named(cli) {
        let bench = Workbench::initialised(&cli);
        ["signals", "attributes"].iter().for_each(|gap| bench.grant(&format!("programs.copperhead.accept={gap}")));
        let mut unsupervised = bench.sandbox.program(env!("CARGO_BIN_EXE_puppet"));
        unsupervised.arg(format!("under-a-listener|{}|serve", binary().display())).envs(bench.variables.iter().cloned());
        let client = Client::start(unsupervised, Lifecycle::Initialize);
        client.call("copperhead_check", json!({})).ok();
        let fix = "programs.copperhead.accept=tcp";
        assert_says(summary(&not_ok(client.call("copperhead_doctor", json!({})))), &["not ready: kernel", fix]);
        assert_says(&fault(client.call("copperhead_do", json!({"request": "Go"})), "unavailable"), &[fix]);
        assert_eq!(bench.model.server.connections(), 0);
    }
}

#[track_caller]
fn assert_not_ready(bench: &Workbench, words: &[&str]) {
    assert_says(summary(&not_ok(bench.call("copperhead_doctor", json!({})))), words);
    assert_eq!(bench.model.server.connections(), 0);
}
