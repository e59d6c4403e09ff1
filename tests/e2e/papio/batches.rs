use bulkhead_tests::papio::Answer;
use serde_json::{Value, json};

use super::{Papio, assert_says, column, text, works};

fn wait(papio: &Papio, arguments: Value) -> bulkhead_tests::Outcome {
    papio.client.call("papio_batch_wait", arguments)
}

#[test]
fn a_batch_reports_where_each_work_went() {
    let papio = Papio::start();
    let hit = json!({"work": {"doi": "10.1/hit", "authors": ["Ève"]}, "source": "openalex", "match_score": 0.9});
    let mut works = works(&["10.1/owned", "10.1/itemized"]);
    works.extend([hit, json!({"title": "Line\nbreak", "authors": ["A"], "year": 2020, "isbn": null})]);
    let request =
        json!({"works": works, "label": "-x", "collection": "Sleep", "resolver": "uni", "include_owned": true});
    let batch = papio.client.call("papio_acquire_batch", request).ok();

    let id = text(&batch["batch_id"]);
    let job = |index: u32| json!({"request_id": format!("{id}-{index}"), "job_id": format!("job_{index:026x}"), "state": "queued"});
    let expected = json!({
        "batch_id": id, "submitted": [job(1), job(2), job(3)], "failed": 0, "auto_import": true,
        "imports": "Papers go into Zotero once they are ready, without a preview: 3 in the collection \"Sleep\".",
        "skipped_owned": [{"identifiers": {"doi": "10.1/owned"}}],
        "existing_item": [{"identifiers": {"doi": "10.1/itemized"}, "zotio_item_key": "ITEM0001"}],
    });
    assert_eq!(batch, expected);
    let input = papio.daemon.state().questions[0].input.clone();
    assert_eq!(
        input.lines().skip(2).collect::<Vec<_>>(),
        [r#"{"doi":"10.1/hit","authors":["Ève"]}"#, r#"{"title":"Line\nbreak","authors":["A"],"year":2020}"#]
    );
    assert_eq!(
        papio.daemon.take_lines()[0],
        "acquire|--json|--batch=-|--auto-import=true|--collection=Sleep|--label=-x|--resolver=uni|--include-owned"
    );
    let kept =
        papio.client.call("papio_acquire_batch", json!({"works": [{"doi": "10.1/a"}], "auto_import": false})).ok();
    assert_eq!((&kept["auto_import"], kept.get("imports")), (&json!(false), None));
    assert_eq!(papio.daemon.take_lines(), ["acquire|--json|--batch=-|--auto-import=false"]);
}

#[test]
fn a_batch_has_one_to_fifty_valid_works() {
    let papio = Papio::start();
    assert_eq!(papio.acquire(&["10.1/a"; 50])["submitted"].as_array().unwrap().len(), 50);
    let cases = [
        (json!([]), "works"),
        (json!(works(&["10.1/a"; 51])), "50"),
        (json!(["10.1/a"]), "works.0"),
        (json!([{"doi": "10.1/a"}, {"dio": "10.1/b"}]), "work 2: unknown field `dio`"),
        (json!([{"work": 5}]), "work 1"),
        (json!(works(&["10.1/invalid"])), "work 1: invalid DOI"),
    ];
    for (works, words) in cases {
        assert_says(
            &papio.client.call("papio_acquire_batch", json!({"works": works})).refused("invalid_argument"),
            words,
        );
    }
    assert_eq!(papio.daemon.state().jobs.len(), 50);
}

#[test]
fn jobs_that_have_started_are_always_reported() {
    let papio = Papio::start();
    let failed = papio.client.call("papio_acquire_batch", json!({"works": works(&["10.1/a", "10.1/broken"])})).error();
    assert_says(text(&failed["error"]["message"]), "submitting batch work");
    assert_eq!(
        (&failed["result"]["failed"], column(&failed["result"]["submitted"], "state")),
        (&json!(1), vec![json!("queued")])
    );

    let printed = json!({"batch_id": "batch-0000abcd", "jobs": [{"job_id": "j", "state": "queued"}], "failed": 0, "staleness_warning": "old"});
    papio.daemon.script("acquire", Answer::json(&printed));
    let batch = papio.acquire(&["10.1/a"]);
    assert_eq!((&batch["submitted"], &batch["staleness_warning"]), (&printed["jobs"], &json!("old")));
    assert_says(text(&batch["warning"]), "the jobs have started");
}

#[test]
fn a_wait_reports_progress_blocks_nothing_and_keeps_to_its_batch() {
    let papio = Papio::start();
    let batch = papio.acquire(&["10.1/a", "10.1/b", "10.1/owned"]);
    let jobs = column(&batch["submitted"], "job_id");
    let waiting = papio.client.begin("papio_batch_wait", json!({"batch_id": " latest ", "poll_seconds": 1.0}));
    let has_said = |words: &'static str| {
        papio.client.wait_until(|client| client.progress().iter().any(|step| step.message.as_deref() == Some(words)));
    };
    has_said("1 of 3 works settled");
    papio.acquire(&["10.1/later"]);
    papio.daemon.state().set_state(&jobs[0], "ready");
    has_said("2 of 3 works settled");
    papio.daemon.state().set_state(&jobs[1], "needs_review");

    let waited = waiting.wait().ok();
    assert_eq!((&waited["settled"], &waited["report"]["batch_id"]), (&json!(true), &batch["batch_id"]));
    assert_eq!(column(&waited["report"]["works"], "outcome"), ["acquired", "needs_review", "skipped_owned"]);
}

#[test]
fn running_out_of_time_is_an_unsettled_report() {
    let papio = Papio::start();
    let id = papio.acquire(&["10.1/a"])["batch_id"].clone();
    let waited = wait(&papio, json!({"batch_id": id, "timeout_seconds": 1, "poll_seconds": 900})).ok();
    assert_eq!(
        (&waited["settled"], column(&waited["report"]["works"], "outcome")),
        (&json!(false), vec![json!("in_progress")])
    );

    let submitting = json!({"batch_id": id, "works": [{"outcome": "failed", "failure_class": "missing_job"}]});
    papio.daemon.script("batch report", Answer::json(submitting));
    assert_eq!(wait(&papio, json!({"batch_id": id, "timeout_seconds": 1})).ok()["settled"], false);
}

#[test]
fn a_wait_takes_whole_seconds_and_a_real_batch() {
    let papio = Papio::start();
    wait(&papio, json!({"batch_id": "latest"})).refused("not_found");
    papio.acquire(&["10.1/owned"]);
    for (key, value) in [("timeout_seconds", json!(600)), ("timeout_seconds", json!(0)), ("poll_seconds", json!(null))]
    {
        assert_eq!(wait(&papio, json!({"batch_id": "latest", key: value})).ok()["settled"], true);
    }
    let faults = [
        ("timeout_seconds", json!(601)),
        ("timeout_seconds", json!(-1)),
        ("timeout_seconds", json!(1.5)),
        ("poll_seconds", json!(-1)),
        ("poll_seconds", json!(0.5)),
        ("batch_id", json!(" ")),
        ("batch_id", json!(null)),
    ];
    for (key, value) in faults {
        assert_says(&wait(&papio, json!({"batch_id": "latest", key: value})).refused("invalid_argument"), key);
    }
    papio.daemon.script("batch report", Answer::json(json!({"batch_id": "b", "items": []})));
    assert_says(&wait(&papio, json!({"batch_id": "latest"})).refused("failed"), "missing field `works`");
}
