//! What copperhead can reach and see: a copy of the repository, without what is private.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::script::{Model, break_a_net, create, edit, finish, propose, set_r1_and};
use super::workbench::*;

#[test]
fn no_command_reaches_the_repository_and_only_runs_reach_a_model() {
    let mut bench = Workbench::initialised(&Cli::stand_in());
    bench.variables.push(("UNRELATED_TOKEN", "not-for-children".into()));
    let mut private = [SCHEMATIC, ".git/HEAD"].map(|file| bench.repo.join(file)).to_vec();
    private.extend([bench.sandbox.write("private.txt", "Outside the grant"), bench.sandbox.path(".gitconfig")]);
    let other = Model::start();
    let aim = |model: &Model| bench.steer("probe", &json!({"read": private, "connect": model.server.address()}));
    let assert_confined = |probe: &Value, may_write: bool| {
        assert_eq!([&probe["wrote"], &probe["read"], &probe["connected"]], [may_write, false, false], "{probe:#}");
        let variables = probe["variables"].to_string();
        assert!(!variables.contains(KEY) && !variables.contains("not-for-children"), "{variables}");
    };

    aim(&bench.model);
    for (tool, may_write) in [("copperhead_check", false), ("copperhead_sync", false), ("copperhead_init", true)] {
        assert_confined(&bench.call(tool, json!({})).ok()["data"]["probe"], may_write);
    }
    assert_confined(&bench.call("copperhead_doctor", json!({})).ok()["data"]["checks"][0]["probe"], false);
    assert_eq!(bench.model.server.connections(), 0);

    aim(&other);
    bench.model.play(vec![vec![("probe", json!({}))], finish("refuse", "Seen enough.")]);
    not_ok(bench.ask("Look around"));
    let told = bench.model.server.requests()[1].json()["messages"][2]["content"].take();
    assert_confined(&serde_json::from_str(told.as_str().unwrap()).unwrap(), true);
    assert_eq!(other.server.connections(), 0);
}

on_both! {
    fn the_model_finds_no_secret(cli) {
        let bench = Workbench::initialised(&cli);
        bench.write(".gitignore", ".env\n.env.local\nprivate/\n");
        bench.write("notes.md", "MARK-public");
        let hidden = [".env", ".env.local", "private/prices.md", "firmware/.env.production", "firmware/secrets.h", "deploy.pem"];
        hidden.iter().for_each(|file| bench.write(file, "TOKEN=MARK-hidden\n"));
        symlink(".env", bench.repo.join("relative.md")).unwrap();
        symlink(bench.repo.join(".env"), bench.repo.join("absolute.md")).unwrap();
        bench.git(&["remote", "add", "origin", "https://user:MARK-hidden@git.example/board.git"]);
        bench.commit();

        let files = hidden.into_iter().chain([".git/config", "relative.md", "absolute.md"]);
        let reads = files.map(|file| ("read_file", json!({"path": file})));
        bench.model.play(vec![reads.chain([("search", json!({"pattern": "MARK-"}))]).collect(), finish("done", "Seen.")]);
        assert_eq!(bench.ask("Look around").ok()["data"]["status"], "committed");
        let told = bench.told_to_the_model();
        assert!(told.contains("MARK-public") && !told.contains("MARK-hidden"), "{told}");
        // What was withheld is still in the commit.
        assert_eq!(bench.git(&["diff", "--name-only", "--diff-filter=D", "HEAD~"]), "");
    }

    fn a_check_passes_no_secret_on(cli) {
        let bench = Workbench::initialised(&cli);
        // KiCad puts the value of a variable into its messages, and copperhead quotes a document that is wrong.
        bench.write(".env", "SUPPLIER=MARK-hidden\n| Refdes | Value |\n|---|---|\n| R1 | MARK-hidden |\n");
        bench.replace(SCHEMATIC, "\"TOP\" (shape passive) (at 127", "\"${SUPPLIER}\" (shape passive) (at 127");
        std::fs::remove_file(bench.repo.join(PARTS_LIST)).unwrap();
        symlink("../.env", bench.repo.join(PARTS_LIST)).unwrap();
        if !cli.is_real {
            bench.steer("probe", &json!({"read": [], "connect": ""}));
        }
        for tool in ["copperhead_check", "copperhead_sync", "copperhead_doctor"] {
            let outcome = bench.call(tool, json!({}));
            assert!(outcome.structured["data"].is_object() && !outcome.text.contains("MARK-hidden"), "{}", outcome.text);
        }
    }

    fn an_ignored_file_is_never_changed(cli) {
        let bench = Workbench::initialised(&cli);
        bench.write(".gitignore", "prices.md\n");
        bench.sandbox.write(".config/git/ignore", "todo.md\n");
        bench.commit();
        ["prices.md", "todo.md"].iter().for_each(|file| bench.write(file, "Mine"));
        let attempts = vec![edit("prices.md", "Mine", "Theirs"), create("prices.md", "Theirs"), create("todo.md", "Theirs")];
        let mut failing = break_a_net();
        failing[1].extend(attempts.clone());
        for (script, status) in [(failing, "rolled_back"), (set_r1_and(attempts), "committed")] {
            bench.model.play(script);
            let ended = bench.ask(status).ok();
            assert_eq!([&ended["data"]["status"], &json!([bench.read("prices.md"), bench.read("todo.md")])], [&json!(status), &json!(["Mine", "Mine"])]);
            if status == "committed" {
                assert_eq!(ended["data"]["leftOut"], json!(["prices.md", "todo.md"]));
            }
        }
    }

    fn the_model_can_neither_reach_gits_files_nor_get_round_the_pre_commit_check(cli) {
        let bench = Workbench::initialised(&cli);
        let tampering = vec![
            create(HOOK, "#!/bin/sh\n"),
            create(".git/config", "[core]\nhooksPath = nowhere\n"),
            create(".env", "COPPERHEAD_KICAD_CLI=./tool.sh\n"),
        ];
        bench.model.play(vec![propose(), tampering, vec![("check_drift", json!({}))], finish("done", "Tidied up.")]);
        bench.replace(SCHEMATIC, "\"TOP\" (shape passive) (at 127", "\"LOOSE\" (shape passive) (at 127");
        bench.commit();
        let before = (bench.read(HOOK), bench.read(".git/config"), bench.head());
        let failed = bench.call("copperhead_do", json!({"request": "Tidy up", "fix_existing": true})).ok();
        assert_eq!(failed["data"]["exitPath"], "commit-failed");
        assert_eq!((bench.read(HOOK), bench.read(".git/config"), bench.head()), before);
        assert!(!bench.repo.join(".env").exists());
    }
}

#[test]
fn a_run_plants_nothing_beside_its_transcript() {
    let bench = Workbench::initialised(&Cli::stand_in());
    let planted =
        ["conftest.py", ".envrc", ".gitignore", "x/.vscode/tasks.json"].map(|name| format!(".copperhead/runs/{name}"));
    bench.model.play(set_r1_and(planted.iter().map(|path| create(path, "!*\n")).collect()));
    assert_eq!(bench.ask("Make R1 22k").ok()["data"]["status"], "committed");
    assert_eq!(
        planted.map(|path| std::fs::read_to_string(bench.repo.join(path)).ok()),
        [None, None, Some("*\n".into()), None]
    );
}
