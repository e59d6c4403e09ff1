//! Writes whole lines to stdout, and knows which requests are still owed one.

use std::collections::HashMap;
use std::io::{self, Cursor};
use std::sync::Mutex;

use bulkhead_engine::audit::Mishap;
use bulkhead_engine::call::Delivery;
use rmcp::ErrorData;
use rmcp::model::{RequestId, ServerJsonRpcMessage};
use rmcp::transport::io::StdioWriter;
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

pub struct Output {
    writer: tokio::sync::Mutex<Writer>,
    unanswered: Mutex<HashMap<RequestId, Delivery>>,
    client_left: CancellationToken,
}

struct Writer {
    stdout: StdioWriter,
    /// rmcp drops a cancelled call's progress in mid-write. The next write finishes that line.
    unsent: Cursor<Vec<u8>>,
}

impl Output {
    pub fn new(stdout: StdioWriter, client_left: CancellationToken) -> Self {
        Self { writer: Writer { stdout, unsent: Cursor::default() }.into(), unanswered: Mutex::default(), client_left }
    }

    /// `None` if that id is already waiting for an answer.
    pub fn owe(&self, id: RequestId) -> Option<Delivery> {
        let mut unanswered = self.unanswered.lock().unwrap();
        (!unanswered.contains_key(&id)).then(|| unanswered.entry(id).or_default().clone())
    }

    pub fn settle(&self, id: &RequestId) -> Option<Delivery> {
        self.unanswered.lock().unwrap().remove(id)
    }

    pub async fn write(&self, mut line: Vec<u8>) -> io::Result<()> {
        line.push(b'\n');
        self.writer.lock().await.write(line).await.inspect_err(|_| self.client_left.cancel())
    }

    /// For the calls that did not wind up in time.
    pub async fn answer_the_rest(&self) -> io::Result<()> {
        let unanswered = std::mem::take(&mut *self.unanswered.lock().unwrap());
        for id in unanswered.into_keys() {
            let cause = format!("the call was cancelled, as the server is ending; {}", Mishap::UNKNOWN_ADVICE);
            let answer = ServerJsonRpcMessage::error(ErrorData::internal_error(cause, None), Some(id));
            self.write(serde_json::to_vec(&answer)?).await?;
        }
        Ok(())
    }
}

impl Writer {
    async fn write(&mut self, line: Vec<u8>) -> io::Result<()> {
        self.stdout.write_all_buf(&mut self.unsent).await?;
        self.unsent = Cursor::new(line);
        self.stdout.write_all_buf(&mut self.unsent).await?;
        self.unsent = Cursor::default();
        self.stdout.flush().await
    }
}
