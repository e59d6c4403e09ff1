//! Writes to stderr without depending on its reader. Some clients never read it, and a full pipe would stall
//! whoever wrote next.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

const MAX_QUEUED_BYTES: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_millis(50);

static QUEUE: Mutex<Queue> = Mutex::new(Queue { bytes: VecDeque::new(), dropped_lines: 0 });

/// What the reader has not taken yet.
struct Queue {
    bytes: VecDeque<u8>,
    dropped_lines: usize,
}

/// `lines` ends with a line break.
pub fn write(lines: &str) {
    let mut queue = Queue::lock();
    // A reader that has fallen behind is not waited for again until it has caught up.
    let patience = if queue.bytes.is_empty() { PATIENCE } else { Duration::ZERO };
    match queue.bytes.len() < MAX_QUEUED_BYTES {
        true => queue.bytes.extend(lines.bytes()),
        false => queue.dropped_lines += lines.lines().count(),
    }
    system::send(queue, patience);
}

/// Sends what the reader has made room for since.
pub fn flush() {
    system::send(Queue::lock(), Duration::ZERO);
}

impl Queue {
    fn lock() -> MutexGuard<'static, Self> {
        QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn drop_sent(&mut self, bytes: usize) {
        self.bytes.drain(..bytes);
        if self.bytes.is_empty() && self.dropped_lines > 0 {
            let dropped = std::mem::take(&mut self.dropped_lines);
            self.bytes.extend(format!("bulkhead: {dropped} lines were dropped, as stderr was not read\n").bytes());
        }
    }
}
