//! This process, and those that it has started.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::io;
use std::path::{Path, PathBuf};

pub use system::{CLIENTS_VARIABLES, detach, kill_with_descendants, replace_with, system_path, thread_time, user};
#[cfg(unix)]
use unix as system;
#[cfg(unix)]
pub use unix::descendants;
#[cfg(windows)]
use windows as system;

use crate::paths::canonical;

/// Where this program is installed. After an upgrade, that is the newer one.
pub fn own_file() -> io::Result<PathBuf> {
    let file = std::env::current_exe()?;
    canonical(file.to_str().and_then(|file| file.strip_suffix(" (deleted)")).map_or(&file, Path::new))
}

/// Gives memory that has been freed back to the system.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes only a number, and locks what it touches.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Has each large buffer go back to the system when it is freed. Otherwise glibc keeps those of every thread, and the
/// server grows far past its memory budget.
pub fn keep_no_large_buffers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes only numbers, and locks what it touches.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
    }
}
