//! The host runs each job. Whichever call first finds one ended replaces its raw output with an
//! `Ended` record in the store, with the secrets taken out. So that a job is never missed in between,
//! the host is asked before the store.

use std::cmp::Reverse;
use std::time::Duration;

use bulkhead_sdk::jobs::{self, Job, Step};
use bulkhead_sdk::programs::{Exit, Output};
use bulkhead_sdk::{Error, ErrorKind, store, system};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::commands::SYNC_STAGES;
use super::complaint;
use super::mask::Mask;
use super::package::Release;
use super::revision::{Deployed, Revision};
use super::synced::{Synced, secret_name};
use crate::fault::{Code, Fault, Result};
use crate::model::{ActiveJob, JobKind, JobResult, JobState, JobStatus, Time};

const MAX_RECORDS: usize = 100;
/// Long enough for a person to approve the command.
const TICKET_LIFETIME: SignedDuration = SignedDuration::from_mins(10);

/// The jobs of one release.
pub struct Jobs<'a> {
    release: &'a Release,
    running: Option<Note>,
    /// Newest first.
    pub ended: Vec<Ended>,
}

/// Kept with the host's job.
#[derive(Serialize, Deserialize)]
struct Note {
    id: String,
    kind: JobKind,
    namespace: String,
    release: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ended {
    pub id: String,
    pub kind: JobKind,
    pub started: Timestamp,
    pub finished: Timestamp,
    /// The one that it made, if any.
    pub revision: Option<u32>,
    pub output: Option<String>,
    pub fault: Option<Fault>,
}

/// What a release's next job is called, and what to hide in its errors. It stays the same until a
/// job has used it, so that a command that needs approval is the same when it is tried again.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub id: String,
    pub issued: Timestamp,
    mask: Mask,
}

impl<'a> Jobs<'a> {
    pub fn of(release: &'a Release) -> Result<Self> {
        let own = started()?.filter(|(note, _)| note.namespace == release.namespace && note.release == release.name);
        let mut running = None;
        let mut ended: Vec<Ended> = Vec::new();
        for key in store::keys(&record_key(release, ""))? {
            ended.extend(store::get(&key)?);
        }
        for (note, job) in own {
            if job.is_running() {
                running = Some(note);
            } else if !ended.iter().any(|known| known.id == note.id) {
                ended.push(settle(release, &note, &job)?);
            }
        }
        ended.sort_by_key(|job| Reverse(job.started));
        for old in ended.drain(ended.len().min(MAX_RECORDS)..) {
            store::delete(&record_key(release, &old.id))?;
        }
        Ok(Self { release, running, ended })
    }

    pub fn active(&self) -> Option<ActiveJob> {
        self.running.as_ref().map(|note| ActiveJob { id: note.id.clone(), kind: note.kind, status: JobState::Running })
    }

    pub fn require_idle(&self) -> Result<()> {
        let Some(note) = &self.running else { return Ok(()) };
        let message = format!("{} job {} is still at work on this package. Wait for it.", note.kind.title(), note.id);
        Err(Code::OperationInProgress.because(message).detail("job_id", &*note.id))
    }

    /// Numbers start again after an uninstall, so the time must fit too. Helm reads this machine's clock.
    pub fn maker_of(&self, row: &Revision) -> Option<&Ended> {
        let margin = SignedDuration::from_secs(1);
        let was_running = |job: &Ended| (job.started - margin..=job.finished + margin).contains(&row.updated);
        self.ended.iter().find(|job| job.revision == Some(row.revision) && was_running(job))
    }

    pub fn ticket(&self, mask: Mask) -> Result<Ticket> {
        self.require_idle()?;
        let now = system::now();
        let ticket = store::update::<Ticket, Error>(&self.release.key("ticket"), |last| {
            let unused = last.filter(|last| !self.ended.iter().any(|job| job.id == last.id));
            let unused = unused.filter(|last| now.duration_since(last.issued) < TICKET_LIFETIME);
            let fresh = || Ticket { id: system::random_uuid().to_string(), issued: now, mask: Mask::default() };
            let mut ticket = unused.unwrap_or_else(fresh);
            ticket.mask.extend(mask.clone());
            Ok(Some(ticket))
        })?;
        Ok(ticket.expect("the update always gives a ticket"))
    }
}

impl Ticket {
    /// Returns the job's id.
    pub fn start(self, release: &Release, kind: JobKind, mut steps: Vec<Step>) -> Result<String> {
        let note = Note { id: self.id, kind, namespace: release.namespace.clone(), release: release.name.clone() };
        steps[0].command.exclusive = Some(format!("{}/{}", release.namespace, release.name));
        jobs::start_steps(&steps, &serde_json::json!(note).to_string())?;
        Ok(note.id)
    }
}

pub fn status(id: &str, timeout: Duration) -> Result<Option<JobStatus>> {
    let live = started()?.find(|(note, _)| note.id == id);
    let recorded = store::keys("v1/job/")?.into_iter().find(|key| key.rsplit('/').next() == Some(id));
    if let Some(ended) = recorded.map(|key| store::get::<Ended>(&key)).transpose()?.flatten() {
        return Ok(Some(ended.into()));
    }
    let Some((note, job)) = live else { return Ok(None) };
    if !job.is_running() {
        let release = Release { namespace: note.namespace.clone(), name: note.release.clone(), timeout };
        return Ok(Some(settle(&release, &note, &job)?.into()));
    }
    let stage = match note.kind {
        JobKind::Sync => SYNC_STAGES[job.step as usize],
        JobKind::Install => "Helm is installing the release and waiting for it to be ready",
        JobKind::Upgrade => "Helm is upgrading the release and waiting for it to be ready",
    };
    Ok(Some(JobStatus {
        status: JobState::Running,
        progress: Some(format!("{stage} ({} s so far)", system::now().duration_since(job.started()).as_secs())),
        started_at: Some(Time(job.started())),
        completed_at: None,
        result: None,
    }))
}

impl From<Ended> for JobStatus {
    fn from(job: Ended) -> Self {
        let success = job.fault.is_none();
        Self {
            status: if success { JobState::Completed } else { JobState::Failed },
            progress: None,
            started_at: Some(Time(job.started)),
            completed_at: Some(Time(job.finished)),
            result: Some(JobResult {
                success,
                output: job.output,
                errors: job.fault.iter().map(Fault::to_string).collect(),
            }),
        }
    }
}

/// The host's jobs, newest first.
fn started() -> Result<impl Iterator<Item = (Note, Job)>> {
    Ok(jobs::all()?.into_iter().filter_map(|job| Some((serde_json::from_str(&job.note).ok()?, job))))
}

fn record_key(release: &Release, id: &str) -> String {
    format!("{}/{id}", release.key("job"))
}

fn settle(release: &Release, note: &Note, job: &Job) -> Result<Ended> {
    let key = record_key(release, &note.id);
    let output = match jobs::output(&job.id) {
        Ok(output) => output,
        Err(gone) => match (store::get(&key)?, job.exit.clone()) {
            (Some(ended), _) => return Ok(ended),
            // A call that read it may have failed before it could keep anything.
            (None, Some(exit)) if gone.kind == ErrorKind::NotFound => Output::silent(exit),
            (None, _) => return Err(gone.into()),
        },
    };
    let mask = store::get::<Ticket>(&release.key("ticket"))?.map(|ticket| ticket.mask).unwrap_or_default();
    let mut ended = Ended {
        id: note.id.clone(),
        kind: note.kind,
        started: job.started(),
        finished: job.finished().unwrap_or_else(system::now),
        revision: None,
        output: None,
        fault: None,
    };
    match note.kind {
        JobKind::Sync => ended.describe_sync(release, &job.slot, &output, &mask)?,
        JobKind::Install | JobKind::Upgrade => ended.describe_install(release, &output, &mask)?,
    }
    // A call that was overtaken may have read the next job's mask, so the first record stands.
    let first = store::update::<_, Error>(&key, |first| Ok(first.or(Some(ended.clone()))))?;
    // Another call may have removed it already.
    _ = jobs::remove(&job.id);
    Ok(first.unwrap_or(ended))
}

impl Ended {
    fn describe_sync(&mut self, release: &Release, program: &str, output: &Output, mask: &Mask) -> Result<()> {
        let is_lost = matches!(output.exit, Exit::Lost);
        if output.is_success() || (is_lost && Synced::read(release)?.is_some_and(|synced| synced.job == self.id)) {
            self.output = Some(format!(
                "The parts config passed its dry runs and is in the Secret {}. No workload changes until install_package.",
                secret_name(release)
            ));
        } else {
            let fault = complaint::of(program, output, |text| mask.hide(release, text));
            self.fault = Some(match fault.code {
                Code::OperationInProgress => {
                    fault.advice("get_package_status says which revision blocks the release, and what to do.")
                }
                _ => fault,
            });
        }
        Ok(())
    }

    fn describe_install(&mut self, release: &Release, output: &Output, mask: &Mask) -> Result<()> {
        let is_lost = matches!(output.exit, Exit::Lost);
        let look_up = || release.revision_of(&self.id)?.map(|revision| release.deployed(revision)).transpose();
        let made: Option<Deployed> = match serde_json::from_slice(&output.stdout) {
            Ok(printed) => Some(printed),
            // Only the cluster knows how a lost job ended, so without it there is no answer yet.
            Err(_) if is_lost => look_up()?,
            Err(_) => look_up().unwrap_or_default(),
        };
        let hide = |text: &str| match &made {
            Some(made) => made.hide(release, text),
            None => mask.hide(release, text),
        };
        self.revision = made.as_ref().map(|made| made.revision);
        self.output = made.as_ref().map(|made| made.output(release));
        self.fault = match &made {
            _ if output.is_success() => None,
            Some(made) if made.is_pending() => {
                Some(complaint::of("helm", output, hide).advice(&release.repair(made.revision)))
            }
            Some(made) if is_lost => made.failure(release),
            _ => Some(complaint::of("helm", output, hide)),
        };
        Ok(())
    }
}
