//! Against the real papio that `BULKHEAD_TEST_PAPIO` names, and beside its own `papio mcp`. It needs `pdftotext`.

mod world;

use bulkhead_tests::{Client, Outcome, Run};
use serde_json::{Value, json};

use super::resources::RESOURCES;
use super::{DATA, assert_says, column, read, reference, run, text};
use world::{PAPERS, World};

/// papio's server gives only text, and may put notices in it.
#[track_caller]
fn parsed(outcome: Outcome) -> Value {
    assert!(!outcome.is_error, "{}", outcome.text);
    serde_json::from_str(&outcome.text).unwrap_or_else(|_| panic!("not JSON: {}", outcome.text))
}

/// papio asks doi.org about a DOI that it cannot get, unless the work has a second identifier.
fn works(dois: &[&str]) -> Vec<Value> {
    dois.iter().zip(1..).map(|(doi, number)| json!({"doi": doi, "pmid": format!("9000{number}")})).collect()
}

fn batch_request() -> Value {
    let dois = [PAPERS[0].0, PAPERS[1].0, PAPERS[2].0, "10.5555/owned"];
    json!({"works": works(&dois), "auto_import": false, "label": "Lecture d'été"})
}

/// Acquires the papers, and returns the batch and what the wait gave.
fn acquire(client: &Client) -> (Value, Value) {
    let batch = client.call("papio_acquire_batch", batch_request()).ok();
    let waited =
        client.call("papio_batch_wait", json!({"batch_id": "latest", "poll_seconds": 1, "timeout_seconds": 150})).ok();
    assert_eq!(waited["settled"], true, "{waited}");
    (batch, waited)
}

fn all_changes(client: &Client, mut request: Value) -> Vec<Value> {
    let mut changes = Vec::new();
    loop {
        let page = parsed(client.call("papio_changes", request.clone()));
        changes.extend(page["changes"].as_array().unwrap().clone());
        request["after_seq"] = page["next_seq"].clone();
        if page["truncated"] == false {
            return changes;
        }
    }
}

#[test]
#[ignore = "slow group papio: needs BULKHEAD_TEST_PAPIO"]
fn a_batch_goes_from_submission_to_zotero() {
    let world = World::start();
    let (ours, theirs) = (&world.ours, &world.theirs("facade"));
    let (batch, waited) = acquire(ours);
    let jobs = column(&batch["submitted"], "job_id");
    assert_eq!(batch["existing_item"][0]["zotio_item_key"], "ITEM0001", "{batch}");
    assert_eq!(batch["skipped_owned"][0]["identifiers"]["doi"], "10.5555/owned");
    assert_eq!(
        column(&waited["report"]["works"], "outcome"),
        ["acquired", "acquired", "existing_item_attached", "skipped_owned"]
    );
    assert_eq!(waited, parsed(theirs.call("papio_batch_wait", json!({"batch_id": "latest"}))));

    let job = text(&jobs[0]);
    run(ours, "bundle export", json!({"output": "bundle"}), job).ok();
    assert!(world.sandbox.path("lists/bundle/bundle.json").is_file());
    let plan = run(ours, "zotio plan", json!({}), job).ok()["plans"][0].clone();
    world.sandbox.init_approver();
    let backfill = run(ours, "zotio import-backfill", json!({"apply": true, "include-not-requested": true}), "");
    assert_says(&world.sandbox.approve_with(&reference(backfill), &["--full"]), PAPERS[1].1);
    let apply = |digest: &Value| run(ours, "zotio apply", json!({"confirm-sha256": digest}), text(&plan["id"]));
    assert_eq!(apply(&json!("0".repeat(64))).error()["error"]["error_class"], "plan_confirmation_mismatch");
    let digest = &plan["confirmation_sha256"];
    let review = world.sandbox.approve(&reference(apply(digest)));
    [PAPERS[0].1, "Collection: Lecture d'été", "a new item"].iter().for_each(|words| assert_says(&review, words));
    // zotio's description of the item changes under the proof.
    let item = text(&plan["manifest_path"]);
    std::fs::write(item, std::fs::read_to_string(item).unwrap() + " ").unwrap();
    world.sandbox.approve(&reference(apply(digest)));
    assert_eq!(apply(digest).ok()["status"], "applied");
    assert_eq!(run(ours, "jobs receipt", json!({}), job).ok()["state"], "imported");

    for (uri, key) in RESOURCES {
        let page = read(ours, uri);
        assert_ne!(page[key], json!([]), "{uri}");
        assert_eq!(page, read(theirs, uri), "{uri}");
    }
    assert!(run(theirs, "export batch", json!({}), text(&batch["batch_id"])).is_error);
    assert!(run(theirs, "batch report", json!({"markdown": true}), "latest").is_error);
    let citations = run(ours, "export batch", json!({"format": "bibtex"}), text(&batch["batch_id"])).ok();
    assert_says(text(&citations["text"]), PAPERS[1].0);
    assert_says(text(&run(ours, "batch report", json!({"markdown": true}), "latest").ok()["text"]), PAPERS[1].0);
}

#[test]
#[ignore = "slow group papio: needs BULKHEAD_TEST_PAPIO"]
fn a_batch_is_answered_as_papios_own_server_answers_it() {
    let world = World::start();
    let without_job = |mut batch: Value| {
        for row in batch["submitted"].as_array_mut().unwrap() {
            (row["job_id"], row["state"]) = (row["job_id"].is_string().into(), row["state"].is_string().into());
        }
        batch
    };
    let mut ours = world.ours.call("papio_acquire_batch", batch_request()).ok();
    assert_eq!(ours.as_object_mut().unwrap().shift_remove("auto_import"), Some(json!(false)));
    let theirs = parsed(world.theirs("facade").call("papio_acquire_batch", batch_request()));
    assert_eq!(without_job(ours), without_job(theirs));

    // The jobs of the first call are used again.
    let mut again = batch_request();
    again["auto_import"] = true.into();
    let again = world.ours.call("papio_acquire_batch", again).ok();
    let job = run(&world.ours, "jobs get", json!({}), text(&again["submitted"][0]["job_id"])).ok();
    assert_eq!(again["auto_import"], job["job"]["policy"]["auto_import"] == true);
}

#[test]
#[ignore = "slow group papio: needs BULKHEAD_TEST_PAPIO"]
fn a_search_hit_or_a_citation_file_can_be_acquired() {
    let world = World::start();
    let hits = run(&world.ours, "search", json!({"limit": 1}), "'sleep spindles'").ok();
    let batch = world.ours.call("papio_acquire_batch", json!({"works": hits["works"]})).ok();
    assert_eq!(batch["submitted"].as_array().unwrap().len(), 1);
    assert_says(text(&batch["imports"]), "1 in no collection");

    world.sandbox.write("lists/a list.nbib", format!("PMID- 90002\r\nAID - {} [doi]\r\n", PAPERS[1].0));
    assert_eq!(run(&world.ours, "acquire", json!({"batch": "a list.nbib"}), "").ok()["submitted"], 1);
    let flags = json!({"author": ["Example, Ada"], "wait": true, "doi": PAPERS[2].0, "pmid": 90003});
    assert_eq!(run(&world.ours, "acquire", flags, "").ok()["job"]["work"]["authors"], json!(["Example, Ada"]));

    for works in [works(&["nonsense"]), vec![works(&[PAPERS[0].0]).remove(0); 2]] {
        world.ours.call("papio_acquire_batch", json!({"works": works})).refused("invalid_argument");
    }
}

#[test]
#[ignore = "slow group papio: needs BULKHEAD_TEST_PAPIO"]
fn changes_are_the_jobs_events_once_across_restarts() {
    let mut world = World::start();
    let (batch, _) = acquire(&world.ours);
    let first = world.ours.call("papio_changes", json!({"batch_id": "latest", "limit": 4})).ok();
    assert_eq!(first["truncated"], true);

    world.stop_daemon();
    let down = [
        run(&world.ours, "jobs list", json!({}), ""),
        world.ours.call("papio_acquire_batch", batch_request()),
        run(&world.ours, "bundle export", json!({"output": "bundle"}), "job"),
    ];
    for outcome in down {
        assert_says(&outcome.refused("daemon_unreachable"), "Run `papio daemon`");
    }
    assert!(!world.sandbox.path(DATA).join("daemon.log").exists());
    assert_eq!(read(&world.ours, "papio://artifacts")["artifacts"].as_array().unwrap().len(), 3);
    world.sandbox.run(["serve", "--check"]).fails_with("Run `papio daemon`");
    world.start_daemon();
    world.sandbox.run(["serve", "--check"]).ok();
    world.ours = world.sandbox.serve(&[]);

    let request = json!({"batch_id": batch["batch_id"], "limit": 4, "after_seq": first["next_seq"]});
    let rest = all_changes(&world.ours, request);
    let mut expected = Vec::new();
    for job in column(&batch["submitted"], "job_id") {
        for event in run(&world.ours, "jobs get", json!({}), text(&job)).ok()["events"].as_array().unwrap() {
            let mut change = json!({"seq": event["seq"], "job_id": job, "at": event["at"], "kind": event["kind"]});
            if event["detail"].as_object().is_some_and(|detail| !detail.is_empty()) {
                change["detail"] = event["detail"].clone();
            }
            expected.push(change);
        }
    }
    expected.sort_by_key(|change| change["seq"].as_u64());
    assert_eq!([first["changes"].as_array().unwrap().clone(), rest].concat(), expected);
}

#[test]
#[ignore = "slow group later-papio: needs a BULKHEAD_TEST_PAPIO with `papio_changes`"]
fn changes_are_those_of_papios_own_server() {
    let world = World::start();
    let request = json!({"batch_id": acquire(&world.ours).0["batch_id"], "limit": 4});
    assert_eq!(all_changes(&world.ours, request.clone()), all_changes(&world.theirs("facade"), request));
}

#[test]
#[ignore = "slow group papio: needs BULKHEAD_TEST_PAPIO"]
fn reading_commands_answer_as_papios_own_server_does() {
    let world = World::start();
    let (ours, theirs) = (&world.ours, &world.theirs("facade"));
    let job = acquire(ours).0["submitted"][0]["job_id"].clone();
    let of_job = "jobs get,jobs show,jobs receipt,artifacts get,artifacts locate,artifacts validation,bundle document";
    let plain = "version,jobs list,jobs failures,jobs incidents,activity,failures,actions list,inbox counts,watch list,\
        stats,stats page-bulk,grabs binds,adapter captures,notify show,zotio preflight";
    let calls = of_job.split(',').map(|name| (name, text(&job))).chain(plain.split(',').map(|name| (name, "")));
    for (name, args) in calls {
        let answers = [ours, theirs].map(|client| {
            let mut answer = parsed(run(client, name, json!({}), args));
            answer.as_object_mut().map(|fields| fields.remove("generated_at"));
            answer
        });
        assert_eq!(answers[0], answers[1], "{name}");
    }
    for name in ["status", "pulse", "inbox", "browser sessions"] {
        assert!(run(ours, name, json!({}), "").ok().is_object(), "{name}");
    }
    let message = run(ours, "jobs get", json!({}), "job_0").refused("not_found");
    assert_says(&run(theirs, "jobs get", json!({}), "job_0").text, &message);
}

#[test]
#[ignore = "slow group papio: needs BULKHEAD_TEST_PAPIO"]
fn doctor_says_what_it_says_in_a_terminal() {
    let world = World::start();
    let failures = |report: &Value| {
        let failed = report["checks"].as_array().unwrap().iter().filter(|check| check["status"] == "fail");
        (report["ok"].clone(), Vec::from_iter(failed.map(|check| text(&check["name"]).to_owned())))
    };
    for has_zotio in [true, false] {
        let outcome = run(&world.ours, "doctor", json!({}), "").structured;
        let own = Run::of(world.sandbox.program(&world.program).args(["doctor", "--json"]));
        let ours = failures(outcome.get("result").unwrap_or(&outcome));
        assert_eq!(ours, failures(&serde_json::from_str(&own.stdout).unwrap()));
        assert_eq!(ours.1.contains(&"zotio".into()), !has_zotio);
        world.sandbox.write("zotio", "#!/bin/sh\nexit 1\n");
    }
}

#[test]
#[ignore = "slow group papio: needs BULKHEAD_TEST_PAPIO"]
fn a_watch_that_imports_is_added_and_removed_only_with_approval() {
    let world = World::start();
    world.sandbox.init_approver();
    let add = || run(&world.ours, "watch add", json!({"label": "Sleep", "collection": "Inbox"}), "spindles");
    let waiting = reference(add());
    assert_eq!(run(&world.ours, "watch list", json!({}), "").ok()["watches"], json!([]));
    world.sandbox.approve(&waiting);
    let removal = run(&world.ours, "watch remove", json!({}), &add().ok()["id"].to_string());
    assert_says(
        &world.sandbox.approve(&reference(removal)),
        "\"Sleep\", a discovery watch for \"spindles\" in acquire mode",
    );
}

#[test]
#[ignore = "slow group later-papio: needs a BULKHEAD_TEST_PAPIO with `artifacts text`"]
fn a_paper_reads_as_on_papios_own_server() {
    let world = World::start();
    let job = acquire(&world.ours).0["submitted"][0]["job_id"].clone();
    let page = |client: &Client| run(client, "artifacts text", json!({"max-bytes": 200}), text(&job));
    assert_eq!(page(&world.ours).ok(), parsed(page(&world.theirs("facade"))));
}

#[test]
#[ignore = "slow group papio: needs BULKHEAD_TEST_PAPIO"]
fn a_positional_is_never_a_subcommand() {
    let world = World::start();
    let watch = run(&world.ours, "watch add", json!({"mode": "alert"}), "spindles").ok();
    run(&world.ours, "watch digest", json!({}), &watch["id"].to_string()).ok();
    let bare = Run::of(world.sandbox.program(&world.program).args(["watch", "digest", "clear"]));
    assert_says(&bare.stderr, "accepts 1 arg(s), received 0");
    assert_says(&run(&world.ours, "watch digest", json!({}), "clear").text, "must be a positive integer");
}

#[test]
#[ignore = "slow group papio: needs BULKHEAD_TEST_PAPIO"]
fn the_commands_and_tools_match_those_of_papios_own_server() {
    let world = World::start();
    let (ours, theirs) = (&world.ours, &world.theirs("facade"));
    let search = |client: &Client, arguments: Value| parsed(client.call("papio_command_search", arguments));
    let (our_names, their_names) =
        (column(&search(ours, json!({})), "name"), column(&search(theirs, json!({})), "name"));
    // Withheld here, or hidden by later versions.
    let withheld = ["adapter repair", "bench", "jobs add-component", "zotio tags reconcile"];
    assert_eq!(our_names, Vec::from_iter(their_names.iter().filter(|name| !withheld.contains(&text(name))).cloned()));
    for name in &our_names {
        let [our, their] = [ours, theirs].map(|client| search(client, json!({"name": name})));
        assert_eq!((&our["read_only"], &our["takes_args"]), (&their["read_only"], &their["takes_args"]), "{name}");
        let help = Run::of(world.sandbox.program(&world.program).args(text(name).split(' ')).arg("--help")).ok();
        column(&our["flags"], "name").iter().for_each(|flag| assert_says(&help, &format!("--{} ", text(flag))));
        // Later versions have dropped `watch add --related-to`.
        for flag in their["flags"].as_array().unwrap().iter().filter(|flag| flag["name"] != "related-to") {
            let same = our["flags"].as_array().unwrap().iter().find(|known| known["name"] == flag["name"]);
            assert_eq!(same.map(|same| &same["type"]), Some(&flag["type"]), "{name} {flag}");
        }
    }

    world.sandbox.run(["grant", "papio", "settings.surface=mirror"]).ok();
    let (mirror, diagnosis) = (world.sandbox.serve(&[]), world.sandbox.run(["doctor"]).stdout);
    let (mirrored, own) = (mirror.tool_names(), world.theirs("mirror").tool_names());
    for tool in mirror
        .tools()
        .iter()
        .filter(|tool| tool["name"] != "papio_changes" && !own.iter().any(|own| tool["name"] == *own))
    {
        let usage = tool["inputSchema"]["properties"]["args"]["description"].as_str();
        let args = usage.map_or(json!({}), |usage| json!({"args": usage.split(' ').map(|_| "1 ").collect::<String>()}));
        assert_says(&mirror.call(text(&tool["name"]), args).refused("unsupported"), "has no command");
        assert_says(&diagnosis, text(&tool["name"]));
    }
    let is_withheld =
        |tool: &String| withheld.iter().any(|name| *tool == format!("papio_{}", name.replace([' ', '-'], "_")));
    for tool in own.iter().filter(|tool| !is_withheld(tool)) {
        assert!(mirrored.contains(tool), "{tool}");
    }
}
