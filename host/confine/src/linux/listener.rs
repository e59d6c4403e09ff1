//! Takes a child's system calls from the kernel, and answers them.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_sys::kernel::Kernel;
use libc::{c_int, c_long, c_ulong, seccomp_notif, sock_filter};
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

const MAX_PATH_BYTES: usize = 4096;

pub struct Listener(Arc<OwnedFd>);

/// A thread of the child waits in it.
pub struct Call {
    listener: Arc<OwnedFd>,
    notice: seccomp_notif,
}

pub enum Answer {
    Done(c_int),
    /// The kernel makes the call as it is then. Only numbers cannot have been changed by another thread meanwhile.
    GoOn,
}

pub type Outcome = Result<Answer, Errno>;

/// A file that a call names. It stays that file, whatever happens to its name.
pub struct Named {
    file: OwnedFd,
    /// Free of links.
    pub path: PathBuf,
}

/// For the child, between fork and exec. It only makes system calls.
pub fn install(kernel: Kernel, filter: &[sock_filter], handover: Option<&UnixStream>) -> io::Result<()> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    let install = |flags: c_ulong| {
        // SAFETY: the kernel only reads `program` and the filter.
        checked(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) })
    };
    let Some(handover) = handover else { return Ok(install(0).map(drop)?) };
    // Before Linux 5.19, which also brought the second Landlock, a signal can interrupt a call that is being answered.
    let undisturbed = if kernel.landlock == 1 { 0 } else { libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV };
    let listening = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    let calls = install(listening | undisturbed).or_else(|_| install(listening))?;
    // SAFETY: with that flag, the call returns a new descriptor.
    let calls = unsafe { OwnedFd::from_raw_fd(calls) };
    let (mut space, descriptors) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [calls.as_fd()]);
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&descriptors));
    rustix::net::sendmsg(handover, &[IoSlice::new(&[0])], &mut attached, SendFlags::empty())?;
    Ok(())
}

impl Listener {
    /// From the other end of the line that [`install`] was given.
    pub fn receive(line: &UnixStream) -> Option<Self> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        rustix::net::recvmsg(line, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC).ok()?;
        attached.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => Some(Self(descriptors.next()?.into())),
            _ => None,
        })
    }
}

/// It ends with the child's last descendant.
impl Iterator for Listener {
    type Item = Call;

    fn next(&mut self) -> Option<Call> {
        loop {
            let mut waiting = [PollFd::new(&self.0, PollFlags::IN)];
            match rustix::event::poll(&mut waiting, None) {
                Ok(_) if waiting[0].revents().contains(PollFlags::HUP) => return None,
                Ok(_) if waiting[0].revents().contains(PollFlags::IN) => {}
                Ok(_) | Err(Errno::INTR) => continue,
                Err(_) => return None,
            }
            // SAFETY: the struct holds only numbers, and the kernel wants it zeroed.
            let mut notice: seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: this request fills a `seccomp_notif`. It fails if the caller has died since.
            if unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notice) } == 0 {
                return Some(Call { listener: self.0.clone(), notice });
            }
        }
    }
}

impl Call {
    pub fn number(&self) -> c_long {
        self.notice.data.nr.into()
    }

    pub fn thread(&self) -> i32 {
        self.notice.pid as i32
    }

    pub fn integer(&self, index: usize) -> c_int {
        self.notice.data.args[index] as c_int
    }

    /// An address or a size.
    pub fn word(&self, index: usize) -> u64 {
        self.notice.data.args[index]
    }

    /// Says whether the caller got it.
    pub fn answer(&self, outcome: Outcome) -> bool {
        let (val, error, flags) = match outcome {
            Ok(Answer::Done(value)) => (value.into(), 0, 0),
            Ok(Answer::GoOn) => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Err(errno) => (0, -errno.raw_os_error(), 0),
        };
        let answer = libc::seccomp_notif_resp { id: self.notice.id, val, error, flags };
        // SAFETY: this request reads a `seccomp_notif_resp`.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const answer) == 0 }
    }

    /// Gives the caller a descriptor, whose number is the answer.
    pub fn give(&self, file: BorrowedFd, closes_on_exec: bool) -> Outcome {
        let (id, srcfd) = (self.notice.id, file.as_raw_fd() as u32);
        let newfd_flags = if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 };
        let gift = libc::seccomp_notif_addfd { id, flags: 0, srcfd, newfd: 0, newfd_flags };
        // SAFETY: this request reads a `seccomp_notif_addfd`.
        let number =
            unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const gift) };
        checked(number.into()).map(Answer::Done)
    }

    pub fn read(&self, address: u64, length: usize) -> Result<Vec<u8>, Errno> {
        let mut bytes = vec![0; length];
        self.memory(OFlags::RDONLY)?.read_exact_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        Ok(bytes)
    }

    /// So many 64-bit fields of a struct.
    pub fn read_words<const COUNT: usize>(&self, address: u64) -> Result<[u64; COUNT], Errno> {
        let bytes = self.read(address, COUNT * size_of::<u64>())?;
        Ok(std::array::from_fn(|index| u64::from_ne_bytes(bytes.as_chunks().0[index])))
    }

    /// A `socklen_t`.
    pub fn read_length(&self, address: u64) -> Result<usize, Errno> {
        self.read(address, size_of::<u32>()).map(|bytes| u32::from_ne_bytes(bytes.as_chunks().0[0]) as usize)
    }

    pub fn read_text(&self, address: u64) -> Result<OsString, Errno> {
        let mut bytes = vec![0; MAX_PATH_BYTES];
        let length = self.memory(OFlags::RDONLY)?.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        bytes.truncate(bytes[..length].iter().position(|byte| *byte == 0).ok_or(Errno::NAMETOOLONG)?);
        Ok(OsString::from_vec(bytes))
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Errno> {
        self.memory(OFlags::WRONLY)?.write_all_at(bytes, address).map_err(|_| Errno::FAULT)
    }

    fn memory(&self, access: OFlags) -> Result<File, Errno> {
        self.open_own("mem", access).map(File::from)
    }

    /// What tells the socket behind a descriptor from all others.
    pub fn socket(&self, descriptor: c_int) -> Result<u64, Errno> {
        let file = rustix::fs::stat(self.own(&format!("fd/{descriptor}"))).map_err(|_| Errno::BADF)?;
        rustix::fs::FileType::from_raw_mode(file.st_mode).is_socket().then_some(file.st_ino).ok_or(Errno::NOTSOCK)
    }

    /// What the caller would find at `path`, from its descriptor `start`. An empty path means that descriptor.
    pub fn find(&self, start: c_int, path: &Path, follows_last_link: bool) -> Result<Named, Errno> {
        let start = || match start {
            libc::AT_FDCWD => self.open_own("cwd", OFlags::PATH),
            _ => self.open_own(&format!("fd/{start}"), OFlags::PATH).map_err(|_| Errno::BADF),
        };
        let aliases = [("/proc/self", ""), ("/proc/thread-self", ""), ("/dev/fd", "fd")];
        let own = aliases.iter().find_map(|(alias, part)| Some(self.own(part).join(path.strip_prefix(alias).ok()?)));
        let last = if follows_last_link { OFlags::empty() } else { OFlags::NOFOLLOW };
        let flags = OFlags::PATH | OFlags::CLOEXEC | last;
        let file = match own.as_deref().unwrap_or(path) {
            path if path.as_os_str().is_empty() => start()?,
            path if path.is_absolute() => rustix::fs::open(path, flags, Mode::empty())?,
            path => rustix::fs::openat(start()?, path, flags, Mode::empty())?,
        };
        let mut named = Named { file, path: PathBuf::new() };
        named.path = OsString::from_vec(rustix::fs::readlink(named.handle(), Vec::new())?.into_bytes()).into();
        Ok(named)
    }

    fn own(&self, part: &str) -> PathBuf {
        format!("/proc/{}/{part}", self.thread()).into()
    }

    /// The caller may have died, and another process may have its id. Then its call is no longer valid.
    fn open_own(&self, part: &str, flags: OFlags) -> Result<OwnedFd, Errno> {
        let file = rustix::fs::open(self.own(part), flags | OFlags::CLOEXEC, Mode::empty())?;
        let id = &raw const self.notice.id;
        // SAFETY: this request reads the id.
        checked(unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, id) }.into())?;
        Ok(file)
    }
}

impl Named {
    /// A path that leads to this very file, even if it is a link.
    pub fn handle(&self) -> String {
        format!("/proc/self/fd/{}", self.file.as_raw_fd())
    }

    pub fn lies_in(&self, places: &[PathBuf]) -> bool {
        places.iter().any(|place| self.path.starts_with(place))
    }
}

pub fn checked(result: c_long) -> Result<c_int, Errno> {
    match result {
        0.. => Ok(result as c_int),
        _ => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
    }
}
