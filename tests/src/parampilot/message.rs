//! Requests and replies as the stand-in sees them.

use std::collections::BTreeMap;

use reqwest::Url;
use serde::Serialize;
use serde_json::{Value, json};

use super::operations;
use crate::web::{Request, Response};

const HEADERS: [&str; 7] =
    ["accept", "authorization", "content-type", "idempotency-key", "if-match", "user-agent", "x-request-id"];

/// A request, taken apart.
#[derive(Debug, Clone, Default)]
pub struct Call {
    /// Empty if the method and path are no operation's.
    pub operation: &'static str,
    pub method: String,
    /// The path and query as they were sent.
    pub target: String,
    /// The ids in the path.
    pub ids: Vec<String>,
    pub query: Vec<(String, String)>,
    /// Those that the API gives a meaning to, by their names in lower case.
    pub headers: BTreeMap<&'static str, String>,
    /// Null if there was none. A body that is not JSON is a string.
    pub body: Value,
}

impl Call {
    pub(super) fn of(operation: &str) -> Self {
        Self { operation: operations::named(operation).id, ..Self::default() }
    }

    pub(super) fn parse(request: &Request) -> Self {
        let url = Url::parse(&format!("http://localhost{}", request.target)).unwrap();
        let route = operations::route(&request.method, url.path());
        let text = String::from_utf8_lossy(&request.body);
        Self {
            operation: route.as_ref().map_or("", |(operation, _)| operation.id),
            method: request.method.clone(),
            target: request.target.clone(),
            ids: route.map(|(_, ids)| ids).unwrap_or_default(),
            query: url.query_pairs().into_owned().collect(),
            headers: HEADERS.iter().filter_map(|&name| Some((name, request.header(name)?.to_owned()))).collect(),
            body: if text.is_empty() {
                Value::Null
            } else {
                serde_json::from_str(&text).map_or(text.into(), respelled)
            },
        }
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters(name).first().copied()
    }

    pub fn parameters(&self, name: &str) -> Vec<&str> {
        self.query.iter().filter(|(other, _)| other == name).map(|(_, value)| value.as_str()).collect()
    }

    /// The items whose `fields` equal the parameters of the same names, where those are given.
    pub(super) fn filter(&self, mut items: Vec<Value>, fields: &[&str]) -> Vec<Value> {
        items.retain(|item| fields.iter().all(|field| self.parameter(field).is_none_or(|value| item[field] == value)));
        items
    }

    /// The page of `items` that the query or the body asks for.
    pub(super) fn page(&self, items: Vec<Value>) -> Result<Reply, Reply> {
        // A client that fails to encode this cursor cannot turn the page.
        const CURSOR: &str = "a+b/c=&é ";
        let limit = self.parameter("limit").map_or(self.body["limit"].as_u64().or(Some(100)), |text| text.parse().ok());
        let limit = limit.filter(|limit| (1..=500).contains(limit));
        let limit = limit.ok_or_else(|| Reply::invalid(json!(["limit"]), "The limit is from 1 to 500."))? as usize;
        let cursor = self.parameter("cursor").or(self.body["cursor"].as_str());
        let start = cursor.map_or(Some(0), |cursor| cursor.strip_prefix(CURSOR)?.parse().ok());
        let start: usize = start.ok_or_else(|| Reply::error(400, "invalid_request", "The cursor is not valid."))?;
        let has_more = start + limit < items.len();
        Ok(Reply::ok(json!({
            "items": items.into_iter().skip(start).take(limit).collect::<Vec<_>>(),
            "has_more": has_more,
            "next_cursor": has_more.then(|| format!("{CURSOR}{}", start + limit)),
            "snapshot_at": "2026-03-02T00:00:00Z",
        })))
    }
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Reply {
    /// A reply that is not JSON, such as a proxy's.
    pub fn bare(status: u16, body: &str) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    pub fn new(status: u16, body: impl Serialize) -> Self {
        Self::bare(status, &serde_json::to_string(&body).unwrap()).with_header("Content-Type", "application/json")
    }

    pub fn ok(body: impl Serialize) -> Self {
        Self::new(200, body)
    }

    /// The backend's error body, for an error that a retry does not cure.
    pub fn error(status: u16, code: &str, message: &str) -> Self {
        let error = json!({"code": code, "message": message, "request_id": "req-1", "retryable": false, "issues": []});
        Self::new(status, json!({"error": error})).with_header("X-Request-ID", "req-1")
    }

    pub(super) fn invalid(path: Value, message: &str) -> Self {
        let issues = json!([{"code": "invalid_value", "message": message, "path": path}]);
        Self::error(422, "validation_failed", "The request is not valid.").with_detail("issues", issues)
    }

    pub(super) fn not_found() -> Self {
        Self::error(404, "resource_not_found", "There is no such resource.")
    }

    pub(super) fn conflict(message: &str) -> Self {
        Self::error(409, "state_conflict", message)
    }

    pub fn with_header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.remove_header(name);
        self.headers.push((name, value.into()));
        self
    }

    /// Sets one field of an error body.
    pub fn with_detail(mut self, field: &str, value: Value) -> Self {
        self.edit(|body| body["error"][field] = value);
        self
    }

    pub fn remove_header(&mut self, name: &str) {
        self.headers.retain(|(other, _)| *other != name);
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Value)) {
        let mut body = self.json();
        change(&mut body);
        self.body = body.to_string();
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| *other == name).map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn id(&self) -> String {
        self.json()["id"].as_str().unwrap().into()
    }
}

impl From<Reply> for Response {
    fn from(reply: Reply) -> Self {
        let response = Self::new(reply.status).body(reply.body);
        reply.headers.iter().fold(response, |response, (name, value)| response.header(name, value))
    }
}

/// Numbers are compared as they are spelled, and Python writes `1e-07` for Rust's `1e-7`.
pub fn respelled(value: Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => number.as_f64().into(),
        Value::Array(items) => items.into_iter().map(respelled).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, respelled(field))).collect(),
        other => other,
    }
}
