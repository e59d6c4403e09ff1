use std::time::{Duration, Instant};

use bulkhead_manifest::Limits;
use bulkhead_sys::process::thread_time;

/// The time that a call has left. It must be read on the thread that started it.
#[derive(Clone, Copy)]
pub struct Budget {
    deadline: Instant,
    processor_deadline: Duration,
}

impl Budget {
    pub fn start(limits: &Limits) -> Self {
        Self {
            deadline: Instant::now() + Duration::from_secs(limits.wall_seconds()),
            processor_deadline: thread_time() + Duration::from_secs(limits.cpu_seconds()),
        }
    }

    pub fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub fn is_out_of_processor_time(&self) -> bool {
        thread_time() > self.processor_deadline
    }
}
