//! `copperhead_init`.

use std::fs;
use std::os::unix::fs::symlink;

use bulkhead_tests::Run;
use serde_json::json;

use super::workbench::*;

on_both! {
    fn init_scaffolds_once_and_spares_edited_documents(cli) {
        let mut bench = Workbench::new(&cli);
        bench.variables.clear();
        let first = bench.call("copperhead_init", json!({"path": "./hardware/"})).ok();
        let created = first["data"]["created"].as_array().unwrap();
        assert!(created.contains(&PARTS_LIST.into()) && created.contains(&HOOK.into()), "{first:#}");
        assert_says(summary(&first), &["Nothing was committed"]);
        assert_eq!(first["viewHint"], "mutation");
        bench.commit();

        let again = bench.call("copperhead_init", json!({})).ok();
        assert_eq!(again["data"]["created"], json!([]));
        assert_eq!((&again["data"]["hookInstalled"], bench.status()), (&json!(true), String::new()));

        bench.write(PARTS_LIST, "By hand");
        let spared = not_ok(bench.call("copperhead_init", json!({})));
        assert_eq!(spared["data"]["refused"], json!([PARTS_LIST]));
        assert_eq!(bench.read(PARTS_LIST), "By hand");
    }

    fn init_refuses_a_path_that_is_outside_or_has_no_project(cli) {
        let bench = Workbench::new(&cli);
        bench.sandbox.write("other/other.kicad_sch", bench.read(SCHEMATIC));
        symlink(bench.sandbox.path("other"), bench.repo.join("link")).unwrap();
        bench.write("--force/notes.txt", "");
        fs::create_dir(bench.repo.join("empty")).unwrap();
        let client = bench.serve();
        for (path, cause) in [
            ("../other", "outside"),
            ("hardware/../../other", "outside"),
            ("link", "outside"),
            (bench.repo.to_str().unwrap(), "absolute"),
            ("nowhere", "does not exist"),
            (SCHEMATIC, "is a file"),
            ("empty", "Give `path` the folder"),
            ("--force", "--force. Give `path` the folder"),
        ] {
            assert_says(&fault(client.call("copperhead_init", json!({"path": path})), "validation"), &[cause]);
        }
        assert!(!bench.repo.join(CONFIG).exists());
    }

    fn init_says_truly_whether_a_broken_design_can_be_committed(cli) {
        for (hooks_path, own_hook, named) in [
            (None, None, None),
            (None, Some(HOOK), Some(HOOK)),
            (Some("hooks"), None, Some("hooks/pre-commit")),
            (Some(".githooks"), Some(".githooks/pre-commit"), Some(".githooks/pre-commit")),
        ] {
            let bench = Workbench::new(&cli);
            hooks_path.inspect(|folder| _ = bench.git(&["config", "core.hooksPath", folder]));
            own_hook.inspect(|hook| bench.write_script(hook, "#!/bin/sh\n# copperhead check\ntrue\n"));
            let init = || bench.call("copperhead_init", json!({})).ok();
            let first = init();
            assert_eq!(first["data"]["hookInstalled"], named.is_none());
            if let Some(hook) = named {
                assert_says(summary(&first), &["is not installed", hook]);
                assert!(!summary(&first).contains("passes only when"));
                let line = summary(&first).split_once("put `").unwrap().1.split('`').next().unwrap();
                bench.write_script(hook, &format!("#!/bin/sh\n{line}\ntrue\n"));
                assert_says(summary(&init()), &["passes only when"]);
            }

            let folder = if cli.is_real { cli.path.with_file_name("") } else { bench.sandbox.path("bin") };
            let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
            let commits = || {
                bench.git(&["add", "--all"]);
                let mut git = bench.sandbox.program("git");
                Run::of(git.current_dir(&bench.repo).envs([("PATH", path.as_str()), ("LANG", "C.UTF-8")]).args(["commit", "--message=Mine"])).code == Some(0)
            };
            assert!(commits());
            bench.replace(SCHEMATIC, "\"TOP\" (shape passive) (at 127", "\"LOOSE\" (shape passive) (at 127");
            assert!(!commits());
        }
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

#[test]
fn a_hook_outside_the_granted_folder_is_named_and_left_alone() {
    let bench = Workbench::new(&Cli::stand_in());
    bench.git(&["config", "--global", "core.hooksPath", "~/hooks"]);
    let hook = bench.sandbox.path("hooks/pre-commit");
    let initialised = bench.call("copperhead_init", json!({})).ok();
    assert_says(summary(&initialised), &["was not installed", hook.to_str().unwrap()]);
    assert!(initialised["data"]["hookInstalled"] == false && !hook.exists() && !bench.repo.join(HOOK).exists());
}
