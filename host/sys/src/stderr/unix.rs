use std::sync::MutexGuard;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};

use super::Queue;

/// A pipe that is ready takes this much without waiting.
const CHUNK_BYTES: usize = libc::PIPE_BUF;

pub fn send(mut queue: MutexGuard<Queue>, patience: Duration) {
    let (stderr, patience) = (rustix::stdio::stderr(), Timespec::try_from(patience).unwrap_or_default());
    while !queue.bytes.is_empty()
        && rustix::event::poll(&mut [PollFd::new(&stderr, PollFlags::OUT)], Some(&patience)) == Ok(1)
    {
        let (waiting, _) = queue.bytes.as_slices();
        let written =
            rustix::io::write(stderr, &waiting[..waiting.len().min(CHUNK_BYTES)]).unwrap_or(queue.bytes.len());
        queue.drop_sent(written);
    }
}
