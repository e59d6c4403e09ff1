//! MCP over HTTP. Every request passes the same gate, whichever transport then takes it.

mod address;
mod body;
mod gate;
pub mod oauth;
mod rejection;
mod sse;
mod streamable;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Json;
use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use tokio::net::TcpListener;
use tower::{Layer, ServiceExt, service_fn};
use tower_http::cors::CorsLayer;

use super::Server;
use crate::connections::{self, Admission, MAX_CONNECTIONS, Peer};
pub use address::{HostName, Origin, parse_path};
pub use gate::{Gate, Token};
use rejection::Rejection;
use sse::Sse;
use streamable::Streamable;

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
    cross_origin: CorsLayer,
    path: String,
    transport: Transport,
}

enum Transport {
    Streamable(Box<Streamable>),
    Sse(Sse),
}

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
        let (cross_origin, looks_up_user) = (gate.cross_origin_rules(), !gate.has_token());
        let endpoint = Arc::new(Endpoint { gate, cross_origin, path, transport });
        let answer = move |request, peer| {
            let endpoint = endpoint.clone();
            async move { endpoint.answer(request, peer).await.into_response() }
        };
        connections::serve(
            self.socket,
            Admission { max_connections: MAX_CONNECTIONS, looks_up_user },
            answer,
            shutdown,
        )
        .await;
    }
}

impl Endpoint {
    async fn answer(&self, request: Request, peer: Peer) -> Result<Response, Rejection> {
        gate::check_peer(peer)?;
        self.gate.check_host_and_origin(request.headers())?;
        // Before the token, so that a client that looks for OAuth metadata finds it, or learns that there is none.
        let path = request.uri().path().trim_end_matches('/');
        let described = self.gate.oauth.as_ref().filter(|oauth| oauth.describes_itself_at(path));
        if described.is_none() && path != self.path.trim_end_matches('/') {
            let advice = "there is nothing at this path; use the URL that the server printed when it started";
            return Err(Rejection::new(StatusCode::NOT_FOUND, advice));
        }
        // The layer answers a browser's preflight, which never has credentials.
        let is_preflight = request.method() == Method::OPTIONS;
        let deliver = service_fn(|request| async {
            Ok::<_, Infallible>(match described {
                Some(oauth) => Json(oauth.description()).into_response(),
                None => self.deliver(request).await.into_response(),
            })
        });
        let Ok(mut response) = self.cross_origin.layer(deliver).oneshot(request).await;
        if is_preflight {
            *response.status_mut() = StatusCode::NO_CONTENT;
        }
        Ok(response)
    }

    async fn deliver(&self, request: Request) -> Result<Response, Rejection> {
        let (mut head, body) = request.into_parts();
        if let Some(person) = self.gate.check_token(&head.headers).await? {
            head.extensions.insert(person);
        }
        match (body::read(body).await?, &self.transport) {
            (Err(refused), _) if refused.is_oversized && !refused.has_id() => Ok(refused.into_response()),
            (frame, Transport::Streamable(transport)) => transport.answer(head, frame).await,
            (frame, Transport::Sse(transport)) => transport.answer(head, frame).await,
        }
    }
}
