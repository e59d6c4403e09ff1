//! Someone else's server, run on loopback for one test.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU8, Ordering};

use tempfile::TempDir;

use crate::cluster::eventually;

/// It is killed when this is dropped.
pub struct Service {
    pub origin: String,
    child: Child,
    _folder: TempDir,
}

/// On an address of its own, so that no other test takes the port before its server does.
pub fn free_address() -> SocketAddr {
    static TAKEN: AtomicU8 = AtomicU8::new(0);
    let [.., high, low] = std::process::id().to_be_bytes();
    let host = Ipv4Addr::new(127, 200 + TAKEN.fetch_add(1, Ordering::Relaxed) % 50, high, low);
    TcpListener::bind((host, 0)).unwrap().local_addr().unwrap()
}

impl Service {
    /// `prepare` is given the address and a folder.
    pub fn start(prepare: impl FnOnce(SocketAddr, PathBuf) -> Command) -> Self {
        let (address, folder) = (free_address(), tempfile::tempdir().unwrap());
        let (mut command, log) = (prepare(address, folder.path().into()), folder.path().join("output"));
        let output = File::create(&log).unwrap();
        let child = command.stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
        let mut service = Self { origin: format!("http://{address}"), child, _folder: folder };
        eventually(|| {
            assert!(service.child.try_wait().unwrap().is_none(), "{}", fs::read_to_string(&log).unwrap());
            TcpStream::connect(address).ok()
        });
        service
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
