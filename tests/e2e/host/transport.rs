mod changes;
mod clients;
mod completion;
mod conformance;
mod elicitation;
mod endings;
mod frames;
mod gate;
mod limits;
mod options;
mod people;
pub mod pipes;
mod sessions;
#[cfg(target_os = "linux")]
pub mod users;

use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use bulkhead_tests::{Sandbox, TestPlugin};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::wire::{self, PATIENCE, Reply, Request};
use super::{TOKEN, assert_says};

const TRANSPORTS: [&str; 2] = ["--http", "--sse"];

/// A server on loopback, which is killed when this is dropped.
struct Listening {
    child: Child,
    stderr: NamedTempFile,
    url: String,
}

fn probe() -> Sandbox {
    TestPlugin::probe().sandbox("")
}

/// `bulkhead serve` on a free port.
fn serve(sandbox: &Sandbox, arguments: &[&str]) -> Command {
    sandbox.command(["serve", "--port", "0", "--audit-stderr"].iter().chain(arguments))
}

impl Listening {
    #[track_caller]
    fn open(sandbox: &Sandbox, arguments: &[&str]) -> Self {
        Self::start(&mut serve(sandbox, arguments))
    }

    #[track_caller]
    fn with_token(sandbox: &Sandbox, arguments: &[&str]) -> Self {
        Self::start(serve(sandbox, arguments).env("BULKHEAD_HTTP_TOKEN", TOKEN))
    }

    #[track_caller]
    fn start(command: &mut Command) -> Self {
        Self::try_start(command).unwrap_or_else(|stderr| panic!("the server ended: {stderr}"))
    }

    fn try_start(command: &mut Command) -> Result<Self, String> {
        let stderr = NamedTempFile::new().unwrap();
        let child = command.stderr(stderr.reopen().unwrap()).spawn().unwrap();
        let mut server = Self { child, stderr, url: String::new() };
        server.url = eventually(|| match server.child.try_wait().unwrap() {
            Some(_) => Some(Err(server.stderr())),
            None => Some(Ok(server.stderr().split_once("listening on ")?.1.split_once(' ')?.0.into())),
        })?;
        Ok(server)
    }

    fn stderr(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.stderr.path()).unwrap()).into()
    }

    fn wait_for_a_cancelled_call(&self) {
        eventually(|| self.stderr().contains(r#""outcome":"cancelled""#).then_some(()));
    }

    fn request(&self, method: &str) -> Request {
        Request::new(method, &self.url)
    }

    fn post(&self, message: &Value) -> Request {
        self.request("POST").json(message)
    }

    /// What a client first sends: it opens a session, on either transport.
    fn greeting(&self) -> Request {
        if self.stderr().contains("HTTP+SSE") { self.request("GET") } else { self.post(&initialize()) }
    }

    /// A request of 2026-07-28, which needs no session.
    fn stateless_call(&self, mut call: Value) -> Request {
        call["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
        call["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        self.post(&call)
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", "tools/call")
            .header("mcp-name", call["params"]["name"].as_str().unwrap())
    }

    /// Shakes hands over Streamable HTTP. The result is a POST in that session.
    fn session(&self) -> Request {
        let mut greeted = self.post(&initialize()).send().expect(200);
        assert_eq!(greeted.message()["result"]["serverInfo"]["name"], "bulkhead");
        let session = self.request("POST").header("mcp-session-id", greeted.header("mcp-session-id").unwrap());
        session.json(&initialized()).send().expect(202);
        session
    }

    /// Shakes hands over HTTP+SSE. The result is a POST in that session, and its stream.
    fn sse_session(&self) -> (Request, Reply) {
        let mut events = self.request("GET").send().expect(200);
        let session = self.request("POST").target(&events.event().unwrap());
        session.json(&initialize()).send().expect(202);
        assert_eq!(events.message()["result"]["serverInfo"]["name"], "bulkhead");
        session.json(&initialized()).send().expect(202);
        (session, events)
    }

    fn stop(&mut self, signal: Signal) -> ExitStatus {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        eventually(|| self.child.try_wait().unwrap())
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[track_caller]
fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(outcome) = attempt() {
            return outcome;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn initialize() -> Value {
    let params =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}});
    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})
}

fn initialized() -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/initialized"})
}

fn ping() -> Value {
    json!({"jsonrpc": "2.0", "id": "ping", "method": "ping"})
}

fn call(tool: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}

/// Reports progress once, and then waits until it is ended.
fn endless_call() -> Value {
    let mut call = call("wait", json!({"steps": [1], "milliseconds": 3_600_000}));
    call["params"]["_meta"] = json!({"progressToken": "endless"});
    call
}
