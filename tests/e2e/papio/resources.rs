use bulkhead_tests::papio::Answer;
use serde_json::json;

use super::{Papio, assert_says, column, read};

pub const RESOURCES: [(&str, &str); 5] = [
    ("papio://jobs", "jobs"),
    ("papio://artifacts", "artifacts"),
    ("papio://bundles", "bundles"),
    ("papio://zotio/plans", "plans"),
    ("papio://exports", "exports"),
];

fn execute(papio: &Papio, script: &str) {
    papio.daemon.state().database.execute_batch(script).unwrap();
}

#[test]
fn each_resource_is_a_two_key_envelope_of_at_most_100_rows() {
    let papio = Papio::start();
    assert_eq!(column(&json!(papio.client.resources()), "uri"), RESOURCES.map(|(uri, _)| uri));
    for (uri, key) in RESOURCES {
        assert_eq!(read(&papio.client, uri), json!({key: [], "truncated": false}));
    }
    let add = |number: usize| {
        papio.daemon.state().jobs.push(json!({"id": number, "created_at": format!("{number:03}")}));
        let script = format!(
            "INSERT INTO artifacts VALUES ('hash', 1, 'pdf', 1, 1, 0, 0, 0, '', '/a', '{number:03}');
             INSERT INTO exports SELECT NULL, 'j', value, 'key', '', '', '{number:03}'
                 FROM json_each('[\"bundle\", \"zotio_plan\"]')"
        );
        execute(&papio, &script);
    };
    (1..=100).for_each(add);
    assert_eq!(
        RESOURCES.map(|(uri, _)| read(&papio.client, uri)["truncated"] == true),
        [false, false, false, false, true]
    );
    add(101);
    for (uri, key) in RESOURCES {
        let page = read(&papio.client, uri);
        let times = column(&page[key], "created_at");
        assert_eq!((times.len(), &times[0], &page["truncated"]), (100, &json!("101"), &json!(true)), "{uri}");
    }
}

#[test]
fn rows_have_papios_keys() {
    let papio = Papio::start();
    execute(
        &papio,
        r#"INSERT INTO artifacts VALUES ('a1', 9, 'pdf', 3, 700, 1, 0, 1, 'pass', '/a1', 't2'),
            ('a2', 8, 'pdf', NULL, NULL, 0, 1, 0, NULL, '/a2', 't1');
        INSERT INTO exports VALUES (1, 'j', 'bundle', 'k1', '/b', 'not JSON', 't'),
            (2, 'j', 'zotio_plan', 'k2', '/p', '{"id": "zplan_1"}', 't'), (3, 'j', 'zotio_apply', 'k3', NULL, NULL, 't')"#,
    );
    let artifacts = json!([
        {"sha256": "a1", "size_bytes": 9, "mime": "pdf", "page_count": 3, "text_chars": 700, "ocr_used": true,
         "encrypted": false, "has_active_content": true, "identity_result": "pass", "path": "/a1", "created_at": "t2"},
        {"sha256": "a2", "size_bytes": 8, "mime": "pdf", "page_count": 0, "text_chars": 0, "ocr_used": false,
         "encrypted": true, "has_active_content": false, "path": "/a2", "created_at": "t1"},
    ]);
    let exports = json!([
        {"id": 3, "job_id": "j", "kind": "zotio_apply", "idempotency_key": "k3", "created_at": "t"},
        {"id": 2, "job_id": "j", "kind": "zotio_plan", "idempotency_key": "k2", "path": "/p", "result": {"id": "zplan_1"},
         "created_at": "t"},
        {"id": 1, "job_id": "j", "kind": "bundle", "idempotency_key": "k1", "path": "/b", "created_at": "t"},
    ]);
    assert_eq!(read(&papio.client, "papio://artifacts")["artifacts"], artifacts);
    assert_eq!(read(&papio.client, "papio://exports")["exports"], exports);
    assert_eq!(read(&papio.client, "papio://zotio/plans")["plans"], json!([exports[1]]));
    assert_eq!(read(&papio.client, "papio://bundles")["bundles"], json!([exports[2]]));
}

#[test]
fn a_changed_schema_is_an_error_and_never_an_empty_list() {
    let papio = Papio::start();
    let error = |uri: &str| papio.client.read_resource(uri).unwrap_err().to_string();
    execute(&papio, "INSERT INTO artifacts VALUES ('a', 'large', 'pdf', 1, 1, 0, 0, 0, '', '/a', 't')");
    assert_says(&error("papio://artifacts"), "is not as expected");
    execute(&papio, "DROP TABLE artifacts; ALTER TABLE exports RENAME kind TO sort");
    for (uri, _) in &RESOURCES[1..] {
        assert_says(&error(uri), "its tables may have changed");
    }
    papio.daemon.script("jobs list", Answer::json(json!({"rows": []})));
    assert_says(&error("papio://jobs"), "missing field `jobs`");
}
