//! A small HTTP server on loopback, for stand-ins. It works on the raw bytes of a request, so a test
//! sees exactly what was sent.

mod authority;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde::Serialize;
use serde_json::Value;

pub use authority::Authority;

/// Stops accepting connections when dropped.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    handler: Box<dyn Fn(&Request) -> Response + Send + Sync>,
    tls: Option<Arc<ServerConfig>>,
    requests: Mutex<Vec<Request>>,
    connections: AtomicUsize,
    stopped: AtomicBool,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// The path and query, as sent.
    pub target: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

#[derive(Debug, Clone)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Server {
    /// Each connection has a thread of its own, so `handler` may block.
    pub fn start(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::listen(None, Box::new(handler))
    }

    /// `tls` comes from an [`Authority`].
    pub fn start_tls(tls: ServerConfig, handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::listen(Some(tls.into()), Box::new(handler))
    }

    fn listen(tls: Option<Arc<ServerConfig>>, handler: Box<dyn Fn(&Request) -> Response + Send + Sync>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Shared { handler, tls, requests: Mutex::default(), connections: 0.into(), stopped: false.into() };
        let server = Self { address: listener.local_addr().unwrap(), shared: shared.into() };
        let shared = server.shared.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.stopped.load(Ordering::SeqCst)) {
                shared.connections.fetch_add(1, Ordering::SeqCst);
                let shared = shared.clone();
                thread::spawn(move || shared.accept(stream));
            }
        });
        server
    }

    pub fn origin(&self) -> String {
        format!("http{}://{}", if self.shared.tls.is_some() { "s" } else { "" }, self.address)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// All requests so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// The requests since this was last called.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.requests.lock().unwrap())
    }

    pub fn connections(&self) -> usize {
        self.shared.connections.load(Ordering::SeqCst)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn accept(&self, stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        match &self.tls {
            Some(tls) => self.converse(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream)),
            None => self.converse(stream),
        }
    }

    fn converse(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let request = Request::read(&mut stream)?;
            if self.stopped.load(Ordering::SeqCst) {
                return Ok(());
            }
            self.requests.lock().unwrap().push(request.clone());
            let Some(bytes) = (self.handler)(&request).into_bytes() else { return Ok(()) };
            stream.get_mut().write_all(&bytes)?;
            stream.get_mut().flush()?;
        }
    }
}

impl Request {
    fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if stream.read_until(b'\n', &mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;
        let headers = parsed.headers.iter();
        let mut request = Self {
            method: parsed.method.unwrap_or_default().into(),
            target: parsed.path.unwrap_or_default().into(),
            headers: headers.map(|one| (one.name.to_lowercase(), String::from_utf8_lossy(one.value).into())).collect(),
            body: Vec::new(),
        };
        assert_eq!(request.header("transfer-encoding"), None, "this server reads only bodies of a stated length");
        request.body = vec![0; request.header("content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut request.body)?;
        Ok(request)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(header, _)| header.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

impl Response {
    const HANG_UP: u16 = 0;

    pub fn new(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Vec::new() }
    }

    /// Closes the connection without an answer.
    pub fn hang_up() -> Self {
        Self::new(Self::HANG_UP)
    }

    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub fn json(self, body: impl Serialize) -> Self {
        self.header("Content-Type", "application/json").body(serde_json::to_vec(&body).unwrap())
    }

    fn into_bytes(self) -> Option<Vec<u8>> {
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("HTTP/1.1 {} Status\r\n{headers}Content-Length: {}\r\n\r\n", self.status, self.body.len());
        (self.status != Self::HANG_UP).then(|| [head.into_bytes(), self.body].concat())
    }
}
