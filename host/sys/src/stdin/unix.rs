use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::net::{RecvFlags, recv};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Whether another program holds stdin and stdout, and starts a JSON object within `patience`.
pub fn opens_with_json(patience: Duration) -> bool {
    let (stdin, stdout) = (io::stdin(), io::stdout());
    let kind = |stream: BorrowedFd| fstat(stream).ok().map(|status| FileType::from_raw_mode(status.st_mode));
    let has_input = || {
        let patience = Timespec::try_from(patience).ok();
        _ = rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&stdin, PollFlags::IN)], patience.as_ref()));
        rustix::io::ioctl_fionread(&stdin).is_ok_and(|bytes| bytes > 0)
    };
    matches!(kind(stdout.as_fd()), Some(FileType::Fifo | FileType::Socket))
        && match kind(stdin.as_fd()) {
            Some(FileType::Fifo) => has_input() && peek_pipe(stdin.as_fd()).is_none_or(|byte| byte == b'{'),
            Some(FileType::Socket) => has_input() && peek_socket(stdin.as_fd()) == Some(b'{'),
            _ => false,
        }
}

/// Returns when the writer has gone, even if input is left unread. For a file it never does.
pub async fn closed() {
    // SAFETY: stdin stays open, and is never replaced, for as long as a server runs.
    if let Ok(stdin) = unsafe { AsyncFd::register_with_interest(io::stdin(), Interest::READABLE) } {
        while let Ok(mut event) = stdin.readable().await {
            if event.ready().is_read_closed() {
                return;
            }
            event.clear_ready();
        }
    }
    std::future::pending().await
}

fn peek_socket(socket: BorrowedFd) -> Option<u8> {
    let mut byte = [0];
    recv(socket, &mut byte, RecvFlags::PEEK).ok()?;
    Some(byte[0])
}

#[cfg(target_os = "linux")]
fn peek_pipe(pipe: BorrowedFd) -> Option<u8> {
    let ((copy, sink), mut byte) = (io::pipe().ok()?, [0]);
    rustix::pipe::tee(pipe, sink, 1, rustix::pipe::SpliceFlags::NONBLOCK).ok()?;
    rustix::io::read(copy, &mut byte).ok()?;
    Some(byte[0])
}

#[cfg(not(target_os = "linux"))]
fn peek_pipe(_: BorrowedFd) -> Option<u8> {
    None
}
