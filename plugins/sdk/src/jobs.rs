//! Runs that outlive their call and the server.

use std::time::Duration;

use crate::Error;
use crate::call::milliseconds;
use crate::host::jobs as host;
pub use crate::host::jobs::{
    Job, Report, Step, all, read_output as output, read_stderr as stderr, remove, start as start_steps,
    start_with_report, stop,
};
use crate::programs::Command;
use crate::system::Timestamp;

impl Command {
    /// Starts a job of a `background` shape. `note` is kept with it, for a later call to read.
    pub fn start(&self, note: &str) -> Result<Job, Error> {
        host::start(&[self.clone().into()], note)
    }
}

impl From<Command> for Step {
    fn from(command: Command) -> Self {
        Self { command, piped: false, tolerated: Vec::new() }
    }
}

/// The job as it is now. Fails with `NotFound` for an unknown id.
pub fn get(id: &str) -> Result<Job, Error> {
    host::poll(id, 0, false)
}

/// Returns when the job has ended or the wait is over.
pub fn wait(id: &str, wait: Duration) -> Result<Job, Error> {
    host::poll(id, milliseconds(wait), false)
}

/// Like [`wait`], and each line of stderr goes to the client as progress.
pub fn wait_with_progress(id: &str, wait: Duration) -> Result<Job, Error> {
    host::poll(id, milliseconds(wait), true)
}

impl Job {
    pub fn is_running(&self) -> bool {
        self.exit.is_none()
    }

    pub fn started(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + Duration::from_millis(self.started_milliseconds)
    }

    /// `None` while it runs, and if it was lost.
    pub fn finished(&self) -> Option<Timestamp> {
        self.finished_milliseconds.map(|finished| Timestamp::UNIX_EPOCH + Duration::from_millis(finished))
    }
}
