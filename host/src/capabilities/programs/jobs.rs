//! Runs that outlive their call and the server.

use std::time::{Duration, Instant};

use super::record::{Record, Records};
use super::{PROGRESS_INTERVAL, admit, launch, plan, relay, unreadable};
use crate::capabilities::wit::jobs::{Host, Job, Step};
use crate::capabilities::wit::programs::Output;
use crate::capabilities::{Error, ErrorKind};
use crate::runtime::{Call, State};
use crate::text::shortened;

const MAX_RUNNING: usize = 32;

impl Host for State {
    async fn start(&mut self, steps: Vec<Step>, note: String) -> wasmtime::Result<Result<Job, Error>> {
        let call = self.call();
        let outcome = match admit::plan(call, steps, Some(note))? {
            Ok(plan) => start(Records::of(&call.plugin), plan).await,
            Err(error) => Err(error),
        };
        Ok(call.audited("jobs", outcome))
    }

    async fn poll(&mut self, id: String, wait_milliseconds: u64, progress: bool) -> Result<Job, Error> {
        let (call, start) = (self.call(), Instant::now());
        loop {
            let record = find(call, &id)?;
            let job = record.job().map_err(unreadable)?;
            if progress {
                relay(call, &record);
            }
            let left = Duration::from_millis(wait_milliseconds).saturating_sub(start.elapsed());
            if job.exit.is_some() || left.is_zero() {
                return Ok(job);
            }
            tokio::time::sleep(left.min(PROGRESS_INTERVAL)).await;
        }
    }

    fn all(&mut self) -> Result<Vec<Job>, Error> {
        Ok(Records::of(self.call().granted()?).jobs().iter().filter_map(|record| record.job().ok()).collect())
    }

    fn read_output(&mut self, id: String) -> Result<Output, Error> {
        find_ended(self.call(), &id)?.output().map_err(unreadable)
    }

    fn read_stderr(&mut self, id: String, offset: u64) -> Result<Vec<u8>, Error> {
        find(self.call(), &id)?.stderr(offset).map_err(unreadable)
    }

    fn stop(&mut self, id: String) -> Result<(), Error> {
        let call = self.call();
        let outcome = call.may_write().and_then(|()| find(call, &id)?.ask_to_stop().map_err(unreadable));
        call.audited("jobs", outcome)
    }

    fn remove(&mut self, id: String) -> Result<(), Error> {
        let call = self.call();
        let outcome = call.may_write().and_then(|()| find_ended(call, &id)?.remove().map_err(unreadable));
        call.audited("jobs", outcome)
    }
}

async fn start(records: Records, plan: plan::Plan) -> Result<Job, Error> {
    records.sweep_jobs();
    if records.jobs().iter().filter(|record| record.is_running()).count() >= MAX_RUNNING {
        let message = format!("a plugin can have {MAX_RUNNING} jobs running; try again when some have ended");
        return Err(Error::new(ErrorKind::LimitExceeded, message));
    }
    let record = plan.record.clone();
    launch::start(plan).await?;
    record.job().map_err(unreadable)
}

fn find(call: &Call, id: &str) -> Result<Record, Error> {
    Records::of(call.granted()?).job(id).ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("there is no job {:?}, or it is no longer kept", shortened(id, 100)))
    })
}

fn find_ended(call: &Call, id: &str) -> Result<Record, Error> {
    match find(call, id)? {
        record if record.is_running() => Err(Error::new(ErrorKind::Conflict, format!("{id} is still running"))),
        record => Ok(record),
    }
}
