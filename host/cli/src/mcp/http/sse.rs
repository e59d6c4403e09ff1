//! The HTTP+SSE transport of 2024-11-05, which rmcp has dropped. A GET opens a session and carries all that the
//! server says, and the client POSTs its messages. The session ends with that stream.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::sync::Mutex;

use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::sse::{self, Event, KeepAlive};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::common::server_side_http::{SessionId, session_id};
use rmcp::{RoleServer, ServiceExt};
use tokio::sync::mpsc;

use super::body::{self, Checked};
use super::rejection::Rejection;
use crate::connections::MAX_CONNECTIONS;
use crate::mcp::Server;
use crate::mcp::frame::Questions;

/// Each needs one connection for its stream and another for its messages.
const MAX_SESSIONS: usize = MAX_CONNECTIONS / 2;
const MAX_QUEUED_MESSAGES: usize = 16;
const SESSION_QUERY: &str = "session_id=";

pub struct Sse {
    server: Server,
    path: String,
    sessions: Mutex<HashMap<SessionId, Session>>,
}

#[derive(Clone)]
struct Session {
    incoming: mpsc::Sender<ClientJsonRpcMessage>,
    /// Weak, so that the stream ends when the service does.
    outgoing: mpsc::WeakSender<String>,
}

/// The service's end of a session.
struct Channels {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outgoing: mpsc::Sender<String>,
    questions: Questions,
}

impl Sse {
    pub fn new(server: Server, path: String) -> Self {
        Self { server, path, sessions: Mutex::default() }
    }

    pub async fn answer(&self, head: Parts, frame: Checked) -> Result<Response, Rejection> {
        let id = head.uri.query().and_then(|query| query.strip_prefix(SESSION_QUERY));
        match (&head.method, id) {
            (&Method::GET, _) => self.open(),
            (&Method::POST, Some(id)) => self.deliver(id, &head, frame).await,
            // A client that knows both transports takes this as its cue to try a GET.
            _ => {
                let advice = "this server speaks HTTP+SSE, which starts with a GET. For Streamable HTTP, use --http";
                Ok(([(header::ALLOW, "GET")], Rejection::new(StatusCode::METHOD_NOT_ALLOWED, advice)).into_response())
            }
        }
    }

    fn open(&self) -> Result<Response, Rejection> {
        let mut sessions = self.sessions.lock().unwrap();
        sessions.retain(|_, session| session.outgoing.upgrade().is_some_and(|outgoing| !outgoing.is_closed()));
        if sessions.len() >= MAX_SESSIONS {
            let cause = format!("the server has its limit of {MAX_SESSIONS} sessions open; close one");
            return Err(Rejection::new(StatusCode::SERVICE_UNAVAILABLE, cause));
        }
        let (id, (to_service, incoming)) = (session_id(), mpsc::channel(MAX_QUEUED_MESSAGES));
        let (outgoing, from_service) = mpsc::channel(MAX_QUEUED_MESSAGES);
        sessions.insert(id.clone(), Session { incoming: to_service, outgoing: outgoing.downgrade() });

        let server = self.server.for_new_connection();
        let ended = server.shutdown.child_token();
        let ends_with_stream = ended.clone().drop_guard();
        tokio::spawn(async move {
            if let Ok(service) =
                server.serve_with_ct(Channels { incoming, outgoing, questions: Questions::default() }, ended).await
            {
                _ = service.waiting().await;
            }
        });

        let endpoint = Event::default().event("endpoint").data(format!("{}?{SESSION_QUERY}{id}", self.path));
        let messages = stream::unfold((from_service, ends_with_stream), |(mut from_service, guard)| async move {
            let event = Event::default().event("message").data(from_service.recv().await?);
            Some((Ok::<_, Infallible>(event), (from_service, guard)))
        });
        let events = sse::Sse::new(stream::iter([Ok(endpoint)]).chain(messages)).keep_alive(KeepAlive::new());
        // Without this, nginx holds the events back.
        Ok(([("x-accel-buffering", "no")], events).into_response())
    }

    async fn deliver(&self, id: &str, head: &Parts, frame: Checked) -> Result<Response, Rejection> {
        let gone = || Rejection::new(StatusCode::NOT_FOUND, "there is no such session; open a new one with a GET");
        let session = self.sessions.lock().unwrap().get(id).cloned().ok_or_else(gone)?;
        body::check_content_type(&head.headers)?;
        // A client that does not read its replies waits here, so they cannot pile up.
        let place = session.outgoing.upgrade().ok_or_else(gone)?.reserve_owned().await.map_err(|_| gone())?;
        match frame.map(|accepted| accepted.message) {
            Ok(message) => {
                drop(place);
                session.incoming.send(message).await.map_err(|_| gone())?;
            }
            // A client looks for its answer only on the stream.
            Err(refused) if refused.has_id() => _ = place.send(refused.answer()),
            Err(refused) => return Ok(refused.into_response()),
        }
        Ok(StatusCode::ACCEPTED.into_response())
    }
}

impl Transport<RoleServer> for Channels {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.questions.note(&message);
        let outgoing = self.outgoing.clone();
        async move { outgoing.send(serde_json::to_string(&message)?).await.map_err(|_| io::ErrorKind::BrokenPipe.into()) }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            let message = self.incoming.recv().await?;
            if self.questions.admits(&message) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
