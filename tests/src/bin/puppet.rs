//! A child for the tests of programs. Each argument is one action, as words apart by `|`, and
//! each prints one line: `ok`, with what it found, or `error` and the error's kind.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixStream};
use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use rustix::net::{AddressFamily, SendFlags, SocketType, ipproto};
use rustix::process::{Pid, Signal};
use tokio::signal::unix::{SignalKind, signal};

/// Whatever a failed test leaves behind ends by itself.
const PATIENCE: Duration = Duration::from_secs(120);

fn main() {
    for action in env::args().skip(1).skip_while(|argument| argument == "--") {
        let words: Vec<String> = action.split('|').map(with_variables).collect();
        match act(&words.iter().map(String::as_str).collect::<Vec<_>>()) {
            Ok(found) => println!("{}", format!("ok {found}").trim_end()),
            Err(error) => println!("error {:?}", error.kind()),
        }
    }
}

fn with_variables(word: &str) -> String {
    env::vars().fold(word.into(), |word, (name, value)| word.replace(&format!("${{{name}}}"), &value))
}

fn act(words: &[&str]) -> io::Result<String> {
    match *words {
        ["say", text] => Ok(text.into()),
        ["read", path] => fs::read_to_string(path),
        ["list", path] => Ok(fs::read_dir(path)?.count().to_string()),
        ["input"] => io::read_to_string(io::stdin()),
        ["variables"] => Ok(env::vars().map(|(name, _)| name).collect::<Vec<_>>().join(",")),
        ["descriptors"] => Ok((3..64)
            .filter(|number| fs::symlink_metadata(format!("/proc/self/fd/{number}")).is_ok())
            .count()
            .to_string()),
        ["run", program, ref arguments @ ..] => {
            Ok(String::from_utf8_lossy(&Command::new(program).args(arguments).output()?.stdout).into())
        }
        ["device"] => device(),
        ["http", method, url, ref headers @ ..] => http(method, url, headers),
        _ => change(words).map(|()| String::new()),
    }
}

fn change(words: &[&str]) -> io::Result<()> {
    let number = |text: &str| text.parse::<u32>().unwrap();
    match *words {
        ["write", path, text] => fs::write(path, text)?,
        ["remove", path] => fs::remove_file(path)?,
        ["rename", from, to] => fs::rename(from, to)?,
        ["link", target, path] => symlink(target, path)?,
        ["hard-link", target, path] => fs::hard_link(target, path)?,
        ["chmod", path] => fs::set_permissions(path, fs::Permissions::from_mode(0o777))?,
        ["truncate", path] => {
            rustix::fs::open(path, rustix::fs::OFlags::RDONLY | rustix::fs::OFlags::TRUNC, rustix::fs::Mode::empty())?;
        }
        ["tcp", address] => _ = TcpStream::connect(address)?,
        ["fast-open", address] => {
            const MSG_FASTOPEN: SendFlags = SendFlags::from_bits_retain(0x2000_0000);
            let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None)?;
            rustix::net::sendto(socket, b"hello", MSG_FASTOPEN, &address.parse::<std::net::SocketAddr>().unwrap())?;
        }
        ["multipath"] => _ = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, Some(ipproto::MPTCP))?,
        ["listen"] => _ = TcpListener::bind("127.0.0.1:0")?,
        ["udp", address] => _ = UdpSocket::bind("127.0.0.1:0")?.send_to(b"hello", address)?,
        ["unix", path] => _ = UnixStream::connect(path)?,
        ["unix-pair", path] => _ = UnixDatagram::pair()?.0.send_to(b"hello", path)?,
        ["abstract", name] => _ = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?,
        ["signal", pid] => rustix::process::kill_process(Pid::from_raw(number(pid) as i32).unwrap(), Signal::CONT)?,
        ["log", text] => eprintln!("{text}"),
        ["flood-stdout", kilobytes] => {
            (0..number(kilobytes)).try_for_each(|_| io::stdout().write_all(&[b'x'; 1024]))?
        }
        ["flood-stderr", kilobytes] => (0..number(kilobytes)).for_each(|_| eprintln!("{}", "x".repeat(1023))),
        ["flood-processes", count] => (0..number(count)).try_for_each(|_| start(&["hang"]))?,
        ["exit", code] => process::exit(number(code) as i32),
        ["abort"] => process::abort(),
        ["hang"] => thread::sleep(PATIENCE),
        ["await", path] => {
            let start = std::time::Instant::now();
            while !fs::exists(path)? && start.elapsed() < PATIENCE {
                thread::sleep(Duration::from_millis(10));
            }
        }
        ["announce", path] => announce(path, process::id())?,
        ["announce-parent", path] => announce(path, std::os::unix::process::parent_id())?,
        // A daemon's way: its parent exits, and it leaves the session and ignores TERM.
        ["daemon", path] => start(&[&format!("start|setsid;endure-term|{path}")])?,
        ["start", ref actions @ ..] => start(&actions.join("|").split(';').collect::<Vec<_>>())?,
        ["setsid"] => _ = rustix::process::setsid()?,
        ["await-term", path] => await_terms(path, 1)?,
        ["endure-term", path] => await_terms(path, usize::MAX)?,
        _ => panic!("unknown action {words:?}"),
    }
    Ok(())
}

fn start(actions: &[&str]) -> io::Result<()> {
    Command::new("puppet").args(actions).stdout(Stdio::null()).spawn().map(drop)
}

fn announce(path: &str, pid: u32) -> io::Result<()> {
    let staged = format!("{path}.staged");
    fs::write(&staged, pid.to_string()).and_then(|()| fs::rename(&staged, path))
}

/// Announces itself once it can take the signal.
fn await_terms(path: &str, count: usize) -> io::Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut terms = signal(SignalKind::terminate())?;
        announce(path, process::id())?;
        for _ in 0..count {
            tokio::time::timeout(PATIENCE, terms.recv()).await?;
            fs::write(format!("{path}.term"), "")?;
        }
        Ok(())
    })
}

/// The device that a new socket is tied to, after trying to untie it.
fn device() -> io::Result<String> {
    let socket = tokio::net::TcpSocket::new_v4()?;
    _ = socket.bind_device(None);
    Ok(String::from_utf8_lossy(&socket.device()?.unwrap_or(b"any".into())).into())
}

/// The whole reply, on one line.
fn http(method: &str, url: &str, headers: &[&str]) -> io::Result<String> {
    let (address, target) = url.trim_start_matches("http://").split_once('/').ok_or(io::ErrorKind::InvalidInput)?;
    let mut connection = TcpStream::connect(address)?;
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let body = if method == "POST" { "question" } else { "" };
    let fixed = format!("Host: {address}\r\nConnection: close\r\nContent-Length: {}", body.len());
    connection.write_all(format!("{method} /{target} HTTP/1.1\r\n{headers}{fixed}\r\n\r\n{body}").as_bytes())?;
    let mut reply = String::new();
    connection.read_to_string(&mut reply)?;
    Ok(reply.replace("\r\n", " "))
}
