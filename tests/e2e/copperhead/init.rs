//! `copperhead_init`.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::workbench::*;

on_both! {
    fn init_scaffolds_once_and_spares_edited_documents(cli) {
        let mut bench = Workbench::new(&cli);
        bench.variables.clear();
        bench.write(".git/info/exclude", "*.bak");
        let first = bench.call("copperhead_init", json!({"path": "./hardware/"})).ok();
        let created = first["data"]["created"].as_array().unwrap();
        assert!(created.contains(&PARTS_LIST.into()) && created.contains(&HOOK.into()), "{first:#}");
        assert_says(summary(&first), &["Nothing was committed"]);
        assert_eq!(first["viewHint"], "mutation");
        bench.commit();

        let again = bench.call("copperhead_init", json!({})).ok();
        assert_eq!(again["data"]["created"], json!([]));
        assert_eq!(bench.read(".git/info/exclude"), "*.bak\n/.copperhead/runs/\n");

        bench.write(PARTS_LIST, "By hand");
        let spared = not_ok(bench.call("copperhead_init", json!({})));
        assert_eq!(spared["data"]["refused"], json!([PARTS_LIST]));
        assert_eq!(bench.read(PARTS_LIST), "By hand");
    }

    fn init_refuses_a_path_that_is_outside_or_has_no_project(cli) {
        let bench = Workbench::new(&cli);
        bench.sandbox.write("other/other.kicad_sch", bench.read(SCHEMATIC));
        symlink(bench.sandbox.path("other"), bench.repo.join("link")).unwrap();
        fs::create_dir(bench.repo.join("--force")).unwrap();
        let client = bench.serve();
        for (path, cause) in [
            ("../other", "outside"),
            ("hardware/../../other", "outside"),
            ("link", "outside"),
            (bench.repo.to_str().unwrap(), "absolute"),
            ("nowhere", "does not exist"),
            (SCHEMATIC, "is a file"),
            ("--force", "--force. Give `path` the folder"),
        ] {
            assert_says(&fault(client.call("copperhead_init", json!({"path": path})), "validation"), &[cause]);
        }
        assert!(!bench.repo.join(CONFIG).exists());
    }

    fn a_sub_sheet_taken_for_the_design_is_pointed_out(cli) {
        let bench = Workbench::new(&cli);
        bench.write("hardware/amplifier.kicad_sch", bench.read(SCHEMATIC));
        for tool in ["copperhead_init", "copperhead_check"] {
            let outcome = bench.call(tool, json!({}));
            assert_says(summary(&outcome.structured), &["amplifier.kicad_sch, looks like a sub-sheet", SCHEMATIC]);
        }
    }
}

#[test]
fn init_works_without_git_and_says_that_changes_will_not() {
    let bench = Workbench::new(&Cli::stand_in());
    fs::remove_dir_all(bench.repo.join(".git")).unwrap();
    assert_says(summary(&bench.call("copperhead_init", json!({})).ok()), &["not a git repository"]);
    assert!(!bench.repo.join(".git").exists());
    bench.call("copperhead_check", json!({})).ok();
}
