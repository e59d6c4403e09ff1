//! Plugins that are made from an OpenAPI document.

mod calls;
mod documents;
mod editing;
mod large;
#[cfg(target_os = "linux")]
mod real;

use std::fs;

use bulkhead_tests::web::{Request, Response, Server};
use bulkhead_tests::{Client, Sandbox};
use serde_json::{Value, json};

/// A small tracker's document, in OpenAPI 3.0.
fn tracker() -> Value {
    let path = |name: &str, kind: &str| json!({"name": name, "in": "path", "required": true, "schema": {"type": kind}});
    let query = |name: &str, schema: Value| json!({"name": name, "in": "query", "schema": schema});
    let gives = |kind: &str| json!({"200": {"description": "It", "content": {kind: {"schema": {}}}}});
    let issue =
        json!({"required": true, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Issue"}}}});
    let file = json!({"type": "object", "properties": {"file": {"type": "string", "format": "binary"}, "note": {"type": "string"}}});
    json!({
        "openapi": "3.0.3",
        "info": {"title": "Tracker", "version": "1"},
        "servers": [{"url": "https://tracker.example/{base}", "variables": {"base": {"default": "v1"}}}],
        "paths": {
            "/projects/{project}/issues": {
                "parameters": [{"$ref": "#/components/parameters/project"}],
                "get": {
                    "operationId": "listIssues", "tags": ["issue"], "summary": "Lists issues", "responses": gives("application/json"),
                    "parameters": [
                        query("page", json!({"type": "integer"})),
                        query("cursor", json!({"type": "string"})),
                        query("label[]", json!({"type": "array", "items": {"type": "string"}})),
                        {"name": "Authorization", "in": "header", "required": true, "schema": {"type": "string"}},
                    ],
                },
                "post": {"operationId": "createIssue", "tags": ["issue"], "requestBody": issue, "responses": gives("application/json")},
            },
            "/projects/{project}/issues/{id}": {
                "parameters": [{"$ref": "#/components/parameters/project"}, path("id", "integer")],
                "delete": {"operationId": "deleteIssue", "tags": ["issue"], "summary": "Deletes an issue for good"},
            },
            "/files": {"post": {"operationId": "addFile", "tags": ["file"], "requestBody": {"content": {"multipart/form-data": {"schema": file}}}}},
            "/files/{name}": {"get": {"operationId": "getFile", "tags": ["file"], "parameters": [path("name", "string")], "responses": gives("text/csv")}},
            "/files/removeAll": {"post": {"tags": ["file"]}},
        },
        "components": {
            "parameters": {"project": {"name": "project", "in": "path", "description": "Its URL-encoded path", "schema": {"type": "string"}}},
            "schemas": {"Issue": {"type": "object", "required": ["id", "title"], "properties": {
                "id": {"type": "integer", "readOnly": true},
                "title": {"type": "string", "pattern": "^(?!x)"},
                "state": {"type": "string", "enum": ["open", "closed"], "nullable": true},
                "parent": {"$ref": "#/components/schemas/Issue"},
                "@type": {"type": "string"},
            }}},
        },
    })
}

/// A user with the plugin `api`, and its backend.
struct Bench {
    sandbox: Sandbox,
    backend: Server,
}

impl Bench {
    fn drafted(document: &Value, flags: &str, answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("document.json", document.to_string());
        sandbox.draft_plugin("api", "document.json", flags);
        Self { sandbox, backend: Server::start(answer) }
    }

    fn agreeable(document: &Value, flags: &str) -> Self {
        Self::drafted(document, flags, |_| Response::new(200).json(json!({"done": true})))
    }

    fn serve(&self) -> Client {
        self.sandbox.pack_and_install("api");
        self.grant(&format!("endpoints.api={}", self.backend.origin()));
        self.sandbox.serve(&[])
    }

    fn grant(&self, what: &str) {
        self.sandbox.run(["grant", "api", what]).ok();
    }

    fn file(&self) -> String {
        fs::read_to_string(self.sandbox.path("api/api.toml")).unwrap()
    }

    #[track_caller]
    fn edit(&self, old: &str, new: &str) {
        assert!(self.file().contains(old), "{}", self.file());
        self.sandbox.write("api/api.toml", self.file().replacen(old, new, 1));
    }

    /// The one request since the last look.
    #[track_caller]
    fn sent(&self) -> Request {
        let [request] = self.backend.take_requests().try_into().unwrap();
        request
    }
}
