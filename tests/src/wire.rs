//! A client with nothing but two pipes. A real one's own work would be added to both sides, and flatter a ratio.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

/// The result of `work`, and the milliseconds that it took.
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64() * 1e3)
}

pub struct Wire {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    sent: u64,
}

impl Wire {
    /// Starts a server. Returns it with its number of tools, and the milliseconds until it had listed them.
    pub fn start(command: &mut Command) -> Result<(Self, usize, f64)> {
        let (spawned, spawning) =
            timed(|| command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn());
        let mut child = spawned?;
        let (requests, replies) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let mut wire = Self { child, requests, replies: BufReader::with_capacity(1 << 20, replies), sent: 0 };
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
        let (_, greeting) = wire.request("initialize", hello)?;
        wire.requests.write_all(b"{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n")?;
        let (listed, listing) = wire.request("tools/list", json!({}))?;
        Ok((wire, listed["tools"].as_array().context("no tools")?.len(), spawning + greeting + listing))
    }

    /// The milliseconds that a call took, which must succeed.
    pub fn call(&mut self, tool: &str, arguments: &Value) -> Result<f64> {
        let (result, time) = self.request("tools/call", json!({"name": tool, "arguments": arguments}))?;
        ensure!(result["content"].is_array() && result["isError"] != true, "{tool} failed: {result}");
        Ok(time)
    }

    /// A call's text and its milliseconds, even if it is an error.
    pub fn answer(&mut self, tool: &str, arguments: &Value) -> Result<(String, f64)> {
        let (result, time) = self.request("tools/call", json!({"name": tool, "arguments": arguments}))?;
        Ok((result["content"][0]["text"].as_str().unwrap_or_default().into(), time))
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    fn request(&mut self, method: &str, parameters: Value) -> Result<(Value, f64)> {
        self.sent += 1;
        let request =
            format!("{}\n", json!({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": parameters}));
        let mut reply = String::new();
        let (read, time) =
            timed(|| self.requests.write_all(request.as_bytes()).and_then(|()| self.replies.read_line(&mut reply)));
        read?;
        let mut reply: Value = serde_json::from_str(&reply).with_context(|| format!("no answer to {method}"))?;
        Ok((reply["result"].take(), time))
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
