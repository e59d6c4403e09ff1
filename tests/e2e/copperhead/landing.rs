//! The user goes on working during a run. Its commit comes back only where nothing of theirs is in the way.

use serde_json::{Value, json};

use super::script::{break_a_net, create, edit, finish, propose, set_r1, set_r1_and};
use super::workbench::*;

on_both! {
    fn what_the_user_saves_during_a_run_stays_theirs_however_it_ends(cli) {
        let bench = Workbench::initialised(&cli);
        let refusal = vec![propose(), finish("refuse", "No.")];
        for (status, script) in [("refused", refusal), ("dry_run", set_r1("10k", "22k")), ("rolled_back", break_a_net()), ("committed", set_r1("10k", "22k"))] {
            let board = bench.read(BOARD) + "\n";
            let ended = bench.ask_while(json!({"request": status, "dry_run": status == "dry_run"}), script, || {
                bench.write("new.md", status);
                bench.write("staged.md", status);
                bench.git(&["add", "staged.md"]);
                bench.write(BOARD, &board);
            });
            assert_eq!(ended.structured["data"]["status"], status, "{}", ended.text);
            assert_eq!(bench.status(), format!(" M {BOARD}\nA  staged.md\n?? new.md"));
            assert_eq!((bench.read("new.md"), bench.read(BOARD)), (status.into(), board));
            bench.git(&["stash", "push", "--include-untracked"]);
        }
        assert_says(&bench.read(SCHEMATIC), &["22k"]);
    }

    fn a_branch_that_is_checked_out_during_a_run_keeps_its_commits(cli) {
        let bench = Workbench::initialised(&cli);
        let (own, start) = (bench.git(&["branch", "--show-current"]), bench.head());
        bench.git(&["switch", "--quiet", "--create", "other"]);
        for number in ["1", "2", "3"] {
            bench.write("notes.md", number);
            bench.commit();
        }
        let other = bench.head();
        for (script, status) in [(break_a_net(), "rolled_back"), (set_r1("10k", "22k"), "waiting")] {
            bench.git(&["switch", "--quiet", &own]);
            let ended = bench.ask_while(json!({"request": status}), script, || _ = bench.git(&["switch", "--quiet", "other"]));
            assert_eq!(ended.ok()["data"]["status"], status);
            assert_eq!([bench.head(), bench.git(&["rev-parse", &own]), bench.status()], [&other, &start, ""]);
        }
    }

    fn a_commit_waits_on_a_branch_if_the_user_has_moved_on(cli) {
        let bench = Workbench::initialised(&cli);
        let moved = change_while(&bench, || {
            bench.write("notes.md", "Meanwhile");
            bench.commit();
        });
        let branch = waiting(&bench, &moved, "has moved");
        bench.git(&["merge", "--quiet", "--no-edit", &branch]);
        assert_says(&(bench.read(SCHEMATIC) + &bench.read("notes.md")), &["22k", "Meanwhile"]);
    }

    fn a_commit_waits_if_the_user_has_saved_one_of_its_files(cli) {
        let bench = Workbench::initialised(&cli);
        bench.git(&["config", "merge.autoStash", "true"]);
        let sheet = bench.read(SCHEMATIC).replace("\"1k\"", "\"2k\"");
        waiting(&bench, &change_while(&bench, || bench.write(SCHEMATIC, &sheet)), &format!("in the way ({SCHEMATIC})"));
        assert_eq!((bench.read(SCHEMATIC), bench.status()), (sheet, format!(" M {SCHEMATIC}")));
    }

    fn a_commit_that_touches_what_can_run_code_always_waits(cli) {
        let bench = Workbench::initialised(&cli);
        bench.write_script("tools/pre-commit", "#!/bin/sh\ntrue\n");
        bench.write_script("run.txt", "#!/bin/sh\ntrue\n");
        bench.commit();
        bench.git(&["config", "core.hooksPath", "tools"]);
        let new = ["tools/steps.txt", "Makefile", ".github/workflows/a.md", ".gitattributes", "fw/CMakeLists.txt", "AGENTS.md"];
        let mut changes = vec![edit("tools/pre-commit", "true", "false"), edit("run.txt", "true", "false"), edit(CONFIG, "\"board\"", " \"board\"")];
        changes.extend(new.into_iter().chain(["docs/harmless.md"]).map(|path| create(path, "#\n")));
        bench.model.play(set_r1_and(changes));
        let result = bench.ask("Make R1 22k").ok();
        waiting(&bench, &result, "can run code");
        assert_says(summary(&result), &[&new[..], &["tools/pre-commit", "run.txt", CONFIG]].concat());
        assert!(!summary(&result).contains("harmless") && bench.status().is_empty());
    }
}

#[test]
fn a_commit_waits_for_whatever_else_is_in_the_way() {
    let bench = Workbench::initialised(&Cli::stand_in());
    let own = bench.git(&["branch", "--show-current"]);
    let cases: [(&dyn Fn(), &str); 5] = [
        (&|| _ = bench.git(&["switch", "--quiet", "--create", "same-commit"]), "no longer checked out"),
        (&|| _ = bench.git(&["reset", "--quiet", "--hard", "HEAD~"]), "has moved"),
        (&|| _ = bench.git(&["bisect", "start"]), "under way"),
        (&|| bench.write("hardware/_autosave-load.kicad_sch", ""), "unsaved changes"),
        (&|| bench.write(".git/index.lock", ""), "index.lock"),
    ];
    let start = bench.head();
    for (meanwhile, reason) in cases {
        waiting(&bench, &change_while(&bench, meanwhile), reason);
        _ = std::fs::remove_file(bench.repo.join(".git/index.lock"));
        for command in
            [&["bisect", "reset"][..], &["switch", "--quiet", "--force-create", &own, &start], &["clean", "--force"]]
        {
            bench.git(command);
        }
    }
}

#[test]
fn landing_runs_no_hook_and_works_on_a_detached_head() {
    let bench = Workbench::initialised(&Cli::stand_in());
    bench.git(&["switch", "--quiet", "--detach"]);
    for hook in ["post-merge", "post-commit", "reference-transaction", "post-index-change"] {
        bench.write_script(&format!(".git/hooks/{hook}"), "#!/bin/sh\n: > .git/ran\n");
    }
    assert_eq!(change_while(&bench, || {})["data"]["commit"], bench.head());
    assert!(!bench.repo.join(".git/ran").exists());
}

#[test]
fn an_open_kicad_stops_no_run_and_its_user_is_told_to_reload() {
    let bench = Workbench::initialised(&Cli::stand_in());
    ["~load.kicad_sch.lck", "~load.kicad_pcb.lck"].iter().for_each(|lock| bench.write(&format!("hardware/{lock}"), ""));
    let landed = change_while(&bench, || {});
    assert_says(summary(&landed), &["committed", &format!("KiCad has {SCHEMATIC} open"), "Revert"]);
}

fn change_while(bench: &Workbench, meanwhile: impl FnOnce()) -> Value {
    bench.ask_while(json!({"request": "Make R1 22k"}), set_r1("10k", "22k"), meanwhile).ok()
}

/// Gives the branch.
#[track_caller]
fn waiting(bench: &Workbench, result: &Value, reason: &str) -> String {
    assert_eq!(result["data"]["status"], "waiting", "{result:#}");
    let branch = result["data"]["branch"].as_str().unwrap();
    assert_says(summary(result), &[reason, &format!("git merge {branch}")]);
    assert_eq!(result["data"]["commit"], bench.git(&["rev-parse", branch]));
    assert!(!bench.read(SCHEMATIC).contains("22k"));
    branch.into()
}
