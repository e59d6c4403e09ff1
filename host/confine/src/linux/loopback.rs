//! Keeps a child's connections on this machine.
//!
//! Landlock filters ports and not addresses, so the port of a child's proxy would be open on every
//! host. Here the supervisor makes each of the child's IP sockets for it, tied to the loopback
//! device. Untying one takes a privilege that the child does not have.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::{MaybeUninit, offset_of};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use libc::{c_int, seccomp_data, seccomp_notif, sock_filter};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

const LOAD: u32 = libc::BPF_LD | libc::BPF_W | libc::BPF_ABS;
const IF_EQUAL: u32 = libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K;
const RETURN: u32 = libc::BPF_RET | libc::BPF_K;

/// A refusal by any other filter comes first, so only sockets that the child may have get this far.
static FILTER: [sock_filter; 6] = [
    instruction(LOAD, offset_of!(seccomp_data, nr) as u32, 0, 0),
    instruction(IF_EQUAL, libc::SYS_socket as u32, 0, 3),
    instruction(LOAD, offset_of!(seccomp_data, args) as u32, 0, 0),
    instruction(IF_EQUAL, libc::AF_UNIX as u32, 1, 0),
    instruction(RETURN, libc::SECCOMP_RET_USER_NOTIF, 0, 0),
    instruction(RETURN, libc::SECCOMP_RET_ALLOW, 0, 0),
];

const fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { code: code as u16, jt, jf, k }
}

/// The child's end of the line over which it hands its `socket` calls to the supervisor.
pub struct Handover(UnixStream);

impl Handover {
    /// Starts the thread that answers those calls. It ends with the child's last descendant.
    pub fn new() -> io::Result<Self> {
        let (own, childs) = UnixStream::pair()?;
        std::thread::Builder::new().spawn(move || {
            block_signals();
            receive(&own).map(|calls| serve(&calls))
        })?;
        Ok(Self(childs))
    }

    /// For the child, between fork and exec. It only makes system calls.
    pub fn complete(&self) -> io::Result<()> {
        let program = libc::sock_fprog { len: FILTER.len() as u16, filter: FILTER.as_ptr().cast_mut() };
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        // SAFETY: the kernel only reads `program` and the filter, and returns a new descriptor.
        let calls = unsafe {
            owned(libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) as c_int)
        }?;
        let (mut space, descriptors) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [calls.as_fd()]);
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&descriptors));
        rustix::net::sendmsg(&self.0, &[IoSlice::new(&[0])], &mut attached, SendFlags::empty())?;
        Ok(())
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

fn receive(line: &UnixStream) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(line, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC).ok()?;
    attached.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    })
}

fn serve(calls: &OwnedFd) {
    loop {
        let mut waiting = [PollFd::new(calls, PollFlags::IN)];
        match rustix::event::poll(&mut waiting, None) {
            Ok(_) if waiting[0].revents().contains(PollFlags::IN) => {}
            Err(Errno::INTR) => continue,
            _ => return,
        }
        // SAFETY: the struct holds only numbers, and the kernel wants it zeroed.
        let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request fills a `seccomp_notif`. It fails if the caller has died since.
        if unsafe { libc::ioctl(calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) } != 0 {
            continue;
        }
        if let Err(error) = answer(calls, &call) {
            let error = -error.raw_os_error().unwrap_or(libc::EACCES);
            let refusal = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags: 0 };
            // SAFETY: this request reads a `seccomp_notif_resp`.
            unsafe { libc::ioctl(calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const refusal) };
        }
    }
}

fn answer(calls: &OwnedFd, call: &seccomp_notif) -> io::Result<()> {
    const DEVICE: &[u8] = b"lo";
    let [family, kind, protocol, ..] = call.data.args.map(|argument| argument as c_int);
    // SAFETY: `socket` takes only numbers, and returns a new descriptor.
    let socket = unsafe { owned(libc::socket(family, kind | libc::SOCK_CLOEXEC, protocol)) }?;
    let (name, length) = (DEVICE.as_ptr().cast(), DEVICE.len() as libc::socklen_t);
    // SAFETY: the kernel reads `length` bytes of `name`.
    checked(unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_BINDTODEVICE, name, length) })?;
    let gift = libc::seccomp_notif_addfd {
        id: call.id,
        flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
        srcfd: socket.as_raw_fd() as u32,
        newfd: 0,
        newfd_flags: (kind & libc::SOCK_CLOEXEC) as u32,
    };
    // SAFETY: this request reads a `seccomp_notif_addfd`.
    checked(unsafe { libc::ioctl(calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const gift) }).map(drop)
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// # Safety
/// `result` must come from a call that returns either -1 or a descriptor that nothing else owns.
unsafe fn owned(result: c_int) -> io::Result<OwnedFd> {
    // SAFETY: the caller vouches for it.
    checked(result).map(|descriptor| unsafe { OwnedFd::from_raw_fd(descriptor) })
}
