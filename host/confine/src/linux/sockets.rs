//! Makes and connects a child's sockets for it.
//!
//! The supervisor connects its own copy of a socket to its own copy of the address, so the child can change neither
//! after the check. A child never holds a UDP socket, with which `sendmsg` could name any host: it gets a line to the
//! supervisor's resolver instead, on which the kernel ignores addresses.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsStr;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bulkhead_sys::destination::Destination;
use libc::c_int;
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketAddrAny, SocketAddrUnix, SocketFlags, SocketType};

use super::listener::{Answer, Call, Outcome};
use super::seccomp::SOCKET_TYPE;
use crate::network::{Network, Refused};

/// Beyond it, the oldest is taken to have been closed.
const MAX_UNCONNECTED: usize = 256;
const MAX_RESOLVER_LINES: usize = 128;
const MAX_QUERY_BYTES: usize = 1500;
/// The C library tries these unasked, and does without.
const NAME_SERVICES: [&str; 4] = ["/run/nscd", "/run/systemd/userdb", "/run/systemd/resolve", "/var/lib/sss"];

pub struct Sockets {
    network: Arc<Network>,
    /// The Unix sockets that may be reached, or their folders.
    places: Vec<PathBuf>,
    /// Landlock checks where each one goes.
    has_unix_datagrams: bool,
    /// By inode. A copy is let go once it is connected, so that the child alone decides when it closes.
    unconnected: Mutex<VecDeque<(u64, Arc<OwnedFd>)>>,
    /// By inode, each with the address of the name server that the child takes it for.
    resolver_lines: Mutex<HashMap<u64, Vec<u8>>>,
}

impl Sockets {
    pub fn new(network: Arc<Network>, places: Vec<PathBuf>, has_unix_datagrams: bool) -> Self {
        Self { network, places, has_unix_datagrams, unconnected: Mutex::default(), resolver_lines: Mutex::default() }
    }

    pub fn make(self: &Arc<Self>, call: &Call) -> Outcome {
        let (family, kind, protocol) = (call.integer(0), call.integer(1), call.integer(2));
        let own = || {
            let (family, kind) =
                (AddressFamily::from_raw(family as u16), SocketType::from_raw((kind & SOCKET_TYPE) as u32));
            let socket = Arc::new(rustix::net::socket_with(family, kind, SocketFlags::CLOEXEC, None)?);
            let mut unconnected = self.unconnected.lock().unwrap();
            unconnected.truncate(MAX_UNCONNECTED - 1);
            unconnected.push_front((rustix::fs::fstat(&socket)?.st_ino, socket.clone()));
            Ok(socket)
        };
        let socket = match (family, kind & SOCKET_TYPE, protocol) {
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_DGRAM, 0 | libc::IPPROTO_UDP) => {
                self.resolver_line().map(Arc::new)
            }
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => own(),
            (libc::AF_UNIX, libc::SOCK_STREAM | libc::SOCK_SEQPACKET, _) => own(),
            (libc::AF_UNIX, libc::SOCK_DGRAM, _) if self.has_unix_datagrams => own(),
            _ => Err(Errno::ACCESS),
        }?;
        if kind & libc::SOCK_NONBLOCK != 0 {
            rustix::fs::fcntl_setfl(&socket, OFlags::NONBLOCK)?;
        }
        call.give(socket.as_fd(), kind & libc::SOCK_CLOEXEC != 0)
    }

    fn resolver_line(self: &Arc<Self>) -> Result<OwnedFd, Errno> {
        let mut lines = self.resolver_lines.lock().unwrap();
        if lines.len() >= MAX_RESOLVER_LINES {
            return Err(Errno::MFILE);
        }
        let (own, childs) =
            rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        let (inode, sockets) = (rustix::fs::fstat(&childs)?.st_ino, self.clone());
        let serve = move || {
            let mut query = [0; MAX_QUERY_BYTES];
            while let Ok((length @ 1.., _)) = rustix::net::recv(&own, &mut query[..], RecvFlags::empty()) {
                if let Some(reply) = sockets.network.reply_to(&query[..length]) {
                    _ = rustix::net::send(&own, &reply, SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
                }
            }
            sockets.resolver_lines.lock().unwrap().remove(&inode);
        };
        std::thread::Builder::new().spawn(serve).map_err(|_| Errno::NOMEM)?;
        lines.insert(inode, Vec::new());
        Ok(childs)
    }

    /// It answers the call itself, and may take as long as a connection does.
    pub fn connect(&self, call: &Call) {
        let inode = call.socket(call.integer(0));
        let outcome = inode.and_then(|inode| {
            let address = Address::read(call, call.word(1), call.integer(2))?;
            match self.is_resolver_line(inode) {
                true => self.aim(inode, address).map_err(|_| Errno::ACCESS),
                false => self.connect_to(call, &*self.unconnected(inode).ok_or(Errno::ISCONN)?, &address),
            }
        });
        // A call that a signal has interrupted comes again, and needs the socket.
        if call.answer(outcome.map(|()| Answer::Done(0))) && matches!(outcome, Ok(()) | Err(Errno::INPROGRESS)) {
            self.unconnected.lock().unwrap().retain(|(known, _)| Ok(*known) != inode);
        }
    }

    fn connect_to(&self, call: &Call, socket: &OwnedFd, address: &Address) -> Result<(), Errno> {
        let refusal = match (address.internet(), address.unix()) {
            (Some(address), _) if self.network.admits(address) => return rustix::net::connect(socket, &address),
            (_, Some([0, name @ ..])) => Some(Refused::Socket(format!("@{}", String::from_utf8_lossy(name)))),
            (_, Some(path @ [_, ..])) => {
                let path = OsStr::from_bytes(path.split(|byte| *byte == 0).next().unwrap_or_default());
                let found = call.find(libc::AT_FDCWD, Path::new(path), true)?;
                if found.lies_in(&self.places) {
                    return rustix::net::connect(socket, &SocketAddrUnix::new(found.handle())?);
                }
                let is_news = !found.lies_in(&NAME_SERVICES.map(PathBuf::from));
                is_news.then(|| Refused::Socket(found.path.to_string_lossy().into()))
            }
            _ => None,
        };
        refusal.into_iter().for_each(|refusal| self.network.note(refusal));
        Err(Errno::ACCESS)
    }

    /// Landlock checks the path of a Unix socket. Binding any other gives nothing without `listen`.
    pub fn bind(&self, call: &Call) -> Outcome {
        match Address::read(call, call.word(1), call.integer(2))?.unix() {
            _ if self.is_resolver_line(call.socket(call.integer(0))?) => Ok(Answer::Done(0)),
            Some([1..=u8::MAX, ..]) => Ok(Answer::GoOn),
            _ => Err(Errno::ACCESS),
        }
    }

    /// Only at a path, which the child must have been allowed to make.
    pub fn listen(&self, call: &Call) -> Outcome {
        let inode = call.socket(call.integer(0))?;
        let socket = self.unconnected(inode).ok_or(Errno::INVAL)?;
        let bound = SocketAddrUnix::try_from(rustix::net::getsockname(&socket)?).map_err(|_| Errno::ACCESS)?;
        bound.path().ok_or(Errno::ACCESS)?;
        rustix::net::listen(&socket, call.integer(1))?;
        self.unconnected.lock().unwrap().retain(|(known, _)| *known != inode);
        Ok(Answer::Done(0))
    }

    /// Tells a child that its datagram will not go where it says.
    pub fn send(&self, call: &Call) -> Outcome {
        let line = call.socket(call.integer(0)).ok().filter(|inode| self.is_resolver_line(*inode));
        let Some(inode) = line else { return Ok(Answer::GoOn) };
        let [address, length] = match call.number() {
            libc::SYS_sendto => [call.word(4), call.word(5)],
            _ => call.read_words(call.word(1))?,
        };
        if address != 0
            && let Err(address) = self.aim(inode, Address::read(call, address, length as c_int)?)
        {
            address.into_iter().for_each(|address| self.network.note(Refused::Datagram(address)));
            return Err(Errno::ACCESS);
        }
        Ok(Answer::GoOn)
    }

    /// Resolvers check where a reply came from. The kernel leaves that field as it is, since the line has no name.
    pub fn receive(&self, call: &Call) -> Outcome {
        let Some(server) = self.server_of(call) else { return Ok(Answer::GoOn) };
        let (field, room) = match call.number() {
            libc::SYS_recvfrom => (call.word(4), call.read_length(call.word(5))?),
            _ => call.read_words(call.word(1)).map(|[field, room]| (field, room as u32 as usize))?,
        };
        if field != 0 {
            call.write(field, &server[..server.len().min(room)])?;
        }
        Ok(Answer::GoOn)
    }

    /// c-ares wants its own address to be of its server's family, so it is told the server's.
    pub fn name(&self, call: &Call) -> Outcome {
        let Some(server) = self.server_of(call) else { return Ok(Answer::GoOn) };
        call.write(call.word(1), &server[..server.len().min(call.read_length(call.word(2))?)])?;
        call.write(call.word(2), &(server.len() as u32).to_ne_bytes()).map(|()| Answer::Done(0))
    }

    fn server_of(&self, call: &Call) -> Option<Vec<u8>> {
        let inode = call.socket(call.integer(0)).ok()?;
        self.resolver_lines.lock().unwrap().get(&inode).filter(|server| !server.is_empty()).cloned()
    }

    /// A line stands for any name server, and for nothing else.
    fn aim(&self, line: u64, address: Address) -> Result<(), Option<SocketAddr>> {
        match address.internet() {
            Some(server) if server.port() == Destination::DNS_PORT => {
                self.resolver_lines.lock().unwrap().entry(line).and_modify(|server| *server = address.0);
                Ok(())
            }
            other => Err(other),
        }
    }

    fn is_resolver_line(&self, inode: u64) -> bool {
        self.resolver_lines.lock().unwrap().contains_key(&inode)
    }

    fn unconnected(&self, inode: u64) -> Option<Arc<OwnedFd>> {
        self.unconnected.lock().unwrap().iter().find(|(known, _)| *known == inode).map(|(_, socket)| socket.clone())
    }
}

/// A `sockaddr`, as the child wrote it.
struct Address(Vec<u8>);

impl Address {
    fn read(call: &Call, address: u64, length: c_int) -> Result<Self, Errno> {
        let lengths = size_of::<libc::sa_family_t>()..=size_of::<libc::sockaddr_storage>();
        call.read(address, Some(length as usize).filter(|length| lengths.contains(length)).ok_or(Errno::INVAL)?)
            .map(Self)
    }

    fn family(&self) -> c_int {
        libc::sa_family_t::from_ne_bytes([self.0[0], self.0[1]]).into()
    }

    fn internet(&self) -> Option<SocketAddr> {
        let is_whole = match self.family() {
            libc::AF_INET => self.0.len() >= size_of::<libc::sockaddr_in>(),
            family => family == libc::AF_INET6 && self.0.len() >= size_of::<libc::sockaddr_in6>(),
        };
        // SAFETY: it copies so many bytes, which hold a whole address and fit into its storage.
        is_whole.then(|| unsafe { SocketAddrAny::read(self.0.as_ptr().cast(), self.0.len() as u32) })?.try_into().ok()
    }

    /// A path, or an abstract name after a NUL.
    fn unix(&self) -> Option<&[u8]> {
        (self.family() == libc::AF_UNIX).then(|| &self.0[size_of::<libc::sa_family_t>()..])
    }
}
