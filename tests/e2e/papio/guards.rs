//! papio's daemon is not confined, so what may be asked of it is the guard.

use std::fs;
use std::os::unix::fs::symlink;

use bulkhead_tests::papio::Answer;
use serde_json::{Value, json};

use super::{DATA, Papio, assert_says, works};

fn harmful_calls() -> Vec<(&'static str, Value, &'static str)> {
    let plain = [
        ("delivery submit", "j"),
        ("delivery cancel", "j"),
        ("delivery confirm-absent", "j"),
        ("delivery confirm-exists", "j r"),
        ("actions resolve", "1"),
        ("actions dismiss", "1"),
        ("actions open", ""),
        ("actions retry-publisher", "1"),
        ("grabs confirm", "g"),
        ("grabs identify", "g"),
        ("browser permit resolve", "p"),
        ("browser use", ""),
        ("adapter capture", "https://publisher.example/"),
        ("adapter captures purge", ""),
        ("jobs redrive", "j"),
        ("jobs refile", "j"),
        ("jobs cancel", "j"),
        ("jobs archive", "j"),
        ("watch remove", "1"),
        ("watch add", "spindles"),
        ("watch backfill add", ""),
        ("watch resume", "1"),
        ("watch digest clear", "1"),
    ];
    let flagged = [
        ("zotio import-backfill", json!({"apply": true}), ""),
        ("acquire", json!({"max-cost": 0.5}), "10.1/a"),
        ("acquire", json!({"access-mode": "delegated", "auto-import": false}), "10.1/a"),
        ("notify test", json!({"webhook": "true"}), "ready"),
        ("inbox decide", json!({"op": "dismiss"}), "i"),
        ("inbox decide", json!({"op": "acquire", "delete-grab": true}), "i"),
        ("jobs refile", json!({"dry-run": false}), "j"),
        ("watch add", json!({"mode": "alert", "kind": "backfill"}), ""),
        ("watch edit", json!({"limit-per-run": 50}), "1"),
        ("watch edit", json!({"oa-only": false}), "1"),
    ];
    plain.into_iter().map(|(name, args)| (name, json!({}), args)).chain(flagged).collect()
}

#[test]
fn spending_deleting_and_driving_the_browser_need_approval() {
    let papio = Papio::start();
    for (name, flags, args) in harmful_calls() {
        let outcome = papio.run(name, flags, args);
        assert_eq!(outcome.structured["error"]["code"], "policy_denied", "{name}: {}", outcome.text);
    }
    assert_eq!(changes(&papio), [""; 0]);
}

/// The command lines without those that only look something up for a review.
fn changes(papio: &Papio) -> Vec<String> {
    let is_lookup = |line: &String| {
        line.starts_with("jobs|get|") || ["watch|list|--json", "zotio|import-backfill|--json"].contains(&line.as_str())
    };
    papio.daemon.take_lines().into_iter().filter(|line| !is_lookup(line)).collect()
}

#[test]
fn the_admin_can_waive_or_demand_approval() {
    let papio = Papio::with("approval.waive = \"papio.*\"\napproval.require = \"papio.jobs_retry\"");
    for (name, flags, args) in harmful_calls() {
        papio.run(name, flags, args);
        assert_eq!(changes(&papio).len(), 1, "{name}");
    }
    papio.run("jobs retry", json!({}), "j").refused("policy_denied");
}

#[test]
fn searching_acquiring_reading_and_previews_need_none() {
    let papio = Papio::start();
    let calls = [
        ("search", json!({"oa-only": true}), "'sleep spindles'"),
        ("acquire", json!({}), "10.1/a"),
        ("acquire", json!({"auto-import": true}), "10.1/a"),
        ("acquire", json!({"from-digest": 3}), ""),
        ("inbox decide", json!({"op": "acquire", "delete-grab": false}), "i"),
        ("watch add", json!({"mode": "alert"}), "spindles"),
        ("watch edit", json!({"label": "Sleep"}), "1"),
        ("zotio plan", json!({}), "j"),
        ("zotio import-backfill", json!({"apply": false}), ""),
        ("notify test", json!({}), "ready"),
        ("actions open", json!({"dry-run": true}), ""),
        ("jobs refile", json!({"dry-run": true}), "j"),
        ("campaign report", json!({}), "campaign_1"),
    ];
    for (name, flags, args) in calls {
        papio.run(name, flags, args).ok();
    }
}

#[test]
fn the_admin_sees_and_can_end_imports_without_a_preview() {
    let papio = Papio::start();
    let report = papio.sandbox.run(["plugin", "inspect", "papio"]).ok();
    assert_says(report.lines().find(|line| line.starts_with("settings.auto_import")).unwrap(), "true");
    papio.sandbox.run(["grant", "papio", "settings.auto_import=false"]).ok();

    let importing = [
        ("acquire", json!({"auto-import": true}), "10.1/a"),
        ("acquire", json!({"from-digest": 3}), ""),
        ("acquire", json!({"from-zotio": true}), ""),
        ("inbox decide", json!({"op": "acquire"}), "i"),
        ("watch add", json!({}), "spindles"),
        ("watch add", json!({"mode": "alert", "kind": "backfill"}), ""),
        ("watch backfill add", json!({}), ""),
        ("watch run", json!({}), "1"),
        ("watch resume", json!({}), "1"),
    ];
    for (name, flags, args) in importing {
        assert_says(&papio.run(name, flags, args).refused("not_granted"), "settings.auto_import=true");
    }
    papio
        .client
        .call("papio_acquire_batch", json!({"works": works(&["10.1/a"]), "auto_import": true}))
        .refused("not_granted");
    papio.acquire(&["10.1/a"]);
    papio.run("acquire", json!({}), "10.1/a").ok();
    papio.run("watch add", json!({"mode": "alert"}), "spindles").ok();
    assert_eq!(
        changes(&papio),
        [
            "acquire|--json|--batch=-|--auto-import=false",
            "acquire|--json|--auto-import=false|--|10.1/a",
            "watch|add|--json|--mode=alert|--|spindles"
        ]
    );
}

#[test]
fn paths_are_pinned_to_granted_folders() {
    let papio = Papio::start();
    let (list, secret) =
        (papio.sandbox.write("Mes articles/a.ris", "TY  - JOUR"), papio.sandbox.write("private/a.ris", ""));
    assert_says(&papio.run("acquire", json!({"batch": list}), "").refused("not_granted"), "dirs.files=");
    papio.sandbox.run(["grant", "papio", "dirs.files=~/Mes articles"]).ok();
    symlink(papio.sandbox.path("private"), papio.sandbox.path("Mes articles/link")).unwrap();

    for path in [secret.to_str().unwrap(), "../private/a.ris", "link/a.ris", "~/.config/papio/config.toml"] {
        papio.run("acquire", json!({"batch": path}), "").refused("not_granted");
        papio.run("bundle export", json!({"output": path}), "j").refused("not_granted");
        papio.run("campaign import", json!({}), path).refused("not_granted");
        papio.run("search acquire", json!({}), path).refused("not_granted");
        papio.run("search save", json!({}), &format!("{path} query")).refused("not_granted");
    }
    assert_eq!(papio.daemon.take_lines(), [""; 0]);

    assert_eq!(papio.run("acquire", json!({"batch": "a.ris"}), "").ok()["flags"]["batch"], json!(list));
    let bundle = papio.run("bundle export", json!({"output": "~/Mes articles/out"}), "j").ok();
    assert_eq!(bundle["flags"]["output"], json!(papio.sandbox.path("Mes articles/out")));
    papio.run("search save", json!({}), "hits.json spindles").ok();
    assert_eq!(fs::read_to_string(papio.sandbox.path("Mes articles/hits.json")).unwrap(), "spindles");
}

#[test]
fn a_granted_folder_is_no_way_into_the_data_folder() {
    for folder in [".local".to_owned(), DATA.into(), format!("{DATA}/zotio")] {
        let papio = Papio::with(&format!("dirs.files = \"~/{folder}\""));
        papio.sandbox.folder(&folder);
        assert_says(&papio.run("search save", json!({}), "hits.json spindles").refused("forbidden"), "overlaps");
    }
}

#[test]
fn a_spending_limit_inside_a_batch_needs_approval_too() {
    let papio = Papio::with("dirs.files = \"~/lists\"");
    let submit = |lines: &str| {
        papio.sandbox.write("lists/works.jsonl", lines);
        papio.run("acquire", json!({"batch": "works.jsonl"}), "")
    };
    submit("{\"doi\": \"10.1/a\", \"title\": \"max_cost_usd\"}\r\n").ok();
    submit("\u{feff}{\"doi\": \"10.1/a\", \"MAX_\\u0063ost_usd\": 9}\r\n").refused("policy_denied");
    submit("{\"doi\": \"10.1/a\"}\n[{\"work\": {\"access_mode_override\": \"delegated\"}}]").refused("policy_denied");
    let works = json!({"works": [{"doi": "10.1/a", "max_cost_usd": 9}]});
    assert_says(&papio.client.call("papio_acquire_batch", works).refused("invalid_argument"), "max_cost_usd");
}

#[test]
fn the_command_line_reaches_only_what_its_command_needs() {
    let papio = Papio::with("dirs.files = \"~/lists\"");
    let reading = |path| Answer { reads: vec![papio.sandbox.write(path, "")], ..Answer::json(true) };
    let writing = |path: &str| Answer { writes: vec![(path.into(), String::new())], ..Answer::json(true) };
    papio.acquire(&["10.1/a"]);
    papio.daemon.script("status", reading(".config/papio/other.toml"));
    papio.run("status", json!({}), "").ok();
    let attempts = [
        ("status", reading("private/secret")),
        ("status", reading("lists/a.ris")),
        ("status", writing("batches/batch.json")),
        ("acquire", writing("papio.db")),
        ("acquire", writing("../../../.config/papio/config.toml")),
    ];
    for (name, answer) in attempts {
        papio.daemon.script(name, answer);
        assert_says(&papio.run(name, json!({}), "").refused("error"), "permission denied");
    }
}
