//! Runs that outlive their call and the server.

use std::time::{Duration, Instant};

use bulkhead_confine::launch::Supervisor;
use bulkhead_confine::record::{Record, Status};
use bulkhead_policy::text::shortened;

use super::admit::{Admitted, Extras, admit};
use super::{PROGRESS_INTERVAL, Programs, ends, launch, unreadable};
use crate::audit::{Action, Ending, Target, Touch};
use crate::wit::jobs::{Host, Job, Report, Step};
use crate::wit::programs::Output;
use crate::wit::{Error, ErrorKind};

const MAX_RUNNING: usize = 32;

impl Host for Programs<'_> {
    async fn start(&mut self, steps: Vec<Step>, note: String) -> wasmtime::Result<Result<Job, Error>> {
        self.admit_and_start(steps, Extras { note: Some(note), ..Extras::default() }).await
    }

    async fn start_with_report(
        &mut self,
        steps: Vec<Step>,
        note: String,
        report: Report,
    ) -> wasmtime::Result<Result<Job, Error>> {
        self.admit_and_start(steps, Extras { note: Some(note), report: Some(report), copy: None }).await
    }

    async fn poll(&mut self, id: String, wait_milliseconds: u64, progress: bool) -> Result<Job, Error> {
        let start = Instant::now();
        loop {
            let record = self.find(&id)?;
            let job = self.job(&record)?;
            if progress {
                self.relay(&record);
            }
            let left = Duration::from_millis(wait_milliseconds).saturating_sub(start.elapsed());
            if job.exit.is_some() || left.is_zero() {
                return Ok(job);
            }
            tokio::time::sleep(left.min(PROGRESS_INTERVAL)).await;
        }
    }

    fn all(&mut self) -> Result<Vec<Job>, Error> {
        self.call.granted()?;
        Ok(self.records().jobs().iter().flat_map(|record| self.job(record)).collect())
    }

    fn read_output(&mut self, id: String) -> Result<Output, Error> {
        let record = self.find_ended(&id)?;
        // Another call may erase it during the reading.
        let output = self.output(&record)?;
        if record.is_collected() {
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("an earlier call has read the output of {id}, so it is erased"),
            ));
        }
        self.call.collected.push(record);
        Ok(output)
    }

    fn read_stderr(&mut self, id: String, offset: u64) -> Result<Vec<u8>, Error> {
        self.find(&id)?.stderr(offset).map_err(unreadable)
    }

    fn stop(&mut self, id: String) -> Result<(), Error> {
        let record = self.call.may_write().and_then(|()| self.find(&id)).and_then(|record| {
            match self.call.request.person.as_ref().is_none_or(|person| record.was_started_by(&person.id)) {
                true => Ok(record),
                false => {
                    Err(Error::forbidden(format!("someone else started {id}, so only they or the admin can stop it")))
                }
            }
        });
        self.change(Target::job(&id, Action::Stopped), record, |record| record.ask_to_stop(""))
    }

    fn remove(&mut self, id: String) -> Result<(), Error> {
        let is_read = |record: &Record| record.is_collected() || self.call.collected.iter().any(|read| read.id() == id);
        match (self.call.may_write(), self.find_ended(&id)) {
            // Nothing of the user's is left in it.
            (Err(_), Ok(record)) if is_read(&record) && !record.has_set_aside() => record.remove().map_err(unreadable),
            (allowed, record) => self.change(Target::job(&id, Action::Removed), allowed.and(record), Record::remove),
        }
    }
}

impl Programs<'_> {
    pub(super) async fn admit_and_start(
        &mut self,
        steps: Vec<Step>,
        extras: Extras,
    ) -> wasmtime::Result<Result<Job, Error>> {
        let record = self.records().new_job();
        Ok(match admit(self.call, steps, record, extras).await? {
            Ok(admitted) => self.start_job(admitted).await,
            Err(error) => Err(error),
        })
    }

    async fn start_job(&self, admitted: Admitted) -> Result<Job, Error> {
        let records = self.records();
        records.sweep_jobs();
        if records.jobs().iter().filter(|record| record.is_running()).count() >= MAX_RUNNING {
            let message = format!("a plugin can have {MAX_RUNNING} jobs running; try again when some have ended");
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        let record = admitted.plan.record.clone();
        let (_, deed) = launch(self.call, Supervisor::get(), admitted).await?;
        self.call.witness().end(deed, Ending::Done(None));
        self.call.request.person.iter().try_for_each(|person| record.note_starter(&person.id)).map_err(unreadable)?;
        self.job(&record)
    }

    fn change(
        &self,
        target: Target,
        record: Result<Record, Error>,
        change: impl FnOnce(&Record) -> std::io::Result<()>,
    ) -> Result<(), Error> {
        let witness = self.call.witness();
        let record = record.inspect_err(|error| witness.refusal("jobs", error, || vec![target.clone()]))?;
        let deed = witness.begin(vec![Touch::new(target, true)])?;
        let outcome = change(&record);
        witness.end(deed, if outcome.is_ok() { Ending::Done(None) } else { Ending::Failed });
        outcome.map_err(unreadable)
    }

    fn find(&self, id: &str) -> Result<Record, Error> {
        self.call.granted()?;
        self.records().job(id).ok_or_else(|| {
            Error::new(
                ErrorKind::NotFound,
                format!("there is no job {:?}, or it is no longer kept", shortened(id, 100)),
            )
        })
    }

    pub(super) fn find_ended(&self, id: &str) -> Result<Record, Error> {
        match self.find(id)? {
            record if record.is_running() => Err(Error::new(ErrorKind::Conflict, format!("{id} is still running"))),
            record => Ok(record),
        }
    }

    fn job(&self, record: &Record) -> Result<Job, Error> {
        let Status { slot, shape, step, exclusive, note, started_milliseconds, finished_milliseconds, end, .. } =
            ends::status(&self.call.registry, self.call.plugin.name(), record).map_err(unreadable)?;
        let (id, note, exit) = (record.id(), note.unwrap_or_default(), end.map(Into::into));
        Ok(Job { id, slot, shape, step, exclusive, note, started_milliseconds, finished_milliseconds, exit })
    }
}
