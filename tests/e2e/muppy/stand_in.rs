//! A stand-in for a Muppy server: Odoo's conventions and the job queue's public names, over both
//! transports. Every name that starts with `standin` is made up, since Muppy's own are not published.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use bulkhead_tests::Sandbox;
use bulkhead_tests::web::{Authority, Request, Response, Server};
use serde_json::{Value, json};

use super::shop::Shop;

pub const TOKEN: &str = "ikaa_0123456789abcdef";
pub const COOKIE: &str = "5e55104c00c1e0123456789";
pub const RELEASES: &str = "standin.release";
pub const PROFILES: &str = "standin.profile";
pub const JOURNAL: &str = "standin.journal";
pub const JOBS: &str = "imq.message";

const NAMES: &str = r#"
settings.backend = "muppy"
settings.parts = { on = "release", field = "standin_parts" }

[plugins.muppy.settings.release]
model = "standin.release"
status_field = "standin_state"
states = { draft = "Pending", up = "Running", broken = "Error" }
version_field = "standin_version"
last_sync_field = "standin_synced"
helm_release_field = "standin_key"
sync_method = "standin_sync"
install_method = "standin_install"

[plugins.muppy.settings.journal]
model = "standin.journal"
release_field = "standin_release_id"
type_field = "standin_level"
types = { ko = "error" }
summary_field = "name"
message_field = "standin_text"
helm_output_field = "standin_helm"
"#;

#[derive(Clone, Copy, PartialEq)]
pub enum Login {
    Bearer,
    Cookie,
    Certificate,
}

pub struct StandIn {
    pub server: Server,
    pub sandbox: Sandbox,
    state: Arc<Mutex<State>>,
}

type Interception = Box<dyn Fn(&Request) -> Option<Response> + Send>;

#[derive(Default)]
pub struct State {
    records: BTreeMap<String, Vec<Value>>,
    /// Each write and method call, as `model.method`.
    pub changes: Vec<String>,
    /// Models that this user may not read.
    pub forbidden: Vec<&'static str>,
    /// Replaces what a method returns.
    pub answer: Option<Value>,
    pub intercept: Option<Interception>,
    /// Other ways in which Muppy's MCP endpoint might work, as far as is published.
    pub dialect: Dialect,
    pub session: u32,
}

#[derive(Default, Clone, Copy, PartialEq)]
pub enum Dialect {
    #[default]
    Plain,
    /// A search gives only ids and takes no limit, and results are text in an event stream.
    Terse,
    /// It says `model_name` for `model`.
    Renamed,
    /// The token lacks the scope `mcp:discovery`.
    Undiscoverable,
}

impl StandIn {
    pub fn start(login: Login) -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let handler = {
            let state = state.clone();
            move |request: &Request| state.lock().unwrap().respond(request, login)
        };
        let (sandbox, authority) = (Sandbox::new(), Authority::new());
        sandbox.write("ca.pem", authority.pem());
        let (server, credential, secret) = match login {
            Login::Bearer => (Server::start(handler), "bearer", TOKEN.into()),
            Login::Cookie => (Server::start(handler), "cookies.session_id", COOKIE.into()),
            Login::Certificate => {
                let server = Server::start_tls(authority.server_for_known_clients(), handler);
                (server, "ca_file = '~/ca.pem', client_certificate", authority.client_pem())
            }
        };
        sandbox.write("secret", secret);
        let endpoint = format!("{{ origin = '{}', {credential} = {{ file = '~/secret' }} }}", server.origin());
        sandbox.configure(&format!("[plugins.muppy]\nendpoints.muppy = {endpoint}\n{NAMES}"));
        let stand_in = Self { server, sandbox, state };
        stand_in.state().add(PROFILES, json!({"standin_parts": false}));
        stand_in.state().add_release("shop", "default", "paris");
        stand_in
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn serve(&self) -> Shop {
        Shop { client: self.sandbox.serve(&[]), namespace: "default".into() }
    }

    #[track_caller]
    pub fn grant(&self, keys: &[&str]) {
        self.sandbox.run(["grant", "muppy"].iter().chain(keys)).ok();
    }
}

impl State {
    pub fn add(&mut self, model: &str, mut record: Value) -> u64 {
        let records = self.records.entry(model.into()).or_default();
        record["id"] = (records.len() + 1).into();
        records.push(record);
        records.len() as u64
    }

    pub fn record(&mut self, model: &str, id: u64) -> &mut Value {
        &mut self.records.get_mut(model).unwrap()[id as usize - 1]
    }

    pub fn add_release(&mut self, name: &str, namespace: &str, cluster: &str) -> u64 {
        let release = json!({
            "name": name, "namespace_id": [1, namespace], "k8s_cluster_id": [1, cluster],
            "k8s_package_profile_id": [1, "standard"], "standin_state": "draft", "standin_version": false,
            "standin_synced": false, "standin_key": format!("{name}-key"), "standin_parts": false,
        });
        self.add(RELEASES, release)
    }

    pub fn add_entry(&mut self, release: u64, level: &str, text: Value) -> u64 {
        let entry = json!({
            "standin_release_id": [release, "a release"], "create_date": "2026-03-04 05:06:07", "standin_level": level,
            "name": format!("Entry of level {level}"), "standin_helm": text, "standin_text": text,
        });
        self.add(JOURNAL, entry)
    }

    pub fn add_job(&mut self, name: &str, state: &str) -> u64 {
        let queued = format!("queued-{}", self.records.get(JOBS).map_or(0, Vec::len));
        let job = json!({
            "name": name, "state": state, "queue_message_id": queued, "start_time": false, "end_time": false,
            "result": false, "attempt": 0, "max_number_of_attempts": 3, "processing_id": false,
        });
        self.add(JOBS, job)
    }

    /// Takes a job one state further, as Muppy's worker would.
    pub fn work_on(&mut self, id: &str) {
        let id = id.parse().unwrap();
        let job = self.record(JOBS, id);
        if job["state"] == "pending" {
            return set(job, json!({"state": "wip", "attempt": 1, "start_time": "2026-03-04 05:06:00"}));
        }
        set(job, json!({"state": "done", "end_time": "2026-03-04 05:06:07", "result": "All done"}));
        let changes = match job["name"] == "standin_sync" {
            true => json!({"standin_synced": "2026-03-04 05:06:07"}),
            false => json!({"standin_state": "up", "standin_version": "1.4.0"}),
        };
        set(self.record(RELEASES, 1), changes);
        for line in ["First line", "Second line"] {
            self.add("imq.message_processing_log", json!({"message_id": [id, "a job"], "log_message": line}));
        }
        self.add_entry(1, "Success", "Helm is happy".into());
    }

    fn respond(&mut self, request: &Request, login: Login) -> Response {
        if let Some(response) = self.intercept.as_ref().and_then(|intercept| intercept(request)) {
            return response;
        }
        let body = request.json();
        let reply = |key: &str, value: Value| json!({"jsonrpc": "2.0", "id": body["id"], key: value});
        let has_token = request.header("authorization") == Some(&format!("Bearer {TOKEN}"));
        let has_cookie = request.header("cookie") == Some(&format!("session_id={COOKIE}"));
        match request.path() {
            "/web/dataset/call_kw" => {
                let expired = json!({"code": 100, "data": {"name": "odoo.http.SessionExpiredException", "message": "Session expired"}});
                let failure = |(name, message)| json!({"code": 200, "data": {"name": name, "message": message, "debug": "Traceback"}});
                let outcome = if has_cookie { self.call_kw(&body["params"]).map_err(failure) } else { Err(expired) };
                Response::new(200)
                    .json(outcome.map_or_else(|error| reply("error", error), |result| reply("result", result)))
            }
            "/mcp" | "/mcp/team" if has_token || login == Login::Certificate => self.mcp(request, &body, reply),
            "/mcp" => Response::new(401).json(reply("error", json!({"code": -32001, "message": "Bad token"}))),
            _ => Response::new(404).body("<html>"),
        }
    }

    fn mcp(&mut self, request: &Request, body: &Value, reply: impl Fn(&str, Value) -> Value) -> Response {
        let session = self.session.to_string();
        let result = match body["method"].as_str().unwrap() {
            "initialize" => json!({"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}}),
            _ if request.header("mcp-session-id") != Some(&session) => return Response::new(404),
            _ if request.header("mcp-protocol-version") != Some("2025-03-26") => return Response::new(400),
            "notifications/initialized" => return Response::new(202),
            "tools/list" if self.dialect == Dialect::Undiscoverable => return Response::new(403),
            "tools/list" => {
                let tools = ["search_objects", "read_objects", "write_objects", "call_method"].map(|name| {
                    let properties: BTreeMap<_, _> =
                        self.arguments_of(name).into_iter().map(|key| (key, json!({}))).collect();
                    json!({"name": name, "inputSchema": {"type": "object", "properties": properties}})
                });
                json!({ "tools": tools })
            }
            _ => match self.call_tool(body["params"]["name"].as_str().unwrap(), &body["params"]["arguments"]) {
                Ok(value) if self.dialect == Dialect::Terse => {
                    json!({"content": [{"type": "text", "text": value.to_string()}]})
                }
                Ok(value) => json!({"content": [], "structuredContent": {"result": value}}),
                Err((name, message)) => {
                    json!({"isError": true, "content": [{"type": "text", "text": format!("{name}: {message}")}]})
                }
            },
        };
        let response = Response::new(200).header("Mcp-Session-Id", session);
        if self.dialect != Dialect::Terse {
            return response.json(reply("result", result));
        }
        let log = json!({"jsonrpc": "2.0", "method": "notifications/message"});
        let stream = format!("data: {log}\r\n\r\nevent: message\r\ndata: {}\r\n\r\n", reply("result", result));
        response.header("Content-Type", "text/event-stream").body(stream)
    }

    fn arguments_of(&self, tool: &str) -> Vec<&'static str> {
        let others: &[&str] = match tool {
            "search_objects" if self.dialect == Dialect::Terse => &["domain"],
            "search_objects" => &["domain", "fields", "limit", "order"],
            "read_objects" => &["ids", "fields"],
            "write_objects" => &["ids", "values"],
            _ => &["ids", "method", "args"],
        };
        [&[if self.dialect == Dialect::Renamed { "model_name" } else { "model" }], others].concat()
    }

    fn call_tool(&mut self, tool: &str, arguments: &Value) -> Outcome {
        let known = self.arguments_of(tool);
        if let Some(unknown) = arguments.as_object().unwrap().keys().find(|key| !known.contains(&key.as_str())) {
            return Err(("builtins.TypeError", format!("unexpected argument {unknown}")));
        }
        let model = arguments[known[0]].as_str().unwrap();
        match tool {
            "search_objects" if self.dialect == Dialect::Terse => {
                let found = self.search(model, arguments)?;
                Ok(found.as_array().unwrap().iter().map(|record| record["id"].clone()).collect())
            }
            "search_objects" => self.search(model, arguments),
            "read_objects" => {
                self.search(model, &json!({"domain": [["id", "in", arguments["ids"]]], "fields": arguments["fields"]}))
            }
            "write_objects" => self.change(model, "write", &arguments["ids"], &arguments["values"]),
            _ => self.change(model, arguments["method"].as_str().unwrap(), &arguments["ids"], &Value::Null),
        }
    }

    fn call_kw(&mut self, params: &Value) -> Outcome {
        match (params["model"].as_str().unwrap(), params["method"].as_str().unwrap()) {
            (model, "search_read") => self.search(model, &params["kwargs"]),
            (model, method) => self.change(model, method, &params["args"][0], &params["args"][1]),
        }
    }

    fn search(&self, model: &str, query: &Value) -> Outcome {
        if self.forbidden.contains(&model) {
            return Err(("odoo.exceptions.AccessError", format!("You are not allowed to access {model}")));
        }
        let list = |key: &str| query[key].as_array().into_iter().flatten();
        let records = self.records.get(model).into_iter().flatten();
        let mut found: Vec<_> = records.filter(|record| list("domain").all(|term| holds(record, term))).collect();
        if query["order"] == "id desc" {
            found.reverse();
        }
        found.truncate(query["limit"].as_u64().map_or(usize::MAX, |limit| limit as usize));
        let read = |record: &Value| {
            let fields = list("fields").map(|field| field.as_str().unwrap()).chain(["id"]);
            let invalid = |field| ("builtins.ValueError", format!("Invalid field '{field}' on model '{model}'"));
            fields
                .map(|field| Ok((field, record.get(field).ok_or_else(|| invalid(field))?.clone())))
                .collect::<Outcome>()
        };
        found.into_iter().map(read).collect()
    }

    fn change(&mut self, model: &str, method: &str, ids: &Value, values: &Value) -> Outcome {
        self.changes.push(format!("{model}.{method}"));
        match method {
            "write" => set(self.record(model, ids[0].as_u64().unwrap()), values.clone()),
            "standin_sync" | "standin_install" => {
                let id = self.add_job(method, "pending");
                let queued = json!({"id": id, "MessageId": self.record(JOBS, id)["queue_message_id"]});
                return Ok(self.answer.clone().unwrap_or(queued));
            }
            _ => return Err(("builtins.AttributeError", format!("The method '{method}' does not exist"))),
        }
        Ok(true.into())
    }
}

/// An error is a Python exception's name and message.
type Outcome = Result<Value, (&'static str, String)>;

fn holds(record: &Value, term: &Value) -> bool {
    let field = term[0].as_str().unwrap();
    let value = match field.strip_suffix(".name") {
        Some(relation) => &record[relation][1],
        None => record[field].get(0).unwrap_or(&record[field]),
    };
    match term[1].as_str().unwrap() {
        "in" => term[2].as_array().unwrap().contains(value),
        operator => operator == "=" && *value == term[2],
    }
}

pub fn set(record: &mut Value, changes: Value) {
    record.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
}
