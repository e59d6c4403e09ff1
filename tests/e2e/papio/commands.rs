use bulkhead_tests::papio::Answer;
use bulkhead_tests::test_data;
use serde_json::{Value, json};

use super::daemon::refusal;
use super::{Papio, assert_says, column, text};

fn search(papio: &Papio, arguments: Value) -> Value {
    papio.client.call("papio_command_search", arguments).ok()
}

#[test]
fn the_default_surface_is_five_tools() {
    let papio = Papio::start();
    let tools = papio.client.tools();
    let hints = |hint: &str| -> Vec<&str> {
        tools.iter().filter(|tool| tool["annotations"][hint] == true).map(|tool| text(&tool["name"])).collect()
    };
    assert_eq!(tools.len(), 5);
    assert_eq!(hints("readOnlyHint"), ["papio_command_search", "papio_batch_wait", "papio_changes"]);
    assert_eq!(hints("destructiveHint"), ["papio_command_run"]);
}

#[test]
fn search_lists_matches_and_describes() {
    let papio = Papio::start();
    let all = search(&papio, json!({}));
    let names = column(&all, "name");
    assert_eq!(names.len(), 100);
    assert!(names.iter().map(text).is_sorted());
    assert_eq!(all[0].as_object().unwrap().keys().collect::<Vec<_>>(), ["name", "summary", "read_only"]);

    assert_eq!(column(&search(&papio, json!({"query": " ZOTIO P "})), "name"), ["zotio plan", "zotio preflight"]);
    assert_eq!(column(&search(&papio, json!({"query": "read a paper's", "name": " "})), "name"), ["artifacts text"]);
    assert_eq!(search(&papio, json!({"query": "no such words"})), json!([]));

    let details = search(&papio, json!({"name": "artifacts text", "query": "zotio"}));
    assert_eq!((&details["read_only"], &details["takes_args"]), (&json!(true), &json!(true)));
    assert_eq!(column(&details["flags"], "name"), ["max-bytes", "pages", "sha256"]);
    assert_eq!(column(&details["flags"], "type"), ["int", "string", "bool"]);
    assert_eq!(column(&details["flags"], "default"), [json!("131072"), json!(null), json!("false")]);
    assert_eq!(search(&papio, json!({"name": "version"}))["flags"], json!([]));
    assert_says(text(&search(&papio, json!({"name": "zotio apply"}))["approval"]), "Zotero");
    for name in ["Zotio apply", "zotio  apply", "zotio", "daemon stop", "teleport"] {
        papio.client.call("papio_command_search", json!({"name": name})).refused("not_found");
    }
    assert_eq!(papio.daemon.take_lines(), [""; 0]);
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA"]
fn the_table_agrees_with_the_recorded_command_tree() {
    let file = test_data("contracts/papio/commands.json");
    let tree: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let papio = Papio::start();
    let mut offered = Vec::new();
    for command in tree["commands"].as_array().unwrap() {
        let name = text(&command["name"]);
        if command["hidden"] == true || ["adapter repair", "bench"].contains(&name) {
            assert_says(&papio.run(name, json!({}), "").refused("not_found"), "terminal");
            continue;
        }
        let mut ours = search(&papio, json!({"name": name}));
        assert_eq!(
            (&ours["read_only"], &ours["takes_args"]),
            (&command["read_only"], &command["takes_args"]),
            "{name}"
        );
        let arity = ours["args"].as_str().map_or(0, |usage| usage.split(' ').count());
        assert_eq!(arity, command["args"].as_array().unwrap().len(), "{name}");
        let inherited = command["inherited_flags"].as_array().map(|flags| column(&json!(flags), "name"));
        let flags = ours["flags"].as_array_mut().unwrap();
        flags.retain(|flag| !inherited.iter().flatten().any(|name| *name == flag["name"]));
        let flags = flags.iter().map(|flag| {
            json!({"name": flag["name"], "type": flag["type"], "default": flag["default"].as_str().unwrap_or_default()})
        });
        assert_eq!(flags.collect::<Value>(), command["flags"], "{name}");
        offered.push(name);
    }
    assert_eq!(column(&search(&papio, json!({})), "name"), offered);
}

#[test]
fn each_flag_is_one_word_and_positionals_follow_the_separator() {
    let papio = Papio::start();
    let flags = json!({
        "title": "--config=/tmp/x \"Über\" $(id)\n", "year": 2020.0, "pmid": 123, "force": false, "label": "", "isbn": null,
        "author": ["Smith, J", "O\"Neil", "Li"], "source": "arxiv,core", "keys": ["a,b"], "limit": "5",
    });
    let result = papio.run("acquire", flags, r#"'10.1/a b'"#).ok();
    assert_eq!(result["args"], json!(["10.1/a b"]));
    let expected = "acquire|--json|--title=--config=/tmp/x \"Über\" $(id)\n|--year=2020|--pmid=123|--force=false|\
        --author=\"Smith, J\"|--author=\"O\"\"Neil\"|--author=Li|--source=arxiv,core|--keys=a,b|--limit=5|--|10.1/a b";
    assert_eq!(papio.daemon.take_lines(), [expected]);

    papio.client.call("papio_command_run", json!({"name": "status", "flags": null})).ok();
    papio.run("jobs receipt", json!({}), "job_1").ok();
    papio.run("zotio plan", json!({}), "job_1\tjob_2").ok();
    assert_eq!(
        papio.daemon.take_lines(),
        ["status|--json", "jobs|receipt|--json|--|job_1", "zotio|plan|--json|--|job_1|job_2"]
    );
}

#[test]
fn a_value_never_becomes_a_flag_or_a_subcommand() {
    let papio = Papio::start();
    let smuggled = papio.run("artifacts get", json!({"sha256": "--config=/tmp/x"}), "job_1");
    assert_says(&smuggled.refused("invalid_argument"), "true or false");
    assert_says(&papio.run("watch digest", json!({}), "clear 1").refused("invalid_argument"), "has 2 words");
    papio.run("inbox", json!({}), "decide item").refused("invalid_argument");
    papio.run("adapter captures", json!({}), "purge").refused("invalid_argument");
    assert_eq!(papio.daemon.take_lines(), [""; 0]);

    assert_eq!(papio.run("search", json!({}), "save").ok()["command"], "search");
    assert_eq!(papio.daemon.take_lines(), ["search|--json|--|save"]);
}

#[test]
fn bad_calls_are_refused_before_papio_runs() {
    let papio = Papio::start();
    let cases = [
        (" ", json!({}), "", "blank"),
        ("status", json!({"config": "/tmp/x"}), "", "the admin chooses"),
        ("status", json!({"json": false}), "", "always JSON"),
        ("status", json!({"help": true}), "", "its flags are follow"),
        ("jobs list", json!({"--limit": 1}), "", "its flags are consumer, limit, state"),
        ("jobs list", json!({"limit": 1.5}), "", "a whole number"),
        ("jobs list", json!({"state": ["a", "b"]}), "", "a string"),
        ("jobs list", json!({"state": {"a": 1}}), "", "a string"),
        ("jobs list", json!([1]), "", "flags"),
        ("acquire", json!({"max-cost": "NaN"}), "", "a number"),
        ("acquire", json!({"batch": "-"}), "", "papio_acquire_batch"),
        ("jobs get", json!({}), "--config /tmp/x", "looks like a flag"),
        ("jobs get", json!({}), "'--json=false'", "looks like a flag"),
        ("jobs get", json!({}), r"\-h", "looks like a flag"),
        ("jobs get", json!({}), "", "<job-id>"),
        ("search", json!({}), "two words", "put quotes"),
    ];
    for (name, flags, args, words) in cases {
        assert_says(&papio.run(name, flags, args).refused("invalid_argument"), words);
    }
    for name in ["init", "config init", "daemon", "daemon status", "mcp", "jobs supply-pdf", "zotio tags retractions"] {
        assert_says(&papio.run(name, json!({}), "").refused("not_found"), "terminal");
    }
    assert_says(&papio.run("zotio", json!({}), "apply").refused("not_found"), "zotio apply, ");
    assert_says(&papio.run("status", json!({"follow": true}), "").refused("forbidden"), "never ends");
    assert_says(
        &papio.run("jobs filing retry", json!({"destination": "/tmp"}), "j").refused("forbidden"),
        "unconfined",
    );
    papio.run("export ledger", json!({"output": "/tmp/x"}), "").refused("invalid_argument");
    assert_eq!(papio.daemon.take_lines(), [""; 0]);
}

#[test]
fn a_papers_text_is_paged_and_its_refusals_keep_their_class() {
    let papio = Papio::start();
    let page = json!({
        "text": "\u{1}".repeat(131_071) + "\u{c}", "first_page": 2, "last_page": 3, "pages_total": 9, "chars": 131_072,
        "truncated": true, "ocr_used": false,
    });
    papio.daemon.script("artifacts text", Answer::json(&page));
    assert_eq!(papio.run("artifacts text", json!({"pages": "2-5"}), "job_1").ok(), page);
    papio.run("artifacts text", json!({"pages": 5, "max-bytes": 1000, "sha256": true}), "ab12").ok();
    assert_eq!(
        papio.daemon.take_lines(),
        [
            "artifacts|text|--json|--pages=2-5|--|job_1",
            "artifacts|text|--json|--pages=5|--max-bytes=1000|--sha256=true|--|ab12"
        ]
    );
    for class in ["job_state", "not_eligible", "quarantined", "not_found", "tool_unavailable"] {
        let class = format!("artifact_text_{class}");
        papio.daemon.script("artifacts text", refusal("precondition_failed", "refused", Some(&class)));
        assert_eq!(
            papio.run("artifacts text", json!({}), "job_1").error(),
            json!({"error": {"code": "precondition_failed", "message": "refused", "error_class": class}})
        );
    }
}

#[test]
fn results_failures_and_notices_are_kept_apart() {
    let papio = Papio::start();
    let answering = |answer: Answer| {
        papio.daemon.script("pulse", answer);
        papio.run("pulse", json!({}), "")
    };
    let printing = |stdout: &str| Answer { stdout: stdout.into(), ..Answer::default() };
    assert_eq!(
        answering(printing("A line first\n{\"a\":1}\n").failing(0, "papio: version skew")).ok(),
        json!({"a": 1})
    );
    papio.client.wait_until(|client| client.stderr().contains("version skew"));
    assert_eq!(
        answering(Answer::json(json!({"outcome": "conflict"})).failing(1, "papio: it did not apply")).error(),
        json!({"error": {"code": "error", "message": "it did not apply"}, "result": {"outcome": "conflict"}})
    );
    assert_eq!(
        answering(Answer::default().failing(1, "papio: internal: failed [zotero_down: open Zotero]")).error(),
        json!({"error": {"code": "internal", "message": "failed", "error_class": "zotero_down", "hint": "open Zotero"}})
    );
    assert_says(&answering(printing("plain words")).refused("failed"), "not JSON: plain words");
    assert_says(&answering(Answer::default().failing(2, "panic: boom")).refused("failed"), "code 2: panic: boom");
}

#[test]
fn documents_come_back_as_text() {
    let papio = Papio::start();
    assert_eq!(papio.run("export job", json!({"format": "ris"}), "a b").ok(), json!({"text": "# export job\n"}));
    assert_eq!(
        papio.run("batch report", json!({"markdown": true}), "latest").ok(),
        json!({"text": "# batch report\n"})
    );
    assert_eq!(papio.daemon.take_lines(), ["export|job|--format=ris|--|a|b", "batch|report|--markdown=true|--|latest"]);
}

#[test]
fn what_the_installed_papio_lacks_is_named() {
    let papio = Papio::start();
    papio.daemon.state().lacks.push("artifacts text");
    let message = papio.run("artifacts text", json!({}), "job_1").refused("unsupported");
    assert_says(&message, "(0.0.0-stand-in) has no command `artifacts text`; upgrade papio");
    papio.daemon.script("activity", refusal("invalid_argument", "unknown flag: --before-seq", None));
    assert_says(&papio.run("activity", json!({"before-seq": 3}), "").refused("unsupported"), "no flag `before-seq`");
    papio.daemon.script("activity", refusal("invalid_argument", "unknown job", None));
    papio.run("activity", json!({}), "").refused("invalid_argument");
}

#[test]
fn search_has_only_what_the_installed_papio_has() {
    let papio = Papio::start();
    let all = column(&search(&papio, json!({})), "name");
    papio.daemon.state().lacks.extend(["artifacts text", "campaign", "jobs archive", "activity --before-seq"]);
    let left = column(&search(&papio, json!({})), "name");
    let gone: Vec<_> = all.iter().filter(|name| !left.contains(name)).map(text).collect();
    assert_eq!((gone.len(), gone[0], gone[1], gone[8]), (9, "artifacts text", "campaign import", "jobs archive"));
    assert_eq!(search(&papio, json!({"query": "artifacts text"})), json!([]));
    papio.client.call("papio_command_search", json!({"name": "campaign run"})).refused("unsupported");
    assert_eq!(column(&search(&papio, json!({"name": "activity"}))["flags"], "name"), ["job", "limit"]);
    // Nobody is asked to approve it.
    papio.run("jobs archive", json!({}), "j").refused("unsupported");
    assert!(!papio.client.instructions().contains("artifacts text"));

    assert_says(&papio.sandbox.run(["doctor"]).stdout, "it has 91 of the 100 commands");
    papio.sandbox.run(["grant", "papio", "settings.surface=mirror"]).ok();
    let diagnosis = papio.sandbox.run(["doctor"]).stdout;
    gone.iter().for_each(|name| assert_says(&diagnosis, &format!("papio_{}", name.replace(' ', "_"))));
    let mirror = papio.sandbox.serve(&[]);
    assert!(mirror.tool_names().contains(&"papio_artifacts_text".into()));
    papio.daemon.script("doctor", Answer::json(json!({"ok": true, "checks": []})));
    assert_says(text(&mirror.call("papio_doctor", json!({})).ok()["checks"][0]["detail"]), "papio_artifacts_text");
}

#[test]
fn an_unknown_command_needs_the_admin_and_then_approval() {
    let papio = Papio::start();
    let flags = json!({"deep": true, "tag": ["a", 2], "note": "--config=x"});
    let message = papio.run("jobs audit", flags.clone(), "job_1").refused("not_found");
    assert_says(&message, "bulkhead grant papio 'settings.extra_commands=jobs audit'");
    for name in ["jobs audit", "jobs later", "daemon stop", "browser use"] {
        papio.sandbox.run(["grant", "papio", &format!("settings.extra_commands={name}")]).ok();
    }
    assert_eq!(column(&search(&papio, json!({"query": "jobs audit"})), "read_only"), [false]);
    papio.run("jobs audit", flags.clone(), "job_1").refused("policy_denied");

    papio.sandbox.run(["grant", "papio", "approval.waive=papio.extra"]).ok();
    papio.run("jobs audit", flags, "job_1").ok();
    let line = papio.daemon.take_lines().pop().unwrap();
    assert_eq!(line, "jobs|audit|--json|--deep=true|--tag=a|--tag=2|--note=--config=x|--|job_1");
    for flag in ["config", "json", "socket", "a=b", "-x"] {
        papio.run("jobs audit", json!({flag: "x"}), "").refused("invalid_argument");
    }
    papio.run("daemon stop", json!({}), "").refused("not_found");
    papio.run("browser use", json!({}), "").refused("policy_denied");
    papio.daemon.state().lacks.push("jobs later");
    papio.run("jobs later", json!({}), "").refused("unsupported");
    assert_eq!(papio.daemon.take_lines(), [""; 0]);
}

#[test]
fn a_wait_that_outlasts_the_call_says_that_the_job_goes_on() {
    let papio = Papio::with("programs.papio.timeout_seconds = 1");
    assert_says(&papio.run("jobs get", json!({"wait": true}), "job_1").refused("timeout"), "goes on in the daemon");
}
