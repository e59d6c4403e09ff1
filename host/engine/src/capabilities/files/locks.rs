//! Locks on files, which last until the call ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::explain;
use crate::target::{Lock, Target};
use crate::wit::{Error, ErrorKind};

const MAX_LOCKS: usize = 16;
/// Each lock takes a descriptor, of which the whole server may have no more than 1,024.
const MAX_LOCKS_OF_PLUGIN: usize = 128;
const RETRY: Duration = Duration::from_millis(5);

pub type Held = (Lock, OwnedSemaphorePermit);

/// The locks that all of a plugin's calls can hold together.
pub struct Locks(Arc<Semaphore>);

impl Default for Locks {
    fn default() -> Self {
        Self(Semaphore::new(MAX_LOCKS_OF_PLUGIN).into())
    }
}

impl Locks {
    pub async fn take(
        &self,
        held: &mut Vec<Held>,
        path: &str,
        target: Target,
        wait_milliseconds: u64,
    ) -> Result<(), Error> {
        if held.iter().any(|(lock, _)| lock.covers(&target)) {
            return Ok(());
        }
        if held.len() == MAX_LOCKS {
            return Err(Error::new(ErrorKind::LimitExceeded, format!("a call can hold at most {MAX_LOCKS} locks")));
        }
        let permit = self.0.clone().try_acquire_owned().map_err(|_| {
            let message = format!("a plugin's calls can hold at most {MAX_LOCKS_OF_PLUGIN} locks together; try again");
            Error::new(ErrorKind::LimitExceeded, message)
        })?;
        let start = Instant::now();
        loop {
            match target.try_lock().map_err(|error| explain(path, error))? {
                Some(lock) => {
                    held.push((lock, permit));
                    return Ok(());
                }
                None if start.elapsed() < Duration::from_millis(wait_milliseconds) => tokio::time::sleep(RETRY).await,
                None => {
                    return Err(Error::new(
                        ErrorKind::Conflict,
                        format!("another call is working on {path}; try again"),
                    ));
                }
            }
        }
    }
}
