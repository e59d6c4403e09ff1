//! What an author does to `api.toml`, and what a newer document does to that.

use bulkhead_tests::assert_says;
use bulkhead_tests::web::Response;
use serde_json::json;

use super::{Bench, tracker};

const LIST: &str = r#"list_issues = "GET /projects/{project}/issues""#;
const EDITED: &str = r#"# Ours.
find = { request = "GET /projects/{project}/issues", description = "Finds ours", fields = ["id"], fixed = { page = 1 } }"#;

#[test]
fn names_descriptions_fixed_parameters_and_fields_are_the_authors() {
    let bench = Bench::drafted(&tracker(), "--tag issue", |_| Response::new(200).json(json!([{"id": 1, "pay": 9}])));
    bench.edit(LIST, EDITED);
    bench.edit("base_path", "fixed = { project = \"web\", state = \"open\" }\nbase_path");
    bench.edit("delete_issue", "ping = { request = \"GET /health/{part}\", undocumented = true }\ndelete_issue");
    let client = bench.serve();
    bench.grant("settings.write=true");
    let find = &client.tools()[0];
    assert_eq!((&find["name"], &find["description"]), (&json!("api_find"), &json!("Finds ours")));
    assert_eq!(client.call("api_find", json!({"reply_fields": ["id", "pay"]})).ok()["body"], json!([{"id": 1}]));
    assert_eq!(bench.sent().target, "/v1/projects/web/issues?page=1");
    client.call("api_find", json!({"project": "other"})).refused("invalid_argument");
    client.call("api_create_issue", json!({"body": {"title": "x", "State": "closed"}})).ok();
    assert_eq!(bench.sent().json(), json!({"title": "x", "state": "open"}));
    client.call("api_ping", json!({"part": "disk"})).ok();
    assert_eq!(bench.sent().target, "/health/disk");
    assert_says(&bench.sandbox.run(["plugin", "inspect", "api"]).ok(), "GET /v1/projects/web/issues");
}

#[test]
fn a_newer_document_keeps_the_edits() {
    let bench = Bench::agreeable(&tracker(), "--tag issue");
    bench.edit(LIST, EDITED);
    bench.edit("delete_issue = \"DELETE /projects/{project}/issues/{id}\"\n", "");
    let edited = bench.file();
    bench.sandbox.write("api/api.toml", format!("\u{feff}{}", edited.replace('\n', "\r\n")));
    bench.sandbox.draft_plugin("api", "document.json", "--tag issue");
    assert_eq!(bench.file(), edited);

    let mut newer = tracker();
    let paths = newer["paths"].as_object_mut().unwrap();
    let mut moved = paths.remove("/projects/{project}/issues").unwrap();
    moved.as_object_mut().unwrap().remove("post");
    paths.insert("/p/{project}/issues".into(), moved);
    paths.insert("/labels".into(), json!({"get": {"operationId": "find", "tags": ["issue"]}}));
    bench.sandbox.write("api/openapi.json", newer.to_string());
    let said = bench.sandbox.draft_plugin("api", "api/openapi.json", "");
    for words in ["Added find_2", "find has moved to GET /p/{project}/issues", "create_issue is gone"] {
        assert_says(&said, words);
    }
    assert_says(&bench.file(), &EDITED.replace("/projects/", "/p/"));
    assert_eq!(bench.serve().tool_names(), ["api_find", "api_find_2"]);

    newer["paths"]["/p/{project}/issues"]["get"]["parameters"] = json!([]);
    bench.sandbox.write("newer.json", newer.to_string());
    let said = bench.sandbox.draft_plugin("api", "newer.json", "--operation deleteIssue --tag file");
    for words in ["find needs your attention", "Added delete_issue", "Added get_file"] {
        assert_says(&said, words);
    }
}

#[test]
fn a_slip_in_the_file_is_named() {
    let bench = Bench::agreeable(&tracker(), "");
    bench.sandbox.run(["key", "generate", "--no-passphrase"]).ok();
    let (whole, request) = (bench.file(), r#"request = "GET /projects/{project}/issues""#);
    for (line, words) in [
        (format!("a = {{ {request}, feilds = [] }}"), "the nearest valid one is `fields`"),
        (format!("a = {{ {request}, fixed.pgae = 1 }}"), "no parameter or body field `pgae`"),
        (format!("a = {{ {request}, slashes = ['id'] }}"), "no `{id}`"),
        ("a = 'GET /isues'".into(), "the document has no GET /isues"),
        ("a = '/files'".into(), "a method and a path"),
        ("Issues = 'POST /files'".into(), "must start with a letter"),
        ("a = { request = 'DELETE /projects/{project}/issues/{id}', read_only = true }".into(), "cannot be read-only"),
    ] {
        bench.sandbox.write("api/api.toml", whole.replace(LIST, &line));
        bench.sandbox.run(["plugin", "pack", "api"]).fails_with(words);
    }
    bench.sandbox.write("api/api.toml", "name = ");
    bench.sandbox.run(["plugin", "new", "api", "--openapi", "document.json"]).fails_with("api.toml, line 1");
    assert_eq!(bench.file(), "name = ");
}

#[test]
fn an_upgrade_that_turns_a_write_on_is_held() {
    let bench = Bench::agreeable(&tracker(), "--tag issue");
    let client = bench.serve();
    bench.edit(
        r#""POST /projects/{project}/issues""#,
        r#"{ request = "POST /projects/{project}/issues", read_only = true }"#,
    );
    bench.sandbox.pack_and_install("api");
    assert!(client.tool_names().is_empty());
    assert_says(&bench.sandbox.run(["grant", "api", "--held"]).ok(), "+ POST /v1/projects/*+/issues (create_issue)");
}
