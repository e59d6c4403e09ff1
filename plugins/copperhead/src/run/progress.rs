//! A run's stderr as progress: its turns, tool results and heartbeats, without the model's prose.

use bulkhead_sdk::jobs::{self, Job};
use bulkhead_sdk::{Error, Redactor, call};

use crate::secrets::{redactor, shortened};

const MARKERS: [&str; 3] = ["[turn ", "  [", "  … still working"];
const MAX_MESSAGE_BYTES: usize = 300;

pub struct Progress {
    redactor: Redactor,
    bytes_read: u64,
    messages: u32,
}

impl Progress {
    pub fn new() -> Self {
        Self { redactor: redactor(), bytes_read: 0, messages: 0 }
    }

    pub fn forward(&mut self, job: &Job) -> Result<(), Error> {
        let fresh = jobs::stderr(&job.id, self.bytes_read)?;
        self.bytes_read += fresh.len() as u64;
        for line in String::from_utf8_lossy(&fresh).lines() {
            if MARKERS.iter().any(|marker| line.starts_with(marker)) {
                self.say(line.trim());
            }
        }
        Ok(())
    }

    pub fn say(&mut self, message: &str) {
        self.messages += 1;
        call::progress(self.messages.into(), None, Some(&shortened(&self.redactor.text(message), MAX_MESSAGE_BYTES)));
    }
}
