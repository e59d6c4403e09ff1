//! How a run's end goes into the audit log.

use bulkhead_confine::record::{End, Record, Status};
use jiff::Timestamp;

use super::records;
use crate::audit::{Ending, Entry, Event, Target, Touch};
use crate::registry::Registry;

/// What a program had done when it was cut off, nobody knows.
pub fn ending(end: Option<&End>) -> Ending {
    end.and_then(End::code).map_or(Ending::Unknown, |code| Ending::Done(Some(code)))
}

/// When a run started, and when it finished.
pub fn times(status: &Status) -> [Option<Timestamp>; 2] {
    [Some(status.started_milliseconds), status.finished_milliseconds]
        .map(|milliseconds| Timestamp::from_millisecond(milliseconds? as i64).ok())
}

pub fn outcome(end: &End) -> &'static str {
    match end {
        End::Code(0) => "ok",
        End::Code(_) => "error",
        End::Signal(_) => "killed",
        End::TimedOut => "timeout",
        End::Stopped => "stopped",
        End::LimitExceeded(_) => "limit_exceeded",
        End::Lost => "lost",
    }
}

/// For the jobs whose supervisor died, and so could not record their end.
pub fn record_lost_jobs(registry: &Registry, plugin: &str) {
    for record in records(&registry.home, plugin).jobs() {
        _ = status(registry, plugin, &record);
    }
}

pub fn status(registry: &Registry, plugin: &str, job: &Record) -> std::io::Result<Status> {
    let status = job.status()?;
    if status.end == Some(End::Lost) && job.is_first_to_report() {
        let touch = Touch::new(Target::program(&status.slot, &status.shape, Some(job.id())), true);
        let targets = vec![touch.ended(Ending::Unknown)];
        registry.audit(Entry { targets, ..Entry::new(Event::Job, outcome(&End::Lost)).of_plugin(plugin) });
    }
    Ok(status)
}
