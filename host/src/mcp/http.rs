//! MCP over HTTP. Every request passes the same gate, whichever transport then takes it.

mod connections;
mod gate;
mod sse;
mod streamable;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Json;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use rmcp::ErrorData;
use rmcp::model::JsonRpcError;
use tokio::net::TcpListener;

use super::Server;
pub use gate::{Gate, HostName, Origin, Token};
use sse::Sse;
use streamable::Streamable;

/// As for a frame on stdio.
const MAX_BODY_BYTES: usize = 16 << 20;
const BODY_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Streamable,
    /// The deprecated HTTP+SSE transport of 2024-11-05.
    Sse,
}

pub struct Options {
    pub protocol: Protocol,
    pub port: u16,
    /// Starts with a slash.
    pub path: String,
    pub gate: Gate,
}

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    options: Options,
}

struct Endpoint {
    gate: Gate,
    path: String,
    transport: Transport,
}

enum Transport {
    Streamable(Box<Streamable>),
    Sse(Sse),
}

/// A request that is turned away before MCP sees it.
struct Rejection(StatusCode, String);

impl Listener {
    pub async fn bind(options: Options) -> Result<Self> {
        let (host, port) = (options.gate.bound_host(), options.port);
        let socket = match host.address() {
            Some(address) => TcpListener::bind((address, port)).await,
            None => TcpListener::bind(format!("{host}:{port}")).await,
        };
        let socket = socket.with_context(|| format!("cannot listen on {host}:{port}; try another --port or --host"))?;
        Ok(Self { address: socket.local_addr()?, socket, options })
    }

    pub fn url(&self) -> String {
        format!("http://{}{}", self.address, self.options.path)
    }

    /// Serves until the server's `shutdown` is cancelled.
    pub async fn serve(self, server: Server) {
        let Options { protocol, path, gate, .. } = self.options;
        let shutdown = server.shutdown.clone();
        let transport = match protocol {
            Protocol::Streamable => Transport::Streamable(Streamable::new(server).into()),
            Protocol::Sse => Transport::Sse(Sse::new(server, path.clone())),
        };
        connections::serve(self.socket, Arc::new(Endpoint { gate, path, transport }), shutdown).await;
    }
}

impl Endpoint {
    async fn answer(&self, request: Request) -> Response {
        let cross_origin = self.gate.cross_origin_headers(request.headers());
        (cross_origin, self.try_answer(request).await).into_response()
    }

    async fn try_answer(&self, request: Request) -> Result<Response, Rejection> {
        self.gate.check_host_and_origin(request.headers())?;
        // Before the token, so that a client that looks for OAuth metadata learns that there is none.
        if request.uri().path().trim_end_matches('/') != self.path.trim_end_matches('/') {
            let advice = "there is nothing at this path; use the URL that the server printed when it started";
            return Err(Rejection::new(StatusCode::NOT_FOUND, advice));
        }
        // A browser's preflight never has credentials.
        if request.method() == Method::OPTIONS {
            return Ok(StatusCode::NO_CONTENT.into_response());
        }
        self.gate.check_token(request.headers())?;

        let (head, body) = request.into_parts();
        let body = tokio::time::timeout(BODY_PATIENCE, read(body)).await.map_err(|_| {
            let cause = format!("the request's body took more than {} seconds to arrive", BODY_PATIENCE.as_secs());
            Rejection::new(StatusCode::REQUEST_TIMEOUT, cause)
        })??;
        let request = Request::from_parts(head, body);
        match &self.transport {
            Transport::Streamable(transport) => Ok(transport.answer(request).await),
            Transport::Sse(transport) => transport.answer(request).await,
        }
    }
}

async fn read(body: Body) -> Result<Bytes, Rejection> {
    let check_size = |bytes: u64| match bytes > MAX_BODY_BYTES as u64 {
        true => Err(Rejection::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("a request's body has at most {} MiB", MAX_BODY_BYTES >> 20),
        )),
        false => Ok(()),
    };
    check_size(body.size_hint().lower())?;
    let (mut pieces, mut whole) = (body.into_data_stream(), Vec::new());
    while let Some(piece) = pieces.next().await {
        let piece = piece.map_err(|error| {
            Rejection::new(StatusCode::BAD_REQUEST, format!("the request's body is broken: {error}"))
        })?;
        check_size((whole.len() + piece.len()) as u64)?;
        whole.extend_from_slice(&piece);
    }
    Ok(whole.into())
}

impl Rejection {
    fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self(status, message.into())
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let Self(status, message) = self;
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        let error = JsonRpcError::new(None, ErrorData::invalid_request(message, None));
        // Whoever is turned away does not get to keep one of the connections.
        (status, challenge, [(header::CONNECTION, "close")], Json(error)).into_response()
    }
}
