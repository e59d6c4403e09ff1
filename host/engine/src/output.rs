//! Carries a plugin's logs, stdout and stderr to the server's stderr: labelled, bounded, and never
//! to stdout, which belongs to the protocol.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use bulkhead_policy::plugin::Plugin;
use bulkhead_policy::text::shortened;
use tokio::io::AsyncWrite;
use tokio_util::bytes::Bytes;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use crate::watched_log;
use crate::wit::call::Level;

const MAX_BYTES_PER_CALL: usize = 64 << 10;
const MAX_LINE_BYTES: usize = 4096;
/// What a line costs besides its text, so that empty lines use up the allowance too.
const LINE_OVERHEAD_BYTES: usize = 32;
/// Runtimes that are written in Rust print these after the line that says what went wrong.
const AFTERWORDS: [&str; 3] = ["note: run with `RUST_BACKTRACE", "thread '", "Python function threw an unexpected"];

#[derive(Clone)]
pub struct Log(Arc<Mutex<Lines>>);

struct Lines {
    plugin: Arc<Plugin>,
    spent_bytes: usize,
    unfinished: Vec<u8>,
    last_words: Option<String>,
}

impl Log {
    pub fn new(plugin: &Arc<Plugin>) -> Self {
        let lines = Lines { plugin: plugin.clone(), spent_bytes: 0, unfinished: Vec::new(), last_words: None };
        Self(Arc::new(Mutex::new(lines)))
    }

    pub fn write(&self, level: Level, message: &str) {
        let (level, label) = match level {
            Level::Debug => (log::Level::Debug, ""),
            Level::Info => (log::Level::Info, ""),
            Level::Warning => (log::Level::Warn, "warning: "),
            Level::Error => (log::Level::Error, "error: "),
        };
        if log::log_enabled!(level) {
            self.0.lock().unwrap().emit(level, label, message, level == log::Level::Error);
        }
    }

    /// Renews the allowance, and returns the last error or line of output.
    pub fn end_call(&self) -> Option<String> {
        let mut lines = self.0.lock().unwrap();
        lines.finish_line();
        lines.spent_bytes = 0;
        lines.last_words.take()
    }

    fn capture(&self, output: &[u8]) {
        let mut lines = self.0.lock().unwrap();
        for piece in output.split_inclusive(|byte| *byte == b'\n') {
            lines.unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") || lines.unfinished.len() > MAX_LINE_BYTES {
                lines.finish_line();
            }
        }
    }
}

impl Lines {
    fn finish_line(&mut self) {
        let line = std::mem::take(&mut self.unfinished);
        if !line.trim_ascii().is_empty() {
            let line = String::from_utf8_lossy(&line);
            self.emit(log::Level::Info, "", line.trim_end(), !AFTERWORDS.iter().any(|words| line.starts_with(words)));
        }
    }

    fn emit(&mut self, level: log::Level, label: &str, message: &str, may_explain_crash: bool) {
        let message = shortened(message, MAX_LINE_BYTES);
        if self.spent_bytes <= MAX_BYTES_PER_CALL {
            log::log!(level, "{}: {label}{message}", self.plugin.name());
            watched_log::write(&self.plugin, &format!("{label}{message}"));
            self.spent_bytes += message.len() + LINE_OVERHEAD_BYTES;
            if self.spent_bytes > MAX_BYTES_PER_CALL {
                log::warn!("{}: the rest of this call's output is dropped", self.plugin.name());
            }
        }
        if may_explain_crash {
            self.last_words = Some(message);
        }
    }
}

impl IsTerminal for Log {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Log {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    // The default would spawn a task for each stream, which could outlive the call.
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl AsyncWrite for Log {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, output: &[u8]) -> Poll<io::Result<usize>> {
        self.capture(output);
        Poll::Ready(Ok(output.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl OutputStream for Log {
    fn write(&mut self, output: Bytes) -> StreamResult<()> {
        self.capture(&output);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_BYTES_PER_CALL)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Log {
    async fn ready(&mut self) {}
}
