//! Runs a plugin natively, under Bulkhead's own checks, with temporary folders and canned replies.
//!
//! ```ignore
//! let mut host = fake_host().setting("project", "web").start();
//! host.reply("GET", "/v1/issues/7", Canned::json(&json!({"title": "Slow"})));
//! assert_eq!(host.call("get_issue", json!({"id": 7}))?["title"], "Slow");
//! ```

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::bindings::exports::bulkhead::plugin::handler::Guest;
use crate::host::pipe::Pipe;
use crate::plugin::Definition;

type Exports = fn(&str, Vec<String>) -> Value;

/// Every folder and endpoint in the manifest is granted. A program needs a [`grant`](Self::grant), and then really runs.
#[must_use]
pub struct Setup {
    start: Value,
    exports: Exports,
}

/// Dropping it removes its folders.
pub struct FakeHost {
    pipe: Rc<Pipe>,
    exports: Exports,
    folders: BTreeMap<String, PathBuf>,
    /// What has reached the endpoints.
    pub requests: Vec<Sent>,
    pub progress: Vec<Progress>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Canned {
    status: u16,
    headers: BTreeMap<String, String>,
    body: String,
    slot: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Sent {
    pub slot: String,
    pub method: String,
    /// The path and query.
    pub target: String,
    pub headers: BTreeMap<String, String>,
    #[serde(deserialize_with = "from_base64")]
    pub body: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Progress {
    pub done: f64,
    pub total: Option<f64>,
    pub message: Option<String>,
}

/// A call that needs approval has the code `policy_denied`. One that failed with a body of the plugin's own has `error`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Refusal {
    pub code: String,
    pub message: String,
    pub preview: Option<Box<Shown>>,
}

/// A preview, as the approver gets it.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Shown {
    pub title: String,
    pub facts: Vec<(String, String)>,
    /// Its first row names the columns.
    pub table: Vec<Vec<String>>,
    pub diff: Option<String>,
}

#[derive(Deserialize)]
struct Outcome {
    value: Value,
    failure: Option<Refusal>,
    requests: Vec<Sent>,
    progress: Vec<Progress>,
}

impl Setup {
    #[doc(hidden)]
    pub fn of<D: Definition>() -> Self {
        let manifest = D::define().manifest().unwrap_or_else(|fault| panic!("{fault}"));
        let start =
            json!({"manifest": {"whole": manifest}, "is_rust": true, "settings": {}, "grants": [], "origins": {}});
        Self { start, exports: export::<D> }
    }

    pub fn setting(mut self, name: &str, value: impl Serialize) -> Self {
        self.start["settings"][name] = json!(value);
        self
    }

    /// `KEY=VALUE`, as for `bulkhead grant`.
    pub fn grant(mut self, assignment: &str) -> Self {
        self.start["grants"].as_array_mut().expect("it is a list").push(assignment.into());
        self
    }

    /// The real origin of a slot, if the code spells that out.
    pub fn origin(mut self, slot: &str, origin: &str) -> Self {
        self.start["origins"][slot] = origin.into();
        self
    }

    #[track_caller]
    pub fn start(self) -> FakeHost {
        let (pipe, exports) = (Pipe::open(), self.exports);
        let folders = typed(pipe.tell(&json!({"start": self.start}), exports));
        FakeHost { pipe, exports, folders, requests: Vec::new(), progress: Vec::new() }
    }
}

impl FakeHost {
    #[track_caller]
    pub fn folder(&self, slot: &str) -> &Path {
        self.folders.get(slot).unwrap_or_else(|| panic!("the manifest declares no `dirs.{slot}`"))
    }

    /// Several replies for one request are given in their order, and the last one again and again.
    #[track_caller]
    pub fn reply(&mut self, method: &str, target: &str, canned: Canned) {
        let mut reply = json!(canned);
        (reply["method"], reply["target"]) = (method.into(), target.into());
        self.pipe.tell(&json!({"reply": reply}), self.exports);
    }

    /// Gives the result as a client gets it.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<Value, Refusal> {
        self.ask(json!({"tool": {"name": tool, "arguments": arguments, "approve": false}}))
    }

    /// Like [`call`](Self::call), with a person who approves. As in life, the tool then runs again from its start.
    pub fn call_approved(&mut self, tool: &str, arguments: Value) -> Result<Value, Refusal> {
        self.ask(json!({"tool": {"name": tool, "arguments": arguments, "approve": true}}))
    }

    /// A resource's text, or its bytes as MCP has them.
    pub fn read(&mut self, uri: &str) -> Result<Value, Refusal> {
        self.ask(json!({"resource": {"uri": uri}}))
    }

    /// The messages as MCP has them.
    pub fn prompt(&mut self, name: &str, arguments: Value) -> Result<Value, Refusal> {
        self.ask(json!({"prompt": {"name": name, "arguments": arguments}}))
    }

    /// Each finding has a `health` and a `message`.
    pub fn check(&mut self) -> Result<Value, Refusal> {
        self.ask(json!({"check": {}}))
    }

    fn ask(&mut self, question: Value) -> Result<Value, Refusal> {
        let outcome: Outcome = typed(self.pipe.tell(&json!({"ask": question}), self.exports));
        self.requests.extend(outcome.requests);
        self.progress.extend(outcome.progress);
        outcome.failure.map_or(Ok(outcome.value), Err)
    }
}

impl Canned {
    pub fn body(body: impl AsRef<[u8]>) -> Self {
        Self { status: 200, headers: BTreeMap::new(), body: BASE64_STANDARD.encode(body), slot: None }
    }

    pub fn json(value: &impl Serialize) -> Self {
        Self::body(json!(value).to_string()).header("content-type", "application/json")
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Without this, any endpoint gives it.
    pub fn slot(self, slot: &str) -> Self {
        Self { slot: Some(slot.into()), ..self }
    }
}

fn export<D: Definition>(name: &str, arguments: Vec<String>) -> Value {
    let Ok([first, second]) = <[String; 2]>::try_from(arguments) else { return json!(D::check()) };
    match name {
        "read_resource" => json!(D::read_resource(first, second)),
        "get_prompt" => json!(D::get_prompt(first, second)),
        _ => json!(D::call_tool(first, second).map(|reply| json!({"body": reply.body, "is_error": reply.is_error}))),
    }
}

fn typed<T: DeserializeOwned>(answer: Value) -> T {
    serde_json::from_value(answer).expect("the SDK and Bulkhead are of one version")
}

fn from_base64<'de, D: Deserializer<'de>>(text: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(text)?).map_err(D::Error::custom)
}
