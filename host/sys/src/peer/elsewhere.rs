use std::io;
use std::net::SocketAddr;

pub fn check_support() -> io::Result<()> {
    Err(io::Error::other("only Linux names a connection's user"))
}

pub fn is_this_user(_client: SocketAddr, _server: SocketAddr) -> io::Result<bool> {
    check_support().map(|()| false)
}
