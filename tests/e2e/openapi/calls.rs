//! A small API, whose operations each have a tool.

use std::fs;

use bulkhead_tests::assert_says;
use bulkhead_tests::web::Response;
use serde_json::{Value, json};

use super::{Bench, tracker};

#[test]
fn reads_work_writes_wait_for_the_admin_and_deletes_for_an_approver() {
    let bench = Bench::agreeable(&tracker(), "");
    let client = bench.serve();
    assert_eq!(client.tool_names(), ["api_list_issues", "api_get_file"]);
    assert_eq!(client.tools()[0]["annotations"]["readOnlyHint"], true);
    let listed = client.call("api_list_issues", json!({"project": "team/web", "label": ["a b", "c&d"], "page": "2"}));
    assert_eq!(listed.ok(), json!({"status": 200, "body": {"done": true}}));
    assert_eq!(bench.sent().target, "/v1/projects/team%2Fweb/issues?page=2&label%5B%5D=a%20b&label%5B%5D=c%26d");

    let create = |body: Value| client.call("api_create_issue", json!({"project": "web", "body": body}));
    assert_says(&create(json!({"title": "x"})).refused("not_granted"), "grant api settings.write=true");
    bench.grant("settings.write=true");
    assert_says(&create(json!({"state": "shut"})).refused("invalid_argument"), "title");
    let issue = json!({"title": "x", "parent": {"title": "y"}, "@type": "bug", "state": null});
    create(issue.clone()).ok();
    assert_eq!(bench.sent().json(), issue);

    bench.sandbox.init_approver();
    client.call("api_post_files_remove_all", json!({})).refused("policy_denied");
    let delete = || client.call("api_delete_issue", json!({"project": "web", "id": 7}));
    let shown = bench.sandbox.approve(delete().error()["error"]["reference"].as_str().unwrap());
    assert!(shown.contains("Deletes an issue for good") && shown.contains("/v1/projects/web/issues/7"), "{shown}");
    assert!(bench.backend.requests().is_empty());
    delete().ok();
    assert_eq!(bench.sent().method, "DELETE");
}

#[test]
fn a_long_reply_is_cut_and_next_leads_through_all_of_it() {
    let bench = Bench::drafted(&tracker(), "", |request| {
        let is_last = request.target.contains("page=2");
        let issues = (0..100).map(|id| json!({"id": id + if is_last { 100 } else { 0 }, "text": "x".repeat(1000)}));
        let reply = Response::new(200).header("X-Total-Count", "200").json(issues.collect::<Vec<_>>());
        let link = r#"<https://h/issues?page=9>; rel="last", <https://h/issues?page=2&cursor=007&other=1>; rel="next""#;
        if is_last { reply } else { reply.header("Link", link) }
    });
    let client = bench.serve();
    let (mut arguments, mut ids, mut calls) = (json!({"project": "web"}), Vec::new(), 0);
    loop {
        let outcome = client.call("api_list_issues", arguments.clone());
        assert!(outcome.text.len() < 49 << 10);
        let page = outcome.ok();
        assert_eq!(page["total"], 200);
        ids.extend(page["body"].as_array().unwrap().iter().map(|issue| issue["id"].as_u64().unwrap()));
        calls += 1;
        let Some(next) = page["next"].as_object() else { break };
        arguments.as_object_mut().unwrap().extend(next.clone());
    }
    assert_eq!((ids, calls), ((0..200).collect(), 6));
    assert_eq!(bench.backend.requests()[5].target, "/v1/projects/web/issues?page=2&cursor=007");
    let brief = client.call("api_list_issues", json!({"project": "web", "reply_fields": ["id"]})).ok();
    assert_eq!((&brief["body"][99], &brief["next"]["page"]), (&json!({"id": 99}), &json!(2)));
    assert_says(
        &client.call("api_list_issues", json!({"project": "web", "reply_fields": ["title"]})).text,
        "no field title",
    );
}

#[test]
fn files_go_up_and_down_only_through_granted_folders() {
    let bench = Bench::drafted(&tracker(), "--tag file", |request| match request.path() {
        "/v1/files/a.csv" => Response::new(200).header("Content-Type", "text/csv").body("id\n1\n"),
        "/v1/files/b.bin" => Response::new(200).header("Content-Type", "text/csv").body([0xff, 0]),
        "/v1/files/far" => Response::new(302).header("Location", "https://storage.example/blob?pass=hunter2"),
        _ => Response::new(201),
    });
    let client = bench.serve();
    let get = |arguments| client.call("api_get_file", arguments);
    assert_eq!(get(json!({"name": "a.csv"})).ok()["body"], "id\n1\n");
    assert_says(&get(json!({"name": "b.bin"})).text, "Give `save_to`");
    let message = get(json!({"name": "far"})).refused("failed");
    assert!(message.contains("endpoints.storage") && !message.contains("hunter2"), "{message}");
    let save = || get(json!({"name": "b.bin", "save_to": "b.bin"}));
    assert_says(&save().refused("not_granted"), "dirs.downloads");
    let folder = bench.sandbox.folder("files");
    ["dirs.downloads=files", "dirs.uploads=files", "settings.write=true"]
        .into_iter()
        .for_each(|what| bench.grant(what));
    assert_eq!((&save().ok()["bytes"], fs::read(folder.join("b.bin")).unwrap()), (&json!(2), vec![0xff, 0]));
    save().refused("conflict");

    bench.backend.take_requests();
    bench.sandbox.write("files/notes é.txt", "dear\r\n");
    client.call("api_add_file", json!({"body": {"file": "notes é.txt", "note": "hi"}})).ok();
    let sent = bench.sent();
    let boundary = sent.header("content-type").unwrap().strip_prefix("multipart/form-data; boundary=").unwrap();
    assert_eq!(
        String::from_utf8_lossy(&sent.body).replace(boundary, "B"),
        "--B\r\nContent-Disposition: form-data; name=\"file\"; filename=\"notes é.txt\"\r\nContent-Type: text/plain\r\n\r\n\
         dear\r\n\r\n--B\r\nContent-Disposition: form-data; name=\"note\"\r\n\r\nhi\r\n--B--\r\n"
    );
    client.call("api_add_file", json!({"body": {"file": "~/document.json"}})).refused("not_granted");
}

#[test]
fn a_failure_has_the_apis_words_and_a_number_all_its_digits() {
    let bench = Bench::drafted(&tracker(), "", |request| match request.path().split('/').nth(3).unwrap() {
        "exact" => Response::new(200).body("[123456789012345678901234567890]"),
        status => Response::new(status.parse().unwrap()).header("Retry-After", "30").body("the API's words"),
    });
    let client = bench.serve();
    let list = |project: &str| client.call("api_list_issues", json!({"project": project}));
    assert_says(&list("exact").text, "123456789012345678901234567890");
    assert_says(&list("404").refused("not_found"), "the API's words");
    assert_says(&list("429").refused("limit_exceeded"), "Retry-After: 30");
    assert_says(&list("401").refused("failed"), "bulkhead login api api");
    assert_says(&list("..").refused("invalid_argument"), "dots");
}
