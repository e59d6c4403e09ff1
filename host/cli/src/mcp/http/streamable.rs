//! Streamable HTTP is rmcp's. This bounds the sessions, which only clients that send `initialize` have, and
//! keeps each to the person who opened it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use bulkhead_engine::call::Person;
use futures_util::StreamExt;
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{
    SessionId, SessionManager, StreamableHttpServerConfig, StreamableHttpService,
};
use tokio_util::sync::CancellationToken;

use super::body::{self, Checked};
use super::rejection::Rejection;
use crate::connections::MAX_CONNECTIONS;
use crate::mcp::{Server, frame};

/// More than there are connections, so there is always one that nobody is using.
const MAX_SESSIONS: usize = 2 * MAX_CONNECTIONS;
/// How long a reply is kept for a client that lost its stream.
const RESUMABLE_FOR: Duration = Duration::from_secs(10);

pub struct Streamable {
    service: StreamableHttpService<Server, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
    uses: Mutex<HashMap<SessionId, Use>>,
    shutdown: CancellationToken,
}

struct Use {
    last: Instant,
    /// A person's id.
    owner: Option<String>,
    /// Each holds a clone.
    open_responses: Arc<()>,
}

impl Streamable {
    pub fn new(server: Server) -> Self {
        // A retry hint goes out as an event without data, which clients from before 2025-11-25 try to parse.
        let config = StreamableHttpServerConfig::default()
            .with_sse_retry(None)
            .with_json_response(true)
            .with_max_request_body_bytes(frame::MAX_BYTES)
            // The gate has checked it.
            .disable_allowed_hosts();
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.sse_retry = None;
        sessions.session_config.completed_cache_ttl = RESUMABLE_FOR;
        // A conversation may pause for hours, so a session lasts until its place is needed.
        sessions.session_config.keep_alive = None;
        let (sessions, shutdown) = (Arc::new(sessions), server.shutdown.clone());
        let service = StreamableHttpService::new(move || Ok(server.clone()), sessions.clone(), config);
        Self { service, sessions, uses: Mutex::default(), shutdown }
    }

    pub async fn answer(&self, head: Parts, frame: Checked) -> Result<Response, Rejection> {
        if head.method != Method::POST {
            return Ok(self.forward(Request::from_parts(head, Body::empty())).await);
        }
        body::check_content_type(&head.headers)?;
        // rmcp parses the text itself, so the message is dropped first.
        Ok(match frame.map(|accepted| accepted.text) {
            Ok(text) => self.forward(Request::from_parts(head, text.into())).await,
            // In a session an error is an answer like any other, and a failing status can end the conversation.
            Err(refused) if refused.has_id() && session_id(&head.headers).is_some() => {
                (StatusCode::OK, refused).into_response()
            }
            Err(refused) => refused.into_response(),
        })
    }

    async fn forward(&self, request: Request) -> Response {
        let (named, is_listening) = (session_id(request.headers()), request.method() == Method::GET);
        let caller = request.extensions().get::<Person>().map(|person| person.id.clone());
        let owner = |id| self.uses.lock().unwrap().get(id).and_then(|used| used.owner.clone());
        if named.as_ref().is_some_and(|id| owner(id) != caller) {
            return Rejection::new(StatusCode::NOT_FOUND, "you have no such session; open a new one").into_response();
        }
        let response = self.service.handle(request).await.map(Body::new);
        let session = named.or_else(|| session_id(response.headers()));
        let Some(id) = session.filter(|_| response.status().is_success()) else { return response };
        let in_use = self.mark_used(id, caller);
        for id in self.surplus().await {
            _ = self.sessions.close_session(&id).await;
        }
        if response.body().is_end_stream() {
            return response;
        }
        // Any other stream ends with its call's result.
        let end = if is_listening { self.shutdown.clone() } else { CancellationToken::new() };
        let end = async move {
            end.cancelled().await;
            drop(in_use);
        };
        response.map(|body| Body::from_stream(body.into_data_stream().take_until(end)))
    }

    fn mark_used(&self, id: SessionId, owner: Option<String>) -> Arc<()> {
        let mut uses = self.uses.lock().unwrap();
        let used = uses.entry(id).or_insert_with(Use::now);
        (used.last, used.owner) = (Instant::now(), owner);
        used.open_responses.clone()
    }

    /// The sessions past the limit: those that have been idle for longest. Many clients never end theirs, so
    /// refusing new ones would soon lock everybody out.
    async fn surplus(&self) -> Vec<SessionId> {
        let sessions = self.sessions.sessions.read().await;
        let mut uses = self.uses.lock().unwrap();
        if sessions.len().max(uses.len()) <= MAX_SESSIONS {
            return Vec::new();
        }
        uses.retain(|id, _| sessions.contains_key(id));
        let mut ranked = Vec::from_iter(sessions.keys().map(|id| {
            let used = uses.entry(id.clone()).or_insert_with(Use::now);
            (Arc::strong_count(&used.open_responses) > 1, used.last, id)
        }));
        ranked.sort_unstable();
        ranked.into_iter().rev().skip(MAX_SESSIONS).map(|(.., id)| id.clone()).collect()
    }
}

impl Use {
    fn now() -> Self {
        Self { last: Instant::now(), owner: None, open_responses: Arc::default() }
    }
}

fn session_id(headers: &HeaderMap) -> Option<SessionId> {
    Some(headers.get(HEADER_SESSION_ID)?.to_str().ok()?.into())
}
