//! An HTTP proxy on loopback, through which a child reaches the remote hosts that it was granted.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use url::{Position, Url};

use crate::network::Network;

const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_HEADERS: usize = 256;
const MAX_CONNECTIONS: usize = 64;

/// It serves until it is dropped.
pub struct Proxy {
    pub port: u16,
    _serving: AbortOnDropHandle<()>,
}

#[derive(Debug, PartialEq)]
struct Wish {
    host: url::Host,
    port: u16,
    /// The head to send on. A tunnel has none.
    request: Option<Vec<u8>>,
}

impl Proxy {
    pub fn start(network: Arc<Network>) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (port, listener) = (listener.local_addr()?.port(), TcpListener::from_std(listener)?);
        let serving = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                tokio::select! {
                    Ok((child, _)) = listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                        connections.spawn(serve(child, network.clone()));
                    }
                    Some(_) = connections.join_next() => {}
                    else => return,
                }
            }
        });
        Ok(Self { port, _serving: AbortOnDropHandle::new(serving) })
    }

    /// Programs differ in the case that they read. Node heeds them only if it is told to.
    pub fn variables(&self) -> Vec<(String, String)> {
        let url = format!("http://127.0.0.1:{}", self.port);
        let named = [("http_proxy", &*url), ("https_proxy", &url), ("no_proxy", "localhost,127.0.0.1,::1")];
        let both = named
            .iter()
            .flat_map(|(name, value)| [name.to_string(), name.to_uppercase()].map(|name| (name, value.to_string())));
        both.chain([("NODE_USE_ENV_PROXY".into(), "1".into())]).collect()
    }
}

async fn serve(child: TcpStream, network: Arc<Network>) -> io::Result<()> {
    let (mut child, mut head) = (BufReader::new(child), Vec::new());
    let mut limited = (&mut child).take(MAX_HEAD_BYTES);
    while limited.read_until(b'\n', &mut head).await? > 2 {}
    let Some(Wish { host, port, request }) = Wish::parse(&head) else { return refuse(child, "400 Bad Request").await };
    let addresses = tokio::task::spawn_blocking(move || admitted(&network, &host, port)).await?;
    if addresses.is_empty() {
        return refuse(child, "403 Forbidden").await;
    }
    let Ok(mut remote) = TcpStream::connect(&addresses[..]).await else {
        return refuse(child, "502 Bad Gateway").await;
    };
    match request {
        Some(request) => remote.write_all(&request).await?,
        None => child.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?,
    }
    tokio::io::copy_bidirectional(&mut child, &mut remote).await.map(drop)
}

async fn refuse(mut child: BufReader<TcpStream>, status: &str) -> io::Result<()> {
    child.write_all(format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").as_bytes()).await
}

fn admitted(network: &Network, host: &url::Host, port: u16) -> Vec<SocketAddr> {
    let addresses = match host {
        url::Host::Domain(name) => network.look_up(name),
        url::Host::Ipv4(address) => vec![(*address).into()],
        url::Host::Ipv6(address) => vec![(*address).into()],
    };
    addresses
        .into_iter()
        .map(|address| SocketAddr::new(address, port))
        .filter(|wanted| network.admits(*wanted))
        .collect()
}

impl Wish {
    fn parse(head: &[u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(head).ok().filter(httparse::Status::is_complete)?;
        let (method, target) = (parsed.method?, parsed.path?);
        if method == "CONNECT" {
            let (host, port) = target.rsplit_once(':')?;
            return Some(Self { host: url::Host::parse(host).ok()?, port: port.parse().ok()?, request: None });
        }
        let url = Url::parse(target).ok().filter(|url| url.scheme() == "http")?;
        // The child's next request may be for another host, so this connection serves only one.
        let path = &url[Position::BeforePath..Position::AfterQuery];
        let mut request = format!("{method} {path} HTTP/1.{}\r\nConnection: close\r\n", parsed.version?).into_bytes();
        let is_for_proxy = |name: String| name == "connection" || name.starts_with("proxy-");
        for header in parsed.headers.iter().filter(|header| !is_for_proxy(header.name.to_ascii_lowercase())) {
            request.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
        request.extend(b"\r\n");
        Some(Self { host: url.host()?.to_owned(), port: url.port_or_known_default()?, request: Some(request) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::Refused;

    async fn ask(proxy: &Proxy, text: &str) -> String {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, proxy.port)).await.unwrap();
        stream.write_all(text.as_bytes()).await.and(stream.shutdown().await).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.unwrap();
        reply
    }

    #[tokio::test]
    async fn only_what_was_granted_is_passed_on() {
        let [echo, other] = [(); 2].map(|()| std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
        let [granted, closed] = [&echo, &other].map(|listener| listener.local_addr().unwrap());
        std::thread::spawn(move || echo.incoming().flatten().for_each(|peer| _ = io::copy(&mut &peer, &mut &peer)));
        let network = Arc::new(Network::new(vec![granted.to_string().parse().unwrap()]));
        let proxy = Proxy::start(network.clone()).unwrap();

        let tunnelled = ask(&proxy, &format!("CONNECT {granted} HTTP/1.1\r\n\r\nhello")).await;
        assert_eq!(tunnelled, "HTTP/1.1 200 Connection established\r\n\r\nhello");
        let plain =
            format!("POST http://{granted}/a?b HTTP/1.1\r\nHost: h\r\nProxy-Connection: keep-alive\r\n\r\nbody");
        assert_eq!(ask(&proxy, &plain).await, "POST /a?b HTTP/1.1\r\nConnection: close\r\nHost: h\r\n\r\nbody");

        for target in [closed.to_string(), "secret.invalid:443".into()] {
            assert!(ask(&proxy, &format!("CONNECT {target} HTTP/1.1\r\n\r\n")).await.starts_with("HTTP/1.1 403"));
        }
        let refused = Refused::Connection(closed.to_string().parse().unwrap());
        assert_eq!(network.refusals(), [refused, Refused::Lookup("secret.invalid".into())]);
        for head in ["GET /a HTTP/1.1\r\n\r\n", "CONNECT a HTTP/1.1\r\n\r\n", "GET http://a/ HTTP/1.1\r\n", ""] {
            assert!(ask(&proxy, head).await.starts_with("HTTP/1.1 400"), "{head}");
        }
    }
}
