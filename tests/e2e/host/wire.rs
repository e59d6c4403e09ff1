//! HTTP by hand, for the requests that no proper client would send.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

use super::assert_says;

/// Only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(180);

#[derive(Clone)]
pub struct Request {
    address: String,
    method: String,
    target: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

/// Its connection stays open until it is dropped.
pub struct Reply {
    pub status: u16,
    headers: Vec<(String, String)>,
    body: BufReader<TcpStream>,
}

impl Request {
    pub fn new(method: &str, url: &str) -> Self {
        let (address, path) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
        let (method, target) = (method.into(), format!("/{path}"));
        Self { address: address.into(), method, target, headers: Vec::new(), body: Vec::new() }
            .header("host", address)
            .header("accept", "application/json, text/event-stream")
    }

    pub fn method(&self, method: &str) -> Self {
        Self { method: method.into(), ..self.clone() }
    }

    pub fn target(&self, target: &str) -> Self {
        Self { target: target.into(), ..self.clone() }
    }

    pub fn header(&self, name: &str, value: &str) -> Self {
        self.without(name).also(name, value)
    }

    pub fn also(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn without(&self, name: &str) -> Self {
        let mut request = self.clone();
        request.headers.retain(|(other, _)| other != name);
        request
    }

    pub fn bearer(&self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn body(&self, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let request = self.header("content-type", "application/json").header("content-length", &body.len().to_string());
        Self { body, ..request }
    }

    pub fn json(&self, message: &Value) -> Self {
        self.body(message.to_string())
    }

    /// Connects to the same port at another spelling of the server's address.
    pub fn through(&self, host: &str) -> Self {
        Self { address: format!("{host}:{}", self.address.rsplit_once(':').unwrap().1), ..self.clone() }
    }

    pub fn send(&self) -> Reply {
        Reply::read(self.write())
    }

    pub fn send_and_leave(&self) {
        drop(self.write());
    }

    fn write(&self) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("{} {} HTTP/1.1\r\n{headers}\r\n", self.method, self.target);
        // The server may refuse before it has read everything.
        _ = stream.write_all(&[head.as_bytes(), &self.body].concat());
        stream
    }
}

impl Reply {
    fn read(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut body = BufReader::new(stream);
        let mut lines = body.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let status = lines.next().expect("the server hung up").split(' ').nth(1).unwrap().parse().unwrap();
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.into(), value.into()));
        let headers = lines.filter_map(header).collect();
        Self { status, headers, body }
    }

    #[track_caller]
    pub fn expect(mut self, status: u16) -> Self {
        let actual = self.status;
        assert_eq!(actual, status, "{}", self.text());
        self
    }

    #[track_caller]
    pub fn refused(self, status: u16, words: &str) {
        assert_says(&self.expect(status).text(), words);
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }

    /// The next JSON-RPC message, from a JSON body or from a stream.
    #[track_caller]
    pub fn message(&mut self) -> Value {
        let is_stream = self.header("content-type") == Some("text/event-stream");
        serde_json::from_str(&if is_stream { self.event().expect("the stream ended") } else { self.text() }).unwrap()
    }

    /// The next event's data, or `None` if the stream has ended properly. The server sends each event as one chunk.
    pub fn event(&mut self) -> Option<String> {
        let mut lines = self.body.by_ref().lines().map(Result::unwrap);
        let line = lines.find(|line| line.starts_with("data:") || line == "0").expect("the stream broke off");
        Some(line.strip_prefix("data:")?.trim().into())
    }

    pub fn event_id(&mut self) -> String {
        let mut lines = self.body.by_ref().lines().map(Result::unwrap);
        lines.find_map(|line| Some(line.strip_prefix("id:")?.trim().into())).unwrap()
    }

    /// Asserts success.
    #[track_caller]
    pub fn ok(mut self) -> String {
        self = self.expect(200);
        match self.header("transfer-encoding") {
            Some(_) => self.body.lines().map(Result::unwrap).take_while(|line| line != "0").collect(),
            None => self.text(),
        }
    }

    fn text(&mut self) -> String {
        let mut body = vec![0; self.header("content-length").map_or(0, |length| length.parse().unwrap())];
        self.body.read_exact(&mut body).unwrap();
        String::from_utf8(body).unwrap()
    }
}
