use std::io;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_PIPE, GetFileType};
use windows_sys::Win32::System::Pipes::PeekNamedPipe;

use crate::win32::raw;

pub fn opens_with_json(patience: Duration) -> bool {
    let (start, mut byte, mut length) = (Instant::now(), 0u8, 0);
    // SAFETY: the handle is open.
    let is_answered = unsafe { GetFileType(raw(&io::stdout())) } == FILE_TYPE_PIPE;
    while is_answered && length == 0 && start.elapsed() < patience {
        // SAFETY: the call fills one byte and its count, and fails for anything but a pipe.
        if unsafe { PeekNamedPipe(raw(&io::stdin()), (&raw mut byte).cast(), 1, &mut length, null_mut(), null_mut()) }
            == 0
        {
            break;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    byte == b'{'
}

/// A pipe shows that its writer has gone only to whoever reads to its end.
pub async fn closed() {
    std::future::pending().await
}
