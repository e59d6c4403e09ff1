//! Locks that other processes heed only if they ask for them too. One lasts until its file is closed.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

pub use system::{is_lock_file, try_lock, try_lock_folder, unlock};
#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;
#[cfg(windows)]
pub(crate) use windows::{is_locked_for, try_lock_for};

use crate::private;

/// Waits for other processes to let go of a folder, which is made if it is missing.
pub fn lock_folder(folder: &Path) -> io::Result<File> {
    lock_folder_within(folder, Duration::MAX)
}

/// Like [`lock_folder`], for a server, which must outlast a process that was stopped while it held the lock.
pub fn lock_folder_within(folder: &Path, patience: Duration) -> io::Result<File> {
    private::make_folder(folder)?;
    let opened = || cap_std::fs::Dir::open_ambient_dir(folder, cap_std::ambient_authority());
    within(patience, || try_lock_folder(&opened()?))?
        .ok_or_else(|| io::Error::other(format!("another process keeps {} locked; try again", folder.display())))
}

/// Says whether it got the lock.
pub fn lock_within(file: &File, patience: Duration) -> io::Result<bool> {
    Ok(within(patience, || Ok(try_lock(file)?.then_some(())))?.is_some())
}

pub(crate) fn within<T>(patience: Duration, attempt: impl Fn() -> io::Result<Option<T>>) -> io::Result<Option<T>> {
    let start = Instant::now();
    loop {
        match attempt()? {
            None if start.elapsed() < patience => {
                std::thread::sleep((start.elapsed() / 8).min(Duration::from_millis(10)))
            }
            outcome => return Ok(outcome),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_lock_keeps_out_other_locks_and_no_reader_or_writer() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        fs::write(&path, "one").unwrap();
        let (held, other) = (File::open(&path).unwrap(), File::open(&path).unwrap());
        assert!(try_lock(&held).unwrap() && !try_lock(&other).unwrap());
        io::Write::write_all(&mut File::options().append(true).open(&path).unwrap(), b" two").unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "one two");
        unlock(&held).unwrap();
        assert!(try_lock(&other).unwrap());
    }

    #[test]
    fn a_folder_has_one_holder_and_is_left_as_it_was() {
        let folder = tempfile::tempdir().unwrap();
        let held = lock_folder(folder.path()).unwrap();
        assert!(lock_folder_within(folder.path(), Duration::ZERO).unwrap_err().to_string().contains("locked"));
        drop(held);
        drop(lock_folder_within(folder.path(), Duration::ZERO).unwrap());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
