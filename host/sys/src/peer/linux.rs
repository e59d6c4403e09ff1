//! Asks the kernel for one socket. `/proc/net/tcp` lists them all, and can skip one while others come and go.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::{fs, io};

use netlink_packet_core::{NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, InetResponseHeader, SocketId, StateFlags};
use netlink_packet_sock_diag::{AF_INET, AF_INET6, IPPROTO_TCP, SockDiagMessage, TCP_LISTEN};
use netlink_sys::Socket;
use netlink_sys::protocols::NETLINK_SOCK_DIAG;
use rustix::process::geteuid;

const LOOPBACK_INTERFACE: u32 = 1;
const ANY_COOKIE: [u8; 8] = [0xff; 8];
const MAX_REPLY_BYTES: usize = 8 << 10;

/// Fails unless [`is_this_user`] works here.
pub fn check_support() -> io::Result<()> {
    if shares_id_with_unmapped_users() {
        return Err(io::Error::other("in this user namespace, other users appear under this user's id"));
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let own = TcpStream::connect(listener.local_addr()?)?;
    match is_this_user(own.local_addr()?, own.peer_addr()?)? {
        true => Ok(()),
        false => Err(io::Error::other("the kernel does not name a connection's user")),
    }
}

/// Whether this user holds the client's end of the connection.
pub fn is_this_user(client: SocketAddr, server: SocketAddr) -> io::Result<bool> {
    let socket = look_up(client, server)?;
    // A closed socket has no inode and shows root's id. For one that is gone, the kernel offers a listener on its port.
    Ok(socket.inode != 0 && socket.state != TCP_LISTEN && socket.uid == geteuid().as_raw())
}

/// An IPv6 socket that connected to a mapped address is found under IPv4.
fn look_up(client: SocketAddr, server: SocketAddr) -> io::Result<InetResponseHeader> {
    let socket_id = SocketId {
        source_address: client.ip().to_canonical(),
        source_port: client.port(),
        destination_address: server.ip().to_canonical(),
        destination_port: server.port(),
        interface_id: LOOPBACK_INTERFACE,
        cookie: ANY_COOKIE,
    };
    let mut request = NetlinkMessage::from(SockDiagMessage::InetRequest(InetRequest {
        family: if socket_id.source_address.is_ipv4() { AF_INET } else { AF_INET6 },
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::empty(),
        states: StateFlags::all(),
        socket_id,
    }));
    request.header.flags = NLM_F_REQUEST;
    request.finalize();
    let (mut question, mut reply) = (vec![0; request.buffer_len()], Vec::with_capacity(MAX_REPLY_BYTES));
    request.serialize(&mut question);

    let kernel = Socket::new(NETLINK_SOCK_DIAG)?;
    kernel.connect(&netlink_sys::SocketAddr::new(0, 0))?;
    kernel.send(&question, 0)?;
    kernel.recv(&mut reply, 0)?;
    match NetlinkMessage::deserialize(&reply).map_err(io::Error::other)?.payload {
        NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(response)) => Ok(response.header),
        NetlinkPayload::Error(error) => Err(error.to_io()),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

fn shares_id_with_unmapped_users() -> bool {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let unmapped = read("/proc/sys/kernel/overflowuid").trim().parse().unwrap_or(65534);
    geteuid().as_raw() == unmapped && !read("/proc/self/uid_map").split_whitespace().eq(["0", "0", "4294967295"])
}
