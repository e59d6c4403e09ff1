use std::io::{Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, ClientRequest, GetPromptRequestParams, Implementation,
    ProgressNotificationParam, ProtocolVersion, ReadResourceRequestParams, Request,
};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, NotificationContext, PeerRequestOptions, RequestHandle, RunningService,
};
use rmcp::{ClientHandler, RoleClient, ServiceError};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::runtime::Handle;

/// Only turns a hang into a failure. It is far above what any call needs, even with a cold cache.
const PATIENCE: Duration = Duration::from_secs(180);

/// rmcp sends each request from a task of its own, and only a single-threaded runtime runs those in order.
static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Lifecycle {
    /// The `initialize` handshake of 2025-11-25.
    Initialize,
    /// 2026-07-28, which has no handshake.
    Discover,
}

impl Lifecycle {
    pub const BOTH: [Self; 2] = [Self::Initialize, Self::Discover];
}

/// rmcp's client, behind blocking calls, on a server that is killed when this is dropped.
pub struct Client {
    service: Option<RunningService<RoleClient, Handler>>,
    child: Child,
    stderr: NamedTempFile,
    progress: Arc<Mutex<Vec<ProgressNotificationParam>>>,
}

struct Handler {
    progress: Arc<Mutex<Vec<ProgressNotificationParam>>>,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), Implementation::new(Client::NAME, Client::VERSION))
            .with_protocol_version(ProtocolVersion::V_2025_11_25)
    }

    async fn on_progress(&self, progress: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        self.progress.lock().unwrap().push(progress);
    }
}

impl Client {
    pub const NAME: &str = "bulkhead-test-client";
    pub const VERSION: &str = "1.2.3";

    /// Starts any stdio MCP server.
    #[track_caller]
    pub fn start(mut command: Command, lifecycle: Lifecycle) -> Self {
        let stderr = NamedTempFile::new().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.reopen().unwrap());
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let mut client = Self { service: None, child, stderr, progress: Arc::default() };
        let mode = match lifecycle {
            Lifecycle::Initialize => ClientLifecycleMode::Initialize,
            Lifecycle::Discover => {
                ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] }
            }
        };
        let connected = wait_for(async {
            let stdout = ChildStdout::from_std(client.child.stdout.take().unwrap()).unwrap();
            let stdin = ChildStdin::from_std(client.child.stdin.take().unwrap()).unwrap();
            Handler { progress: client.progress.clone() }.serve_with_lifecycle((stdout, stdin), mode).await
        });
        client.service = Some(connected.unwrap_or_else(|error| panic!("{error}\n{}", client.stderr())));
        client
    }

    /// The entries of `tools/list`.
    pub fn tools(&self) -> Vec<Value> {
        to_values(wait_for(self.service().list_all_tools()).unwrap())
    }

    pub fn tool_names(&self) -> Vec<String> {
        self.tools().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }

    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Outcome {
        self.begin(tool, arguments).try_wait().unwrap_or_else(|error| panic!("{tool}: {error}\n{}", self.stderr()))
    }

    /// Sends a call, with a progress token, and does not wait for its result.
    pub fn begin(&self, tool: &str, arguments: Value) -> Pending {
        let arguments = serde_json::from_value(arguments).unwrap();
        let request = Request::new(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        let sent = self
            .service()
            .send_cancellable_request(ClientRequest::CallToolRequest(request), PeerRequestOptions::no_options());
        Pending(wait_for(sent))
    }

    pub fn resources(&self) -> Vec<Value> {
        to_values(wait_for(self.service().list_all_resources()).unwrap())
    }

    pub fn resource_templates(&self) -> Vec<Value> {
        to_values(wait_for(self.service().list_all_resource_templates()).unwrap())
    }

    /// The resource's first part.
    pub fn read_resource(&self, uri: &str) -> Result<Value, ServiceError> {
        let result = wait_for(self.service().read_resource(ReadResourceRequestParams::new(uri)))?;
        Ok(to_values(result.contents).remove(0))
    }

    pub fn prompts(&self) -> Vec<Value> {
        to_values(wait_for(self.service().list_all_prompts()).unwrap())
    }

    /// The prompt's messages.
    pub fn prompt(&self, name: &str, arguments: Value) -> Result<Vec<Value>, ServiceError> {
        let request = GetPromptRequestParams::new(name).with_arguments(serde_json::from_value(arguments).unwrap());
        Ok(to_values(wait_for(self.service().get_prompt(request))?.messages))
    }

    pub fn instructions(&self) -> String {
        self.service().peer_info().and_then(|server| server.instructions.clone()).unwrap_or_default()
    }

    /// The progress notifications so far, of all calls.
    pub fn progress(&self) -> Vec<ProgressNotificationParam> {
        self.progress.lock().unwrap().clone()
    }

    /// All that the server has written to stderr so far.
    pub fn stderr(&self) -> String {
        let mut file = self.stderr.reopen().unwrap();
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Waits until `condition` holds, for something that happens in the background.
    #[track_caller]
    pub fn wait_until(&self, condition: impl Fn(&Self) -> bool) {
        let start = std::time::Instant::now();
        while !condition(self) {
            assert!(start.elapsed() < PATIENCE, "gave up waiting\n{}", self.stderr());
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Kills the processes that the server has started, and gives their number once they have ended.
    #[cfg(target_os = "linux")]
    pub fn kill_children(&self) -> usize {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap().flatten();
        let lists: String =
            threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("children"))).collect();
        let children = lists.split_whitespace().filter_map(|id| rustix::process::Pid::from_raw(id.parse().ok()?));
        let handles: Vec<_> = children
            .flat_map(|child| rustix::process::pidfd_open(child, rustix::process::PidfdFlags::empty()))
            .collect();
        for handle in &handles {
            _ = rustix::process::pidfd_send_signal(handle, rustix::process::Signal::KILL);
            _ = rustix::event::poll(&mut [rustix::event::PollFd::new(handle, rustix::event::PollFlags::IN)], None);
        }
        handles.len()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Signals the server and waits for it to end.
    #[cfg(unix)]
    pub fn stop(&mut self, signal: rustix::process::Signal) -> ExitStatus {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
        self.child.wait().unwrap()
    }

    /// Ends the server as a crash would.
    pub fn kill(mut self) {
        self.crash();
    }

    /// Like [`Self::kill`], for a client that is about to be replaced.
    pub fn crash(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }

    /// Closes the server's stdin and waits for it to end.
    pub fn close(&mut self) -> ExitStatus {
        wait_for(self.service.take().unwrap().cancel()).unwrap();
        self.child.wait().unwrap()
    }

    fn service(&self) -> &RunningService<RoleClient, Handler> {
        self.service.as_ref().unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        let _runtime = RUNTIME.enter();
        self.service.take();
    }
}

/// A call that has been sent.
pub struct Pending(Result<RequestHandle<RoleClient>, ServiceError>);

impl Pending {
    #[track_caller]
    pub fn wait(self) -> Outcome {
        self.try_wait().unwrap()
    }

    /// An error here is a protocol error or a lost server, not a tool's refusal.
    pub fn try_wait(self) -> Result<Outcome, ServiceError> {
        let mut result = serde_json::to_value(wait_for(self.0?.await_response())?).unwrap();
        let content = result["content"].as_array().cloned().unwrap_or_default();
        Ok(Outcome {
            is_error: result["isError"] == true,
            text: content.iter().filter_map(|block| block["text"].as_str()).collect(),
            structured: result["structuredContent"].take(),
            content,
        })
    }

    pub fn cancel(self) {
        wait_for(self.0.unwrap().cancel(None)).unwrap();
    }
}

/// A tool's result.
#[derive(Debug, Clone)]
pub struct Outcome {
    pub is_error: bool,
    pub text: String,
    /// Null if there was none.
    pub structured: Value,
    pub content: Vec<Value>,
}

impl Outcome {
    /// Asserts success, and returns the JSON.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(!self.is_error, "the call failed: {}", self.text);
        self.json()
    }

    /// Asserts `isError`, and returns the JSON.
    #[track_caller]
    pub fn error(self) -> Value {
        assert!(self.is_error, "the call should have failed: {}", self.text);
        self.json()
    }

    /// Asserts a refusal whose `error.code` is `code`, and returns its `error.message`.
    #[track_caller]
    pub fn refused(self, code: &str) -> String {
        let body = self.error();
        assert_eq!(body["error"]["code"], code, "{body}");
        body["error"]["message"].as_str().unwrap_or_default().into()
    }

    /// Also asserts that the text and the structured content say the same.
    #[track_caller]
    fn json(self) -> Value {
        let json: Value = serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {}", self.text));
        if json.is_object() {
            assert_eq!(json, self.structured);
        }
        json
    }
}

#[track_caller]
fn wait_for<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, future).await }).expect("the server did not answer")
}

fn to_values<T: serde::Serialize>(items: Vec<T>) -> Vec<Value> {
    items.iter().map(|item| serde_json::to_value(item).unwrap()).collect()
}
