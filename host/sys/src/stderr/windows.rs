//! Nothing tells whether a write to a pipe would wait, so a thread of its own does the writing.

use std::io::{self, IsTerminal, Write};
use std::sync::{Condvar, MutexGuard, Once, PoisonError};
use std::time::Duration;

use super::Queue;

static CHANGED: Condvar = Condvar::new();

pub fn send(queue: MutexGuard<Queue>, patience: Duration) {
    static WRITER: Once = Once::new();
    WRITER.call_once(|| _ = std::thread::spawn(keep_writing));
    CHANGED.notify_all();
    // A command ends right after its last words, and a console can be slow to take them.
    let patience = if io::stderr().is_terminal() { patience * 100 } else { patience * 5 };
    drop(CHANGED.wait_timeout_while(queue, patience, |queue| !queue.bytes.is_empty()));
}

fn keep_writing() {
    loop {
        let queue = CHANGED.wait_while(Queue::lock(), |queue| queue.bytes.is_empty());
        let waiting = Vec::from(queue.unwrap_or_else(PoisonError::into_inner).bytes.clone());
        _ = io::stderr().write_all(&waiting);
        Queue::lock().drop_sent(waiting.len());
        CHANGED.notify_all();
    }
}
