//! One message on each line. Unlike rmcp's own transport, this answers the lines that it cannot take.

use std::io;
use std::sync::Arc;

use rmcp::model::{ClientJsonRpcMessage, ClientNotification, GetExtensions, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::io::{StdioReader, stdio_pipes};
use rmcp::{ErrorData, RoleServer};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::output::Output;
use crate::mcp::frame::{Frame, Questions};

const MAX_QUEUED_REFUSALS: usize = 64;
const READ_BYTES: usize = 64 << 10;

/// rmcp drops `receive` at any await, so all that is under way is kept here.
pub struct Stdio {
    stdin: BufReader<StdioReader>,
    is_at_end: bool,
    frame: Frame,
    questions: Questions,
    output: Arc<Output>,
    refusals: JoinSet<io::Result<()>>,
    client_left: CancellationToken,
}

impl Stdio {
    /// Cancels `client_left` when stdin ends or stdout breaks.
    pub fn open(client_left: CancellationToken) -> Self {
        let (stdin, stdout) = stdio_pipes();
        Self {
            stdin: BufReader::with_capacity(READ_BYTES, stdin),
            is_at_end: false,
            frame: Frame::default(),
            questions: Questions::default(),
            output: Output::new(stdout, client_left.clone()).into(),
            refusals: JoinSet::new(),
            client_left,
        }
    }

    pub fn output(&self) -> Arc<Output> {
        self.output.clone()
    }

    /// The last line needs no line break.
    async fn next_line(&mut self) -> Frame {
        loop {
            let available = self.stdin.fill_buf().await.unwrap_or_default();
            let (length, line_break) = (available.len(), memchr::memchr(b'\n', available));
            self.frame.push(&available[..line_break.unwrap_or(length)]);
            self.stdin.consume(line_break.map_or(length, |place| place + 1));
            self.is_at_end = length == 0;
            if self.is_at_end || line_break.is_some() {
                return std::mem::take(&mut self.frame);
            }
        }
    }

    fn admit(&mut self, frame: Frame) -> Option<ClientJsonRpcMessage> {
        let mut message = match frame.check() {
            Ok(accepted) => Some(accepted.message).filter(|message| self.questions.admits(message))?,
            Err(refused) => {
                if refused.wants_answer {
                    self.refuse(refused.answer().into());
                }
                return None;
            }
        };
        match &mut message {
            ClientJsonRpcMessage::Request(request) => match self.output.owe(request.id.clone()) {
                Some(delivery) => _ = request.request.extensions_mut().insert(delivery),
                // rmcp would answer only one of the two.
                None => {
                    let error = ErrorData::invalid_request("a request with this id is under way; use a new id", None);
                    self.refuse(
                        serde_json::to_vec(&ServerJsonRpcMessage::error(error, Some(request.id.clone()))).ok()?,
                    );
                    return None;
                }
            },
            ClientJsonRpcMessage::Notification(notice) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notice.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.output.settle(id);
                }
            }
            _ => {}
        }
        Some(message)
    }

    fn refuse(&mut self, answer: Vec<u8>) {
        let output = self.output();
        self.refusals.spawn(async move { output.write(answer).await });
    }

    async fn wait_for_refusals(&mut self, may_remain: usize) {
        while self.refusals.len() > may_remain {
            self.refusals.join_next().await;
        }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.questions.note(&message);
        let delivery = match &message {
            ServerJsonRpcMessage::Response(response) => self.output.settle(&response.id),
            ServerJsonRpcMessage::Error(error) => error.id.as_ref().and_then(|id| self.output.settle(id)),
            _ => None,
        };
        let (output, line) = (self.output(), serde_json::to_vec(&message));
        async move {
            let _until_written = delivery;
            output.write(line?).await
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while !self.is_at_end {
            self.wait_for_refusals(MAX_QUEUED_REFUSALS).await;
            let frame = self.next_line().await;
            if !frame.is_blank()
                && let Some(message) = self.admit(frame)
            {
                return Some(message);
            }
        }
        self.client_left.cancel();
        self.wait_for_refusals(0).await;
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        self.wait_for_refusals(0).await;
        Ok(())
    }
}
