//! A client of Muppy's own generic MCP endpoint. Its tools' names are published. Their arguments'
//! names are not, so ours are held against its `tools/list`.

use std::collections::BTreeMap;
use std::time::Duration;

use bulkhead_sdk::call;
use bulkhead_sdk::http::{Request, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::rpc;
use crate::fault::{Code, Result};
use crate::settings::McpNames;

const PROTOCOL_VERSION: &str = "2025-06-18";
const SESSION_KEY: &str = "mcp-session";
const MAX_TOOL_PAGES: usize = 10;

pub struct Mcp<'a> {
    pub names: &'a McpNames,
    pub timeout: Duration,
}

#[derive(Default, Serialize, Deserialize)]
struct Session {
    id: Option<String>,
    version: Option<String>,
    /// Each tool's arguments. Empty for a token without the scope `mcp:discovery`.
    tools: BTreeMap<String, Vec<String>>,
}

impl Mcp<'_> {
    /// Whether the tool takes the argument, as far as is known.
    pub fn takes(&self, tool: &str, ours: &str) -> Result<bool> {
        let name = self.names.argument(ours);
        Ok(!name.is_empty() && self.session()?.takes(tool, name))
    }

    /// A call that changes nothing. It is made again if the server has forgotten the session.
    pub fn read(&self, tool: &str, arguments: Value) -> Result<Value> {
        let session = self.session()?;
        let mut response = self.call(&session, tool, &arguments)?;
        if response.status == 404 && session.id.is_some() {
            response = self.call(&self.initialize()?, tool, &arguments)?;
        }
        content(rpc::result(&response)?)
    }

    pub fn change(&self, tool: &str, arguments: Value) -> Result<Value> {
        content(rpc::result(&self.call(&self.session()?, tool, &arguments)?)?)
    }

    fn call(&self, session: &Session, tool: &str, arguments: &Value) -> Result<Response> {
        let mut renamed = Map::new();
        for (ours, value) in arguments.as_object().into_iter().flatten() {
            let name = self.names.argument(ours);
            let is_optional = matches!(ours.as_str(), "args" | "fields");
            if name.is_empty() && is_optional {
                continue;
            }
            if name.is_empty() || !session.takes(tool, name) {
                let known = session.tools.get(tool).map(|known| format!(" It takes {}.", known.join(", ")));
                let key = format!("settings.mcp.arguments.{ours}");
                let message = format!(
                    "Muppy's tool {tool} has no argument `{name}`.{} Run: bulkhead grant muppy {key}=NAME",
                    known.unwrap_or_default()
                );
                return Err(Code::NotConfigured.because(message).detail("missing", vec![key]));
            }
            renamed.insert(name.into(), value.clone());
        }
        self.ask(session, "tools/call", json!({"name": tool, "arguments": renamed}))
    }

    fn session(&self) -> Result<Session> {
        call::recall(SESSION_KEY).map_or_else(|| self.initialize(), Ok)
    }

    fn initialize(&self) -> Result<Session> {
        let client = json!({"name": "bulkhead-muppy", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"protocolVersion": PROTOCOL_VERSION, "capabilities": {}, "clientInfo": client});
        let response = self.ask(&Session::default(), "initialize", params)?;
        let mut session = Session {
            version: rpc::result(&response)?["protocolVersion"].as_str().map(Into::into),
            id: response.header("mcp-session-id").map(Into::into),
            tools: BTreeMap::new(),
        };
        let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        self.send(&session, Request::new("POST", self.names.path()).json(&initialized))?;
        session.tools = self.list_tools(&session)?;
        call::remember(SESSION_KEY, &session)?;
        Ok(session)
    }

    fn list_tools(&self, session: &Session) -> Result<BTreeMap<String, Vec<String>>> {
        let (mut tools, mut params) = (BTreeMap::new(), json!({}));
        for _ in 0..MAX_TOOL_PAGES {
            let page = match rpc::result(&self.ask(session, "tools/list", params)?) {
                Err(fault) if matches!(fault.code, Code::PermissionDenied | Code::MuppyFailed) => break,
                page => page?,
            };
            tools.extend(page["tools"].as_array().into_iter().flatten().filter_map(|tool| {
                let arguments = tool["inputSchema"]["properties"].as_object()?.keys().cloned().collect();
                Some((tool["name"].as_str()?.into(), arguments))
            }));
            let Some(cursor) = page["nextCursor"].as_str() else { break };
            params = json!({ "cursor": cursor });
        }
        Ok(tools)
    }

    fn ask(&self, session: &Session, method: &str, params: Value) -> Result<Response> {
        self.send(session, rpc::request(self.names.path(), method, params))
    }

    fn send(&self, session: &Session, mut request: Request) -> Result<Response> {
        for (header, value) in [("Mcp-Session-Id", &session.id), ("MCP-Protocol-Version", &session.version)] {
            request.headers.extend(value.clone().map(|value| (header.into(), value)));
        }
        rpc::send(request.header("Accept", "application/json, text/event-stream"), self.timeout)
    }
}

impl Session {
    fn takes(&self, tool: &str, name: &str) -> bool {
        self.tools.get(tool).is_none_or(|known| known.iter().any(|argument| argument == name))
    }
}

/// What a tool returned, as structured content or as JSON in its text.
fn content(result: Value) -> Result<Value> {
    let blocks = result["content"].as_array().into_iter().flatten();
    let text: String = blocks.filter_map(|block| block["text"].as_str()).collect();
    if result["isError"] == true {
        return Err(rpc::complaint(&text));
    }
    let structured = result.get("structuredContent").filter(|structured| !structured.is_null()).cloned();
    let mut value = structured.unwrap_or_else(|| serde_json::from_str(&text).unwrap_or(text.into()));
    // Structured content must be an object, so servers wrap other values in one.
    Ok(["records", "result"].iter().find_map(|key| value.get_mut(key).map(Value::take)).unwrap_or(value))
}
