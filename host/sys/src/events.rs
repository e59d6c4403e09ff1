//! What a task can wait for: signals, and the other end of a named pipe.

use std::io;
use std::path::Path;

use tokio::io::AsyncRead;
use tokio::signal::unix::{SignalKind, signal};

/// From now on SIGINT, SIGTERM and SIGHUP no longer end the process. The result resolves at the first of them.
pub fn request_to_end() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

/// Returns at once, and it is the reading that waits for a writer.
pub fn open_pipe(path: &Path) -> io::Result<impl AsyncRead + Unpin + use<>> {
    tokio::net::unix::pipe::OpenOptions::new().open_receiver(path)
}
