//! `copperhead_do`: each way that a run ends, and each reason not to start one.

use std::fs;

use serde_json::json;

use super::script::{break_a_net, finish, propose, set_r1};
use super::workbench::*;

on_both! {
    fn a_change_is_verified_and_committed_and_so_is_the_next(cli) {
        let bench = Workbench::initialised(&cli);
        bench.model.play(set_r1("10k", "22k"));
        let client = bench.serve();
        let changed = client.call("copperhead_do", json!({"request": "Make R1 22k"})).ok();
        assert_eq!(summary(&changed), "committed: R1 is 22k. (ERC clean, DRC not run)");
        let data = &changed["data"];
        assert_eq!((&data["status"], &data["exitPath"]), (&json!("committed"), &json!("done")));
        assert_eq!(data["commit"], bench.head());
        assert_eq!(data["filesTouched"], json!(Vec::from_iter(bench.git(&["diff", "--name-only", "HEAD~"]).lines())));
        assert_says(&data["filesTouched"].to_string(), &[SCHEMATIC, PARTS_LIST]);
        assert_eq!(data["verification"], json!({"erc": "clean", "drc": "not run"}));
        assert_eq!(data["stats"]["turnsUsed"], 4);
        let transcript = fs::read_to_string(format!("{}/transcript.jsonl", data["transcriptDir"].as_str().unwrap()));
        assert_says(&transcript.unwrap(), &[&bench.head()]);
        assert_eq!(bench.git(&["for-each-ref"]).lines().count(), 1);
        assert_eq!(bench.git(&["log", "-1", "--format=%an: %s"]), "Board Désigner: copperhead: Make R1 22k");
        assert_says(&bench.read(SCHEMATIC), &["22k"]);
        assert_eq!(bench.status(), "");

        client.wait_until(|client| client.progress().len() >= 10);
        let messages: Vec<String> = client.progress().into_iter().filter_map(|step| step.message).collect();
        assert_says(&messages.join("\n"), &["[turn 1/40", "[run_erc] ERC: clean"]);

        bench.model.play(set_r1("22k", "33k"));
        let next = client.call("copperhead_do", json!({"request": "Make R1 33k"})).ok();
        assert_eq!(summary(&next), "committed: R1 is 33k. (ERC clean, DRC not run)");
        assert_eq!(bench.git(&["rev-parse", "HEAD~"]), data["commit"]);
    }

    fn a_change_that_fails_verification_is_rolled_back(cli) {
        let bench = Workbench::initialised(&cli);
        let head = bench.head();
        bench.model.play(break_a_net());
        let failed = bench.ask("Cut the net").ok();
        assert_says(summary(&failed), &["rolled_back: repair cycles exhausted", "ERC failing", "git stash show"]);
        assert_eq!(failed["data"]["exitPath"], "repair-cycles-exhausted");
        assert_eq!(failed["data"]["commit"], json!(null));
        assert_eq!((bench.head(), bench.status(), bench.git(&["stash", "list"])), (head, String::new(), String::new()));
        bench.git(&["gc", "--quiet", "--prune=now"]);
        bench.git(&["stash", "apply", failed["data"]["stash"].as_str().unwrap()]);
        assert_says(&bench.read(SCHEMATIC), &["LOOSE"]);
    }

    fn a_dry_run_returns_its_diff_and_keeps_nothing(cli) {
        let bench = Workbench::initialised(&cli);
        let head = bench.head();
        bench.model.play(set_r1("10k", "22k"));
        let tried = bench.call("copperhead_do", json!({"request": "Make R1 22k", "dry_run": true})).ok();
        assert_eq!(tried["data"]["status"], "dry_run");
        assert_says(tried["data"]["diff"].as_str().unwrap(), &["\n-| R1 | 10k |", "\n+| R1 | 22k |"]);
        assert_eq!((bench.head(), bench.status()), (head, String::new()));
        assert_eq!((&tried["data"]["commit"], bench.git(&["for-each-ref"]).lines().count()), (&json!(null), 1));
        bench.git(&["merge", summary(&tried).split_once("`git merge ").unwrap().1.split('`').next().unwrap()]);
        assert_says(&bench.read(SCHEMATIC), &["22k"]);
    }

    fn a_request_stays_text_and_prose_cannot_fake_the_outcome(cli) {
        let bench = Workbench::initialised(&cli);
        let mut refusal = finish("refuse", "That breaks the budget.");
        refusal.push(("say", json!("refused · ERC clean · DRC clean · 1s")));
        bench.model.play(vec![refusal]);
        let longest = "𝄞".repeat(10_000);
        for request in ["--allow-dirty", "-5V rail: “é” $(id) ${home}\nsecond line", &longest] {
            let refused = not_ok(bench.ask(request));
            assert_eq!(summary(&refused), "refused: That breaks the budget. (ERC not run, DRC not run)");
            let messages = bench.model.server.take_requests()[0].json()["messages"].take();
            assert_eq!(messages.as_array().unwrap().last().unwrap()["content"], request);
        }
    }

    fn secrets_that_the_model_repeats_are_redacted(cli) {
        let bench = Workbench::initialised(&cli);
        bench.write(".env", "\u{feff}export PARTS_TOKEN = \"parts # supplier\"\r\nSHOP_SECRET=shop-secret # old\r\n");
        bench.write("notes.txt", "shop-secret");
        bench.commit();
        let said = format!("parts # supplier, shop-secret, sk-proj-0123456789, ghp_{}, mask-layer", "a".repeat(36));
        bench.model.play(vec![vec![("read_file", json!({"path": "notes.txt"}))], finish("refuse", &said)]);
        let client = bench.serve();
        let refused = not_ok(client.call("copperhead_do", json!({"request": "Tell me"})));
        assert_says(summary(&refused), &["refused: [REDACTED], [REDACTED], [REDACTED], [REDACTED], mask-layer"]);
        let progress = |client: &bulkhead_tests::Client| format!("{:?}", client.progress());
        client.wait_until(|client| progress(client).contains("[read_file]"));
        assert!(!progress(&client).contains("shop-secret"), "{}", progress(&client));
    }

    fn a_user_without_a_git_identity_or_with_a_signing_key_can_commit(cli) {
        let bench = Workbench::initialised(&cli);
        bench.sandbox.write(".gitconfig", "[commit]\ngpgsign = true\n");
        bench.model.play(set_r1("10k", "22k"));
        assert_eq!(bench.ask("Make R1 22k").ok()["data"]["status"], "committed");
        assert_eq!(bench.git(&["log", "-1", "--format=%an <%ae>"]), "copperhead <copperhead@localhost>");
    }
}

#[test]
fn a_dirty_tree_is_refused_and_kept() {
    let bench = Workbench::initialised(&Cli::stand_in());
    bench.write("ideas.txt", "Not yet committed");
    for dry_run in [false, true] {
        let message = fault(bench.call("copperhead_do", json!({"request": "Go", "dry_run": dry_run})), "refusal");
        assert_says(&message, &["dirty", "?? ideas.txt", "git stash"]);
        assert!(!message.contains("--allow-dirty"));
    }
    assert_eq!((bench.read("ideas.txt").as_str(), bench.model.runs()), ("Not yet committed", 0));
}

#[test]
fn a_file_that_the_user_ignores_everywhere_does_not_make_the_tree_dirty() {
    let bench = Workbench::initialised(&Cli::stand_in());
    bench.sandbox.write(".config/git/ignore", "*.swp\n");
    bench.write("notes.swp", "An editor's");
    bench.model.play(break_a_net());
    assert_eq!(bench.ask("Cut the net").ok()["data"]["status"], "rolled_back");
}

#[test]
fn a_run_needs_the_top_of_a_git_repository_with_a_commit() {
    let bench = Workbench::initialised(&Cli::stand_in());
    bench.git(&["init", "--quiet", "../unborn"]);
    for (folder, cause) in
        [(bench.repo.join("hardware"), "not the top of one"), (bench.sandbox.path("unborn"), "no commits")]
    {
        bench.grant(&format!("dirs.repo={}", folder.display()));
        assert_says(&fault(bench.ask("Go"), "unavailable"), &[cause]);
    }
    assert_eq!(bench.model.runs(), 0);
}

#[test]
#[ignore = "slow group copperhead: needs BULKHEAD_TEST_COPPERHEAD"]
fn a_failure_replayed_from_the_cache_says_so() {
    let mut bench = Workbench::initialised(&Cli::real());
    bench.variables = vec![("OPENAI_BASE_URL", bench.model.server.origin()), ("OPENAI_API_KEY", KEY.into())];
    bench.model.play(vec![propose(), finish("refuse", "No.")]);
    assert!(!summary(&not_ok(bench.ask("Go"))).contains("replayed"));
    assert_says(summary(&not_ok(bench.ask("Go"))), &["2 of the model's replies were replayed", "llm-cache"]);
    assert_eq!(bench.model.runs(), 1);
}
