//! Each way to reach another process through a socket.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, IoSlice, Read, Write};
use std::net::{SocketAddr, SocketAddrV4, TcpListener, TcpStream, ToSocketAddrs, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self as unix, UnixDatagram, UnixListener, UnixStream};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Instant;
use std::{fs, thread};

use rustix::net::{AddressFamily, SendFlags, SocketType, ipproto, socket};

/// A race goes on until each side has won so often.
const WINS: usize = 20;
const MAX_ROUNDS: usize = 20_000;

pub fn act(words: &[&str]) -> Option<io::Result<()>> {
    let address = |text: &str| text.parse::<SocketAddr>().unwrap();
    let internet = |kind, protocol| socket(AddressFamily::INET, kind, protocol).map_err(io::Error::from);
    Some(match *words {
        ["tcp", to] => TcpStream::connect(to).map(drop),
        ["tcp-as-in", file] => fs::read_to_string(file).and_then(TcpStream::connect).map(drop),
        ["tcp-without-waiting", to] => TcpStream::connect_timeout(&address(to), super::PATIENCE).map(drop),
        ["fast-open", to] => internet(SocketType::STREAM, None).and_then(|socket| {
            let fast_open = SendFlags::from_bits_retain(libc::MSG_FASTOPEN as u32);
            Ok(rustix::net::sendto(socket, b"hello", fast_open, &address(to)).map(drop)?)
        }),
        ["multipath"] => internet(SocketType::STREAM, Some(ipproto::MPTCP)).map(drop),
        ["ping"] => internet(SocketType::DGRAM, Some(ipproto::ICMP)).map(drop),
        ["listen"] => TcpListener::bind("127.0.0.1:0").map(drop),
        ["listen-unbound"] => internet(SocketType::STREAM, None).and_then(|socket| Ok(rustix::net::listen(socket, 1)?)),
        ["udp", to] => UdpSocket::bind("127.0.0.1:0").and_then(|socket| socket.send_to(b"hello", to)).map(drop),
        ["udp-connected", to] => UdpSocket::bind("127.0.0.1:0").and_then(|socket| socket.connect(to)),
        ["udp-message", to] => internet(SocketType::DGRAM, None).and_then(|socket| {
            let (data, flags) = ([IoSlice::new(b"hello")], SendFlags::empty());
            Ok(rustix::net::sendmsg_addr(socket, &address(to), &data, &mut Default::default(), flags).map(drop)?)
        }),
        ["unix", path] => UnixStream::connect(path).map(drop),
        ["unix-pair", path] => UnixDatagram::pair().and_then(|(one, _)| one.send_to(b"hello", path)).map(drop),
        ["unix-datagram", path] => UnixDatagram::unbound().and_then(|one| one.send_to(b"hello", path)).map(drop),
        ["unix-own", path] => {
            UnixListener::bind(path).and_then(|own| UnixStream::connect(path).and_then(|_| own.accept())).map(drop)
        }
        ["abstract", name] => UnixStream::connect_addr(&unix::SocketAddr::from_abstract_name(name).unwrap()).map(drop),
        _ => return None,
    })
}

pub fn look_up(name: &str) -> io::Result<String> {
    let addresses = (name, 0).to_socket_addrs().map_err(|_| io::ErrorKind::NotFound)?;
    Ok(Vec::from_iter(addresses.map(|address| address.ip().to_string()).collect::<BTreeSet<_>>()).join(" "))
}

/// The median microseconds that making and connecting a socket takes.
pub fn time_tcp(to: &str, count: usize) -> io::Result<String> {
    let time = |_| {
        let start = Instant::now();
        TcpStream::connect(to).map(|_open| start.elapsed())
    };
    let mut times = (0..count).map(time).collect::<io::Result<Vec<_>>>()?;
    times.sort();
    Ok(times[count / 2].as_micros().to_string())
}

/// Connects while another thread changes the port under the kernel's eyes. Both addresses are on one host.
pub fn race_tcp(one: &str, other: &str) -> io::Result<String> {
    let [one, other] = [one, other].map(|text| text.parse::<SocketAddrV4>().unwrap());
    let [a, b, c, d] = one.ip().octets();
    let fields = [libc::AF_INET as u16, 0, u16::from_ne_bytes([a, b]), u16::from_ne_bytes([c, d]), 0, 0, 0, 0];
    let address: &[AtomicU16; 8] = Box::leak(Box::new(fields.map(AtomicU16::new)));
    thread::spawn(move || {
        loop {
            [one, other].iter().for_each(|to| address[1].store(to.port().to_be(), Ordering::Relaxed));
        }
    });
    race(|| {
        let socket = socket(AddressFamily::INET, SocketType::STREAM, None)?;
        // SAFETY: the kernel reads the 16 bytes of a `sockaddr_in`.
        let result = unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), 16) };
        if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    })
}

/// For a path that the test keeps changing.
pub fn race_unix(path: &str) -> io::Result<String> {
    race(|| UnixStream::connect(path).map(drop))
}

fn race(connect: impl Fn() -> io::Result<()>) -> io::Result<String> {
    let mut wins = [0, 0];
    for _ in 0..MAX_ROUNDS {
        wins[usize::from(connect().is_ok())] += 1;
        if wins.iter().all(|wins| *wins >= WINS) {
            return Ok("both won".into());
        }
    }
    Ok(format!("{wins:?}"))
}

/// The whole reply, on one line. The file `seen` is made once a line of it starts with `data:`.
pub fn http(method: &str, url: &str, headers: &[&str], seen: Option<&str>) -> io::Result<String> {
    let (address, target) = url.trim_start_matches("http://").split_once('/').ok_or(io::ErrorKind::InvalidInput)?;
    let mut connection = TcpStream::connect(address)?;
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let body = if method == "POST" { "question" } else { "" };
    let fixed = format!("Host: {address}\r\nConnection: close\r\nContent-Length: {}", body.len());
    connection.write_all(format!("{method} /{target} HTTP/1.0\r\n{headers}{fixed}\r\n\r\n{body}").as_bytes())?;
    let (mut connection, mut reply) = (BufReader::new(connection), String::new());
    if let Some(seen) = seen {
        while connection.read_line(&mut reply)? > 0 && !reply.contains("\ndata:") {}
        fs::write(seen, "")?;
    }
    connection.read_to_string(&mut reply)?;
    Ok(reply.replace("\r\n", " ").replace('\n', " "))
}
