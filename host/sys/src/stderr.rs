//! Writes to stderr without depending on its reader. Some clients never read it, and a full pipe would stall
//! whoever wrote next.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};

const MAX_QUEUED_BYTES: usize = 1 << 20;
/// A pipe that is ready takes this much without waiting.
const CHUNK_BYTES: usize = libc::PIPE_BUF;
const PATIENCE: Duration = Duration::from_millis(50);

static QUEUE: Mutex<Queue> = Mutex::new(Queue { bytes: VecDeque::new(), dropped_lines: 0 });

/// What the reader has not taken yet.
struct Queue {
    bytes: VecDeque<u8>,
    dropped_lines: usize,
}

/// `lines` ends with a line break.
pub fn write(lines: &str) {
    let mut queue = QUEUE.lock().unwrap_or_else(PoisonError::into_inner);
    // A reader that has fallen behind is not waited for again until it has caught up.
    let patience = if queue.bytes.is_empty() { PATIENCE } else { Duration::ZERO };
    match queue.bytes.len() < MAX_QUEUED_BYTES {
        true => queue.bytes.extend(lines.bytes()),
        false => queue.dropped_lines += lines.lines().count(),
    }
    queue.send(patience);
}

/// Sends what the reader has made room for since.
pub fn flush() {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner).send(Duration::ZERO);
}

impl Queue {
    fn send(&mut self, patience: Duration) {
        let (stderr, patience) = (rustix::stdio::stderr(), Timespec::try_from(patience).unwrap_or_default());
        while !self.bytes.is_empty()
            && rustix::event::poll(&mut [PollFd::new(&stderr, PollFlags::OUT)], Some(&patience)) == Ok(1)
        {
            let (waiting, _) = self.bytes.as_slices();
            match rustix::io::write(stderr, &waiting[..waiting.len().min(CHUNK_BYTES)]) {
                Ok(written) => drop(self.bytes.drain(..written)),
                Err(_) => self.bytes.clear(),
            }
            if self.bytes.is_empty() && self.dropped_lines > 0 {
                let dropped = std::mem::take(&mut self.dropped_lines);
                self.bytes.extend(format!("bulkhead: {dropped} lines were dropped, as stderr was not read\n").bytes());
            }
        }
    }
}
