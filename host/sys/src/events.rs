//! What a task can wait for: signals, and the other end of a named pipe.

use std::io;
use std::path::Path;

use tokio::io::AsyncRead;

/// From now on SIGINT, SIGTERM and SIGHUP no longer end the process. The result resolves at the first of them.
pub fn request_to_end() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate, mut hangup) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate, mut hangup) = {
        use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
        (ctrl_c()?, ctrl_break()?, ctrl_close()?)
    };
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
    #[cfg(unix)]
    return tokio::net::unix::pipe::OpenOptions::new().open_receiver(path);
    #[cfg(windows)]
    tokio::net::windows::named_pipe::ClientOptions::new().write(false).open(path)
}
