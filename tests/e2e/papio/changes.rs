use bulkhead_tests::Outcome;
use serde_json::{Value, json};

use super::daemon::{Daemon, NOW, manifest};
use super::{DATA, Papio, assert_says, column};

fn changes(papio: &Papio, arguments: Value) -> Outcome {
    papio.client.call("papio_changes", arguments)
}

fn write_batch(papio: &Papio, id: &str, created_at: &str, status: &str, job: Option<&str>) {
    let entry = json!({"request_id": "r1", "job_id": job, "status": status, "work": {}});
    papio.sandbox.write(&format!("{DATA}/batches/{id}.json"), manifest(id, created_at, vec![entry]).to_string());
}

#[test]
fn events_come_oldest_first_without_empty_keys() {
    let papio = Papio::start();
    assert_eq!(changes(&papio, json!({})).ok(), json!({"changes": [], "truncated": false, "next_seq": 0}));
    for (job, detail) in [(Some("j1"), r#"{"to":"ready"}"#), (None, "{}"), (Some("j2"), "not JSON")] {
        papio.daemon.state().record(job, "kind", detail);
    }
    let expected = json!([
        {"seq": 1, "job_id": "j1", "at": NOW, "kind": "kind", "detail": {"to": "ready"}},
        {"seq": 2, "at": NOW, "kind": "kind"},
        {"seq": 3, "job_id": "j2", "at": NOW, "kind": "kind"},
    ]);
    assert_eq!(
        changes(&papio, json!({"limit": 3})).ok(),
        json!({"changes": expected, "truncated": false, "next_seq": 3})
    );
    let page = changes(&papio, json!({"after_seq": 1.0, "limit": 1})).ok();
    assert_eq!(page, json!({"changes": [expected[1]], "truncated": true, "next_seq": 2}));
    assert_eq!(
        changes(&papio, json!({"after_seq": 9_007_199_254_740_991_u64})).ok()["next_seq"],
        9_007_199_254_740_991_u64
    );

    (0..600).for_each(|_| papio.daemon.state().record(None, "kind", "{}"));
    for (limit, last) in [(json!(null), 100), (json!(0), 100), (json!(500), 500)] {
        assert_eq!(changes(&papio, json!({"limit": limit})).ok()["next_seq"], last);
    }
}

#[test]
fn each_event_arrives_once_across_restarts_and_beside_a_writer() {
    let mut papio = Papio::start();
    let (mut seen, mut cursor) = (Vec::new(), json!(0));
    for round in 1..=3 {
        std::thread::scope(|scope| {
            scope.spawn(|| (0..150).for_each(|_| papio.daemon.state().record(Some("j"), "kind", "{}")));
            // Some are left for after the restart.
            while seen.len() < round * 150 - 40 {
                let page = changes(&papio, json!({"after_seq": cursor, "limit": 17})).ok();
                seen.extend(column(&page["changes"], "seq"));
                cursor = page["next_seq"].clone();
            }
        });
        papio.daemon.stop();
        papio.client = papio.sandbox.serve(&[]);
        if round < 3 {
            papio.daemon = Daemon::start(papio.sandbox.path(DATA));
        }
    }
    seen.extend(column(&changes(&papio, json!({"after_seq": cursor})).ok()["changes"], "seq"));
    assert_eq!(seen, (1..=450).collect::<Vec<_>>());
}

#[test]
fn a_scope_is_one_job_or_one_batch() {
    let papio = Papio::start();
    assert_says(&changes(&papio, json!({"batch_id": "latest"})).refused("not_found"), "no batch yet");
    let first = papio.acquire(&["10.1/a", "10.1/owned", "10.1/b"]);
    papio.acquire(&["10.1/c"]);
    let job = &first["submitted"][0]["job_id"];
    papio.daemon.state().set_state(job, "ready");
    let seqs = |arguments: Value| column(&changes(&papio, arguments).ok()["changes"], "seq");
    assert_eq!(seqs(json!({"batch_id": first["batch_id"]})), [1, 2, 4]);
    assert_eq!(seqs(json!({"batch_id": first["batch_id"], "after_seq": 2})), [4]);
    assert_eq!(seqs(json!({"batch_id": "latest"})), [3]);
    assert_eq!(seqs(json!({"job_id": job})), [1, 4]);
    assert_eq!(seqs(json!({"job_id": "\" OR 1 --"})), [0; 0]);

    // As text, the first of these times would be the later one.
    write_batch(&papio, "batch-ffffffff", "2030-01-01T00:00:00Z", "submitted", job.as_str());
    write_batch(&papio, "batch-00000000", "2030-01-01T00:00:00.5Z", "submission_failed", None);
    assert_eq!(
        changes(&papio, json!({"batch_id": "latest", "after_seq": 1})).ok(),
        json!({"changes": [], "truncated": false, "next_seq": 1})
    );
}

#[test]
fn a_batch_is_refused_while_a_work_has_no_job() {
    let papio = Papio::start();
    for status in ["submitted", "existing_item_attached", "a_new_status"] {
        write_batch(&papio, "batch-0000abcd", NOW, status, None);
        assert_says(&changes(&papio, json!({"batch_id": "batch-0000abcd"})).refused("conflict"), "has no job yet");
    }
    write_batch(&papio, "batch-0000abcd", NOW, "submitted", Some("j"));
    changes(&papio, json!({"batch_id": "batch-0000abcd"})).ok();
}

#[test]
fn bad_cursors_limits_and_scopes_are_refused() {
    let papio = Papio::start();
    let faults = [
        json!({"after_seq": -1}),
        json!({"after_seq": 0.5}),
        json!({"after_seq": 9_007_199_254_740_992_u64}),
        json!({"limit": 501}),
        json!({"limit": -1}),
        json!({"limit": 1.5}),
        json!({"job_id": " "}),
        json!({"job_id": 5}),
        json!({"batch_id": ""}),
        json!({"batch_id": "../../secret"}),
        json!({"batch_id": "latest", "job_id": "j"}),
        json!({"batch": "latest"}),
    ];
    for arguments in faults {
        changes(&papio, arguments).refused("invalid_argument");
    }
    changes(&papio, json!({"batch_id": "batch-0000abcd"})).refused("not_found");
}

#[test]
fn a_changed_schema_is_an_error() {
    let papio = Papio::start();
    let newer = manifest("batch-0000abcd", NOW, Vec::new()).to_string().replace("manifest/1", "manifest/2");
    papio.sandbox.write(&format!("{DATA}/batches/batch-0000abcd.json"), newer);
    assert_says(&changes(&papio, json!({"batch_id": "latest"})).refused("failed"), "upgrade Bulkhead");
    papio.daemon.state().database.execute_batch("ALTER TABLE events RENAME detail_json TO detail").unwrap();
    let message = changes(&papio, json!({})).refused("failed");
    assert_says(&message, "no such column: detail_json");
    assert_says(&message, "its tables may have changed");
}
