//! The supervisor's thread that decides a child's system calls.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::thread::CapabilitySets;

use super::fuses::Fuses;
use super::listener::{Call, Listener};
use super::sockets::Sockets;
use super::{attributes, processes};

pub struct Warden {
    pub sockets: Arc<Sockets>,
    pub writable: Vec<PathBuf>,
    pub fuses: Arc<Fuses>,
    /// The child's own, since this thread acts for it.
    pub privileges: CapabilitySets,
}

impl Warden {
    /// Returns the child's end of the line over which it hands its calls over. If the thread fails, so do they.
    pub fn start(self) -> io::Result<UnixStream> {
        let (own, childs) = UnixStream::pair()?;
        std::thread::Builder::new().spawn(move || {
            block_signals();
            let listener = Listener::receive(&own)?;
            rustix::thread::set_capabilities(None, self.privileges).ok()?;
            listener.for_each(|call| self.decide(call));
            Some(())
        })?;
        Ok(childs)
    }

    fn decide(&self, call: Call) {
        let outcome = match call.number() {
            libc::SYS_connect => return self.connect_aside(call),
            libc::SYS_socket => self.sockets.make(&call),
            libc::SYS_bind => self.sockets.bind(&call),
            libc::SYS_listen => self.sockets.listen(&call),
            libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg => self.sockets.send(&call),
            libc::SYS_recvfrom | libc::SYS_recvmsg => self.sockets.receive(&call),
            libc::SYS_getsockname => self.sockets.name(&call),
            libc::SYS_setsid | libc::SYS_setpgid => processes::regroup(&call, &self.fuses),
            number if attributes::CALLS.contains(&number) => attributes::change(&call, &self.writable),
            _ => processes::decide(&call),
        };
        call.answer(outcome);
    }

    /// A slow host must not hold up the child's other threads.
    fn connect_aside(&self, call: Call) {
        let (sockets, call) = (self.sockets.clone(), Arc::new(call));
        let connecting = call.clone();
        if std::thread::Builder::new().spawn(move || sockets.connect(&connecting)).is_err() {
            call.answer(Err(Errno::NOMEM));
        }
    }
}

/// A signal in the middle of an answer could leave the child with a descriptor that it never got.
fn block_signals() {
    let mut all = MaybeUninit::uninit();
    // SAFETY: the first call fills the set, and the second only reads it.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), std::ptr::null_mut());
    }
}
