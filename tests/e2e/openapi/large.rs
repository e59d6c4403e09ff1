//! An API with more than 40 operations.

use bulkhead_tests::assert_says;
use serde_json::{Value, json};

use super::{Bench, tracker};

/// The tracker's six operations, and so many more.
fn padded(more: usize) -> Value {
    let mut document = tracker();
    for number in 0..more {
        document["paths"][format!("/widgets/kind{number}")] =
            json!({"get": {"tags": ["widget"], "summary": "Counts the issues of a widget"}});
    }
    document["paths"]["/widgets/{name}"] = json!({"get": {"operationId": "getWidget", "tags": ["widget"]}});
    document
}

#[test]
fn forty_operations_have_tools_and_more_have_a_catalog() {
    for (more, tools) in [(33, 40), (34, 4)] {
        let bench = Bench::agreeable(&padded(more), "");
        let client = bench.serve();
        bench.grant("settings.write=true");
        assert_eq!(client.tools().len(), tools);
    }
    let bench = Bench::agreeable(&padded(50), "--read-only");
    let client = bench.serve();
    assert_eq!(client.tool_names(), ["api_search", "api_describe", "api_call"]);
    assert!(client.tools().iter().all(|tool| tool["annotations"]["readOnlyHint"] == true));
}

#[test]
fn search_describe_and_call_have_the_same_gates() {
    let bench = Bench::agreeable(&padded(50), "");
    let client = bench.serve();
    let found = client.call("api_search", json!({"query": "Delete the issues"})).ok();
    assert_eq!(
        (&found["operations"][0]["operation"], &found["operations"][0]["effect"]),
        (&json!("delete_issue"), &json!("needs_approval"))
    );
    let rest = client.call("api_search", json!({"offset": 40})).ok();
    assert_eq!((rest["operations"].as_array().unwrap().len(), &rest["next"]), (17, &Value::Null));
    let described = client.call("api_describe", json!({"operation": "create_issue"})).ok();
    assert_eq!(described["arguments"]["properties"]["body"]["required"], json!(["title"]));
    assert_says(&client.call("api_describe", json!({"operation": "createIssue"})).refused("not_found"), "create_issue");

    let run =
        |tool, operation: &str, arguments| client.call(tool, json!({"operation": operation, "arguments": arguments}));
    let create = |tool| run(tool, "create_issue", json!({"project": "web", "body": {"title": "x"}}));
    assert_says(&create("api_call").refused("not_granted"), "settings.write=true");
    assert_says(&bench.sandbox.run(["plugin", "inspect", "api"]).ok(), "Changes    nothing");
    bench.sandbox.run(["doctor"]).ok();
    bench.grant("settings.write=true");
    bench.sandbox.run(["doctor"]).fails_with("there is no approver");
    assert!(bench.backend.take_requests().iter().all(|knock| knock.method == "HEAD"));
    assert_says(&create("api_read").refused("forbidden"), "read-only");
    run("api_call", "delete_issue", json!({"project": "web", "id": 1})).refused("policy_denied");
    assert_says(
        &run("api_read", "list_issues", json!({"project": "web", "pgae": 1})).refused("invalid_argument"),
        "page",
    );
    assert_says(&run("api_read", "list_issues", json!({})).refused("invalid_argument"), "`project`");
    assert_says(
        &run("api_read", "get_widget", json!({"name": "kind3"})).refused("invalid_argument"),
        "another operation",
    );
    assert!(bench.backend.requests().is_empty());
    create("api_call").ok();

    bench.grant("endpoints.api.routes=*issue*");
    run("api_read", "get_widget", json!({"name": "a"})).refused("not_granted");
    bench.grant("approval.require=api.list_issues");
    run("api_read", "list_issues", json!({"project": "web"})).refused("policy_denied");
    assert_eq!(bench.sent().method, "POST");
}
