//! Accepts a bounded number of connections, and ends them in good order.

use std::convert::Infallible;
use std::io::Write;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use axum::serve::Listener;
use bulkhead_sys::peer;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

/// From a signal or the client's leaving until the last answer is out. Gemini CLI signals 2 seconds after it leaves.
pub const CLOSING_PATIENCE: Duration = Duration::from_millis(1400);
/// For MCP. It is half of the usual limit on open files, which leaves the rest to the plugins.
pub const MAX_CONNECTIONS: usize = 512;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// Also how long an idle connection is kept.
const HEAD_PATIENCE: Duration = Duration::from_secs(30);
/// Another user only gets a refusal, and must not keep a place for long.
const STRANGERS_PATIENCE: Duration = Duration::from_secs(5);

/// What a connection shows of its client.
#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    ThisUser,
    /// Also one whose user cannot be found.
    OtherUser,
    /// A secret decides.
    Anyone,
}

#[derive(Clone, Copy)]
pub struct Admission {
    pub max_connections: usize,
    pub looks_up_user: bool,
}

pub async fn serve<F: Future<Output = Response> + Send + 'static>(
    mut socket: TcpListener,
    Admission { max_connections, looks_up_user }: Admission,
    answer: impl Fn(Request, Peer) -> F + Clone + Send + 'static,
    shutdown: CancellationToken,
) {
    let places = Arc::new(Semaphore::new(max_connections));
    while let Some((stream, _)) = shutdown.run_until_cancelled(Listener::accept(&mut socket)).await {
        let Ok(place) = places.clone().try_acquire_owned() else {
            turn_away(stream, max_connections);
            continue;
        };
        let (answer, shutdown) = (answer.clone(), shutdown.clone());
        tokio::spawn(async move {
            let peer = if looks_up_user { identify(&stream).await } else { Peer::Anyone };
            let patience = if peer == Peer::OtherUser { STRANGERS_PATIENCE } else { Duration::MAX };
            _ = tokio::time::timeout(patience, converse(stream, move |request| answer(request, peer), shutdown)).await;
            drop(place);
        });
    }
    drop(socket);
    _ = tokio::time::timeout(CLOSING_PATIENCE, places.acquire_many(max_connections as u32)).await;
}

async fn identify(stream: &TcpStream) -> Peer {
    let (Ok(server), Ok(client)) = (stream.local_addr(), stream.peer_addr()) else { return Peer::OtherUser };
    match tokio::task::spawn_blocking(move || peer::is_this_user(client, server)).await {
        // After a reset, the same two addresses may belong to a later connection.
        Ok(Ok(true)) if stream.peer_addr().is_ok() => Peer::ThisUser,
        _ => Peer::OtherUser,
    }
}

async fn converse<F: Future<Output = Response>>(
    stream: TcpStream,
    answer: impl Fn(Request) -> F,
    shutdown: CancellationToken,
) {
    // An event stream is many small writes, and each would wait for the last one's acknowledgement.
    _ = stream.set_nodelay(true);
    let service = service_fn(move |request: hyper::Request<_>| {
        let response = answer(request.map(Body::new));
        async move { Ok::<_, Infallible>(response.await) }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_PATIENCE)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service)
    );
    if shutdown.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}

/// One write that does not wait, so that a refused connection holds nothing.
fn turn_away(stream: TcpStream, limit: usize) {
    let cause = format!("the server has its limit of {limit} connections open; try again shortly\n");
    let head = "HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-type: text/plain";
    let reply = format!("{head}\r\ncontent-length: {}\r\n\r\n{cause}", cause.len());
    _ = stream.into_std().and_then(|mut stream| stream.write_all(reply.as_bytes()));
}
