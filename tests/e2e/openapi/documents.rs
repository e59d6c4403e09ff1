//! Documents in each version and form, and with what cannot be offered.

use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Sandbox, assert_says};
use serde_json::json;

use super::{Bench, tracker};

const SWAGGER: &str = "
swagger: 2.0
info: {title: Notes}
basePath: /api/
securityDefinitions:
  key: {type: apiKey, in: query, name: api_key}
parameters:
  ids: {name: ids, in: query, type: array, items: {type: integer}, collectionFormat: pipes}
paths:
  /notes:
    post:
      operationId: add-note
      consumes: [application/x-www-form-urlencoded]
      parameters:
        - $ref: '#/parameters/ids'
        - {name: api_key, in: query, type: string, required: true}
        - {name: answer, in: formData, type: string, enum: [yes, no], required: true}
      responses: {200: {description: Added}}
";

const THREE_ONE: &str = "
openapi: 3.1.0
info: {title: Notes, version: 1}
servers: [{url: /api}]
components:
  securitySchemes:
    key: {type: apiKey, in: query, name: api_key}
  schemas:
    Answer: &answer {type: [string, 'null'], enum: [yes, no]}
paths:
  /notes:
    post:
      operationId: AddNote
      parameters:
        - {name: ids, in: query, style: pipeDelimited, explode: false, schema: {type: array, items: {type: integer}}}
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {answer: *answer}, required: [answer]}
";

#[test]
fn each_version_gives_the_same_request_however_it_was_saved() {
    let as_windows_saves = format!("\u{feff}{}", SWAGGER.replace('\n', "\r\n"));
    for document in [SWAGGER, &as_windows_saves, THREE_ONE] {
        let (sandbox, backend) = (Sandbox::new(), Server::start(|_| Response::new(204)));
        sandbox.write("notes.yml", document);
        sandbox.write("key", "typed-key-1");
        sandbox.draft_plugin("notes", "notes.yml", "");
        sandbox.pack_and_install("notes");
        sandbox.run(["grant", "notes", &format!("endpoints.api={}", backend.origin()), "settings.write=true"]).ok();
        sandbox.run(["login", "notes", "--token", "--secret-file", "key", "--no-keychain"]).ok();
        sandbox.run(["call", "notes_add_note", r#"{"ids": [1, 2], "body": {"answer": "no"}}"#]).ok();
        let sent = &backend.requests()[0];
        assert_eq!((&*sent.target, &*sent.body), ("/api/notes?ids=1%7C2&api_key=typed-key-1", &b"answer=no"[..]));
        assert_eq!(sent.header("authorization"), None);
    }
}

#[test]
fn what_cannot_be_offered_is_listed_with_the_reason() {
    let mut document = tracker();
    let body = |kind: &str| json!({"content": {kind: {"schema": {"type": "object"}}}});
    let unfit = [
        ("/a", json!({"options": {}}), "sends no OPTIONS"),
        ("/b", json!({"get": {"deprecated": true}}), "deprecated"),
        ("/c", json!({"get": {"parameters": [{"$ref": "other.yaml#/p"}]}}), "another file"),
        ("/d", json!({"get": {"parameters": [{"$ref": "#/paths/~1d/get/parameters/0"}]}}), "in a circle"),
        ("/e", json!({"get": {"parameters": [{"name": "id", "in": "nowhere"}]}}), "not valid"),
        (
            "/f",
            json!({"get": {"parameters": [{"name": "id", "in": "cookie", "required": true, "schema": {}}]}}),
            "cookie id",
        ),
        ("/g", json!({"post": {"requestBody": body("application/xml")}}), "application/xml"),
        ("/h", json!({"get": {"responses": {"200": body("text/event-stream")}}}), "stream of events"),
        ("/i", json!({"get": {"servers": [{"url": "https://other.example"}]}}), "server of its own"),
        ("/j?action=list", json!({"get": {}}), "a query"),
        ("/k", json!({"$ref": "k.yaml"}), "another file"),
    ];
    unfit.iter().for_each(|(path, item, _)| document["paths"][path] = item.clone());
    let sandbox = Sandbox::new();
    sandbox.write("document.json", document.to_string());
    let said = sandbox.draft_plugin("api", "document.json", "");
    for (path, _, reason) in unfit {
        assert_says(said.lines().find(|line| line.contains(&format!("{path}: "))).unwrap_or(&said), reason);
    }
    assert_says(&said, "offers 6 operations");
    assert_says(&said, "endpoints.api=https://tracker.example");
    sandbox.pack_and_install("api");
}

#[test]
fn a_schema_that_branches_without_end_is_cut_short() {
    let mut document = tracker();
    let itself = json!({"$ref": "#/components/schemas/Issue"});
    let properties: serde_json::Map<_, _> = (0..200).map(|number| (format!("field{number}"), itself.clone())).collect();
    document["components"]["schemas"]["Issue"] =
        json!({"allOf": [itself, itself, itself], "oneOf": [itself, itself], "properties": properties});
    let bench = Bench::agreeable(&document, "--operation create*");
    let client = bench.serve();
    bench.grant("settings.write=true");
    assert!(client.tools()[0].to_string().len() < 100 << 10);
    client.call("api_create_issue", json!({"project": "web", "body": {"field1": {"field2": {}}}})).ok();
}

#[test]
fn a_file_that_is_no_document_or_a_choice_of_nothing_makes_nothing() {
    let sandbox = Sandbox::new();
    let whole = tracker().to_string();
    for (name, contents, flags, words) in [
        ("a.json", &whole.as_bytes()[..200], "", "it is not JSON"),
        ("a.json", b"\xff\xfe{\0", "", "not UTF-8"),
        ("a.yaml", b"a: [", "", "it is not YAML"),
        ("a.yaml", b"<html>", "", "no OpenAPI document"),
        ("a.yaml", b"openapi: 4.0.0", "", "version 4.0.0"),
        ("a.yaml", b"openapi: 3.1.0", "", "lists no operation"),
        ("a.json", whole.as_bytes(), "--tag isue", "tags are: file, issue"),
        ("a.json", whole.as_bytes(), "--except nothing*", "no operation is called"),
        ("a.json", whole.as_bytes(), "--operation addFile --read-only", "nothing was made"),
    ] {
        sandbox.write(name, contents);
        sandbox
            .run(["plugin", "new", "api", "--openapi", name].into_iter().chain(flags.split_whitespace()))
            .fails_with(words);
        assert!(!sandbox.path("api").exists());
    }
}

#[test]
fn an_origin_that_repeats_the_base_path_is_pointed_out() {
    let bench = Bench::agreeable(&tracker(), "");
    bench.serve();
    let said = bench.sandbox.run(["grant", "api", "endpoints.api=https://tracker.example/v1/"]).ok();
    assert_says(&said, "you probably mean https://tracker.example");
}
