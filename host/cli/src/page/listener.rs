//! Holds one port on both of `localhost`'s addresses. Whoever held the other would have the page's origin too.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};

use anyhow::{Context, Result};
use axum::extract::Request;
use axum::response::Response;
use bulkhead_sys::peer;
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use crate::connections::{self, Admission, Peer};

const MAX_TRIES: usize = 20;
/// For each address. A browser opens six, and the server's calls need its other descriptors.
const MAX_CONNECTIONS: usize = 48;

pub struct Listener {
    pub port: u16,
    sockets: Vec<TcpListener>,
}

impl Listener {
    /// Port 0 takes a free one.
    pub fn bind(port: u16) -> Result<Self> {
        let retries = if port == 0 { MAX_TRIES } else { 0 };
        let bound = (0..retries).find_map(|_| Self::bind_both(0).ok()).map_or_else(|| Self::bind_both(port), Ok);
        bound.with_context(|| format!("cannot listen on port {port} of both 127.0.0.1 and ::1; try another --port"))
    }

    fn bind_both(port: u16) -> io::Result<Self> {
        let first = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let port = first.local_addr()?.port();
        let second = match TcpListener::bind((Ipv6Addr::LOCALHOST, port)) {
            // Without IPv6, nobody else can listen there either.
            Err(error)
                if error.kind() != io::ErrorKind::AddrInUse && TcpListener::bind((Ipv6Addr::LOCALHOST, 0)).is_err() =>
            {
                None
            }
            second => Some(second?),
        };
        Ok(Self { port, sockets: [first].into_iter().chain(second).collect() })
    }

    /// On a thread of its own, so that no page holds up the protocol.
    pub fn serve<F: Future<Output = Response> + Send + 'static>(
        self,
        answer: impl Fn(Request, Peer) -> F + Clone + Send + 'static,
    ) -> io::Result<()> {
        self.sockets.iter().try_for_each(|socket| socket.set_nonblocking(true))?;
        let (started, start) = std::sync::mpsc::channel();
        let serve = async move || {
            let sockets =
                self.sockets.into_iter().map(tokio::net::TcpListener::from_std).collect::<io::Result<Vec<_>>>()?;
            _ = started.send(());
            let admission =
                Admission { max_connections: MAX_CONNECTIONS, looks_up_user: peer::check_support().is_ok() };
            let serve = |socket| connections::serve(socket, admission, answer.clone(), CancellationToken::new());
            join_all(sockets.into_iter().map(serve)).await;
            io::Result::Ok(())
        };
        let thread = std::thread::Builder::new()
            .spawn(move || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve()))?;
        start.recv().or_else(|_| thread.join().unwrap_or_else(|_| Err(io::Error::other("its thread has failed"))))
    }
}
