//! The host runs each job. Whichever call first finds one ended replaces its raw output with an
//! `Ended` record in the store, with the secrets taken out. So that a job is never missed in between,
//! the host is asked before the store.

mod record;
mod settle;
mod webhook;

use std::cmp::Reverse;

use bulkhead_sdk::jobs::{self, Job, Step};
use bulkhead_sdk::{Error, store, system};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::package::Package;
use super::release::Release;
use super::revision::Revision;
use crate::fault::{Code, Fault, Result};
use crate::model::{ActiveJob, JobKind, JobState, JobStatus, Started, Time};
pub use record::{Ended, Note};
pub use webhook::is_granted as has_webhook;

const MAX_RECORDS: usize = 100;
/// Long enough for a person to approve the command.
const TICKET_LIFETIME: SignedDuration = SignedDuration::from_mins(10);

/// The jobs of one release.
pub struct Jobs {
    running: Option<Note>,
    /// Newest first.
    pub ended: Vec<Ended>,
}

/// What a release's next job is called. It stays the same until a job has used it, so that a command that needs
/// approval is the same when it is tried again.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub id: String,
    pub issued: Timestamp,
}

impl Jobs {
    pub fn of(release: &Release) -> Result<Self> {
        let namespace = &release.place.namespace;
        let own = started()?.filter(|(note, _)| note.namespace == *namespace && note.release == release.name);
        let mut running = None;
        let mut ended: Vec<Ended> = Vec::new();
        for key in store::keys(&record::key(release, ""))? {
            ended.extend(store::get(&key)?);
        }
        for (note, job) in own {
            if job.is_running() {
                running = Some(note);
            } else if !ended.iter().any(|known| known.id == note.id) {
                ended.push(settle::settle(&note, &job)?);
            }
        }
        ended.sort_by_key(|job| Reverse(job.started));
        for old in ended.drain(ended.len().min(MAX_RECORDS)..) {
            store::delete(&record::key(release, &old.id))?;
        }
        Ok(Self { running, ended })
    }

    pub fn active(&self) -> Option<ActiveJob> {
        let active =
            |note: &Note| ActiveJob { id: note.id.clone(), kind: note.kind.specified(), status: JobState::Running };
        self.running.as_ref().map(active)
    }

    pub fn running(&self) -> Option<&Note> {
        self.running.as_ref()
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

    pub fn is_installing(&self, draft: &str) -> bool {
        self.running.as_ref().is_some_and(|note| note.kind != JobKind::Sync && note.errand.draft == draft)
    }
}

impl Ticket {
    /// Looks at the jobs anew, since another call may have used the ticket while this one was checking.
    pub fn of(release: &Release) -> Result<Self> {
        let jobs = Jobs::of(release)?;
        jobs.require_idle()?;
        let now = system::now();
        let ticket = store::update::<Self, Error>(&release.key("next"), |last| {
            let unused = last.filter(|last| !jobs.ended.iter().any(|job| job.id == last.id));
            let unused = unused.filter(|last| now.duration_since(last.issued) < TICKET_LIFETIME);
            Ok(unused.or_else(|| Some(Self { id: system::random_uuid().to_string(), issued: now })))
        })?;
        Ok(ticket.expect("the update always gives a ticket"))
    }
}

pub fn start(package: &Package, note: &Note, mut steps: Vec<Step>) -> Result<Started> {
    steps[0].command.exclusive = Some(format!("{}/{}", note.namespace, note.release));
    let text = serde_json::json!(note).to_string();
    match webhook::report(package, note.kind, &note.id) {
        Some(report) => jobs::start_with_report(&steps, &text, &report)?,
        None => jobs::start_steps(&steps, &text)?,
    };
    Ok(Started::new(note.kind, package, note.id.clone()))
}

/// Records a sync that has failed before there was anything for the host to run.
pub fn failed_sync(package: &Package, started: Timestamp, fault: Fault) -> Result<Started> {
    let note = Note::new(&package.release, system::random_uuid().to_string(), JobKind::Sync);
    let ended = Ended { fault: Some(fault), ..Ended::of(&note, started, system::now()) };
    store::set(&record::key(&package.release, &note.id), &ended)?;
    webhook::post_failure(package, &ended);
    Ok(Started::new(note.kind, package, note.id))
}

pub fn status(id: &str) -> Result<Option<JobStatus>> {
    let live = started()?.find(|(note, _)| note.id == id);
    let recorded = store::keys("v1/job/")?.into_iter().find(|key| key.rsplit('/').next() == Some(id));
    if let Some(ended) = recorded.map(|key| store::get::<Ended>(&key)).transpose()?.flatten() {
        return Ok(Some(ended.into()));
    }
    let Some((note, job)) = live else { return Ok(None) };
    if !job.is_running() {
        return Ok(Some(settle::settle(&note, &job)?.into()));
    }
    let stage = match note.kind {
        JobKind::Sync if job.shape == "save_parts" => "Saving the checked config",
        JobKind::Sync => "The API server is checking the rendered objects",
        JobKind::Install => "Helm is installing the release and waiting for it to be ready",
        JobKind::Upgrade => "Helm is upgrading the release and waiting for it to be ready",
        JobKind::Rollback => "Helm is rolling the release back and waiting for it to be ready",
        JobKind::Deletion => "Helm is deleting the release",
    };
    let seconds = system::now().duration_since(job.started()).as_secs();
    Ok(Some(JobStatus {
        status: JobState::Running,
        progress: Some(format!("{stage}{} ({seconds} s so far)", note.errand.on_cluster())),
        started_at: Some(Time(job.started())),
        completed_at: None,
        result: None,
    }))
}

/// Bulkhead 0.1 kept the admin's passwords: among the texts to hide, and in the output of settled jobs.
pub fn erase_old_secrets() -> Result<()> {
    let masks = store::keys("v1/ticket/")?;
    if masks.is_empty() {
        return Ok(());
    }
    let records = store::keys("v1/job/")?;
    for (_, job) in started()?.filter(|(note, _)| records.iter().any(|key| key.ends_with(&note.id))) {
        // The host erases what has been read.
        _ = jobs::output(&job.id);
        _ = jobs::remove(&job.id);
    }
    Ok(masks.iter().try_for_each(|key| store::delete(key))?)
}

/// The host's jobs, newest first.
fn started() -> Result<impl Iterator<Item = (Note, Job)>> {
    Ok(jobs::all()?.into_iter().filter_map(|job| Some((serde_json::from_str(&job.note).ok()?, job))))
}
