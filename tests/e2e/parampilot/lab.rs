//! One stand-in, and one server on it.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use bulkhead_tests::parampilot::{Backend, Call, DOCUMENT, Profile, bulkhead_command, upstream_command};
use bulkhead_tests::{Client, Lifecycle, Outcome, Run, Sandbox, program, test_data};
use serde_json::{Value, json};

use super::catalog::{self, RESUME};

/// A well-formed id that names nothing.
pub const UNKNOWN: &str = "abcdef00-0000-4000-8000-ffffffffffff";

pub struct Lab {
    pub client: Client,
    pub backend: Backend,
    pub sandbox: Sandbox,
    /// Upstream's command for approving, if the server is upstream.
    upstream_approver: Option<PathBuf>,
    keys: Cell<u32>,
    pub transcript: RefCell<Vec<Step>>,
}

/// A finished call.
#[derive(Debug, Clone)]
pub struct Step {
    pub tool: String,
    pub outcome: Outcome,
    /// Without those that looked something up for a review.
    pub calls: Vec<Call>,
    pub was_approved: bool,
}

impl Lab {
    /// Bulkhead with all 41 tools and no OpenAPI document, after its preflight.
    pub fn new() -> Self {
        Self::unchecked(|_, command| _ = command.args(["--grant", "parampilot.settings.schema_path="])).checked()
    }

    /// The same, with the real OpenAPI document.
    pub fn with_document() -> Self {
        let lab = Self::unchecked(|_, command| grant_document(command, &test_data(DOCUMENT)));
        lab.backend.hold_to_document();
        lab.checked()
    }

    /// Bulkhead before its first call.
    pub fn unchecked(prepare: impl FnOnce(&Backend, &mut Command)) -> Self {
        let (backend, sandbox) = (Backend::start(), Sandbox::new());
        sandbox.init_approver();
        let mut command = bulkhead_command(&sandbox, &backend, Profile::Administration);
        prepare(&backend, &mut command);
        Self::on(Client::start(command, Lifecycle::Discover), backend, sandbox, None)
    }

    /// parampilot-mcp with all 41 tools.
    pub fn upstream() -> Self {
        let (server, approver) = (program("parampilot-mcp-stdio"), program("parampilot-mcp-approve"));
        let (backend, sandbox) = (Backend::start(), Sandbox::new());
        backend.hold_to_document();
        let (folder, key) = (sandbox.path("approvals"), sandbox.path("key"));
        bulkhead_sys::private::make_folder(&folder).unwrap();
        Run::of(sandbox.program(program("parampilot-mcp-approval-keygen")).arg(&key)).ok();
        let mut command = upstream_command(&server, &sandbox, &backend, Profile::Administration);
        command.env("PARAMPILOT_APPROVAL_DIRECTORY", folder).env("PARAMPILOT_APPROVAL_KEY_FILE", key);
        Self::on(Client::start(command, Lifecycle::Initialize), backend, sandbox, Some(approver)).checked()
    }

    fn on(client: Client, backend: Backend, sandbox: Sandbox, upstream_approver: Option<PathBuf>) -> Self {
        Self { client, backend, sandbox, upstream_approver, keys: Cell::new(0), transcript: RefCell::default() }
    }

    /// Gets the preflight out of the way.
    pub fn checked(self) -> Self {
        self.attempt("campaigns_list", json!({})).ok();
        self.backend.take_calls();
        self
    }

    pub fn is_upstream(&self) -> bool {
        self.upstream_approver.is_some()
    }

    /// A new logical key.
    pub fn key(&self) -> String {
        format!("Key_{:04}.a:b-c", self.keys.replace(self.keys.get() + 1))
    }

    /// `more`, and the arguments of a write to a campaign.
    pub fn keyed(&self, campaign: &str, more: Value) -> Value {
        merged(json!({"campaign_id": campaign, "logical_key": self.key()}), more)
    }

    /// The same, with the campaign's current revision unless `more` has one.
    pub fn revised(&self, campaign: &str, more: Value) -> Value {
        let revision = self.backend.revision("getCampaign", &[campaign]);
        self.keyed(campaign, merged(json!({"expected_revision": revision}), more))
    }

    /// Calls a tool once, and approves nothing.
    #[track_caller]
    pub fn attempt(&self, tool: &str, arguments: Value) -> Outcome {
        let mut outcome = self.client.call(tool, arguments);
        if self.is_upstream() && outcome.structured.is_object() {
            // Upstream's text is only a status line, and `Outcome` expects the data there too.
            outcome.text = outcome.structured.to_string();
        }
        outcome
    }

    /// Calls a tool as a person's assistant would: if it is denied, has it approved and calls again.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Step {
        self.backend.take_calls();
        let mut outcome = self.attempt(tool, arguments.clone());
        let was_approved = outcome.structured["error"]["code"] == "policy_denied";
        let mut lookups = 0;
        if was_approved {
            let early = self.backend.take_calls();
            assert!(early.iter().all(|call| call.method == "GET"), "{tool} wrote before it was approved: {early:?}");
            lookups = early.iter().filter(|call| call.operation != "getAvailability").count();
            self.approve(&reference(&outcome));
            outcome = self.attempt(tool, arguments);
        }
        let step =
            Step { tool: tool.into(), outcome, calls: self.backend.take_calls().split_off(lookups), was_approved };
        self.transcript.borrow_mut().push(step.clone());
        step
    }

    /// Calls a tool, asserts what holds for every success, and returns the step.
    #[track_caller]
    pub fn succeed(&self, tool: &str, arguments: Value) -> Step {
        let step = self.call(tool, arguments.clone());
        let (result, expected) = (step.outcome.clone().ok(), catalog::tool(tool));
        assert!(tool == RESUME || step.was_approved == expected.needs_approval, "{tool}: {step:?}");
        if !expected.operation.is_empty() {
            assert_eq!(keys(&result), ["data", "meta", "operation_id", "tool"]);
            assert_eq!((&result["tool"], &result["operation_id"]), (&json!(tool), &json!(expected.operation)));
            assert!(!step.meta().as_object().unwrap().values().any(Value::is_null), "{result}");
        }
        for call in &step.calls {
            assert_eq!(call.header("accept"), Some("application/json"));
            let id = call.header("x-request-id").unwrap();
            assert!(id.len() == 36 && id.as_bytes()[14] == b'4', "{id} is not a random UUID");
        }
        if let Some(key) = arguments["logical_key"].as_str() {
            let write = step.calls.last().unwrap();
            assert_eq!(write.operation, expected.operation);
            assert_eq!(write.header("idempotency-key"), Some(key));
            assert_eq!(write.header("if-match"), arguments["expected_revision"].as_str());
        }
        step
    }

    /// Calls a tool, asserts that it fails in the envelope with this category and code, and returns the step.
    #[track_caller]
    pub fn fail(&self, tool: &str, arguments: Value, category: &str, code: &str) -> Step {
        let step = self.call(tool, arguments);
        let result = step.outcome.clone().error();
        assert_holds(&result, &json!({"tool": tool, "error": {"category": category, "code": code}}));
        assert!(result["error"]["retryable"].is_boolean(), "{result}");
        step
    }

    /// Asserts that `data` is what the backend sent. Upstream adds defaults to it.
    #[track_caller]
    pub fn assert_relayed(&self, step: &Step, sent: &Value) {
        if self.is_upstream() { assert_holds(step.data(), sent) } else { assert_eq!(step.data(), sent) }
    }

    /// Returns what the person saw.
    pub fn approve(&self, reference: &str) -> String {
        let Some(approver) = &self.upstream_approver else { return self.sandbox.approve(reference) };
        let answer = File::open(self.sandbox.write("answer", "approve\n")).unwrap();
        let mut command = self.sandbox.program(approver);
        command.arg("--directory").arg(self.sandbox.path("approvals")).arg("--key-file").arg(self.sandbox.path("key"));
        Run::of(command.args(["--ttl-seconds", "300", reference]).stdin(answer)).ok()
    }
}

impl Step {
    pub fn result(&self) -> &Value {
        &self.outcome.structured
    }

    pub fn data(&self) -> &Value {
        &self.result()["data"]
    }

    pub fn meta(&self) -> &Value {
        &self.result()["meta"]
    }

    pub fn error(&self) -> &Value {
        &self.result()["error"]
    }

    pub fn items(&self) -> &[Value] {
        self.data()["items"].as_array().unwrap()
    }

    pub fn operations(&self) -> Vec<&str> {
        self.calls.iter().map(|call| call.operation).collect()
    }

    /// The one request that it sent.
    #[track_caller]
    pub fn only_call(&self) -> &Call {
        assert_eq!(self.calls.len(), 1, "{:?}", self.operations());
        &self.calls[0]
    }
}

pub fn grant_document(command: &mut Command, file: &Path) {
    command.args(["--grant", &format!("parampilot.dirs.schema={}", file.parent().unwrap().display())]);
    command.args(["--grant", &format!("parampilot.settings.schema_file={}", file.file_name().unwrap().display())]);
}

/// The approval reference in a `policy_denied` result.
#[track_caller]
pub fn reference(denied: &Outcome) -> String {
    let message = denied.clone().refused("policy_denied");
    let start = &message[message.find("apv1-").unwrap_or_else(|| panic!("no reference in {message}"))..];
    start.chars().take_while(|&letter| letter.is_ascii_alphanumeric() || letter == '-').collect()
}

pub fn merged(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

/// An object's keys, sorted.
pub fn keys(object: &Value) -> Vec<&str> {
    let mut keys: Vec<_> = object.as_object().unwrap().keys().map(String::as_str).collect();
    keys.sort_unstable();
    keys
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// Asserts that `actual` is `expected`, but for further keys in its objects.
#[track_caller]
pub fn assert_holds(actual: &Value, expected: &Value) {
    assert!(holds(actual, expected), "expected {expected}\nwithin {actual}");
}

fn holds(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => {
            expected.iter().all(|(key, expected)| actual.get(key).is_some_and(|actual| holds(actual, expected)))
        }
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|pair| holds(pair.0, pair.1))
        }
        _ => actual == expected,
    }
}
