//! Runs of copperhead's agent loop.
//!
//! Killed, copperhead does not roll back. So a run is a job, which goes on when its call or its server
//! ends, and a later call with the same arguments joins it.

mod ending;
mod kept;
mod progress;
mod transcript;

use std::time::Duration;

use bulkhead_sdk::jobs::{self, Job};
use bulkhead_sdk::{Error, ErrorKind, call, store, system};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::ending::Ending;
use self::progress::Progress;
use crate::dotenv::Dotenv;
use crate::envelope::{Envelope, View};
use crate::fault::{Fault, Kind};
use crate::model::Model;
use crate::repo::{self, Project, REPO};
use crate::secrets::shortened;
use crate::settings::Settings;
use crate::{cli, git};

/// Lets a call that has just answered finish letting go.
const LOCK_WAIT: Duration = Duration::from_millis(500);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
/// Kept back from the call's time, to answer in.
const TIME_TO_ANSWER: Duration = Duration::from_secs(10);

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(tag = "tool")]
pub enum Work {
    #[serde(rename = "copperhead_do")]
    Change { request: String, dry_run: bool },
    #[serde(rename = "copperhead_sync")]
    Resolve,
}

/// Kept with the job, for whichever call comes to read its result.
#[derive(Serialize, Deserialize)]
struct Note {
    format: u32,
    work: Work,
    head: String,
    /// The newest transcript before this run's own.
    earlier_transcript: Option<String>,
}

pub struct Run {
    job: Job,
    note: Note,
}

pub enum Claim {
    /// The same work is under way, or nobody has had its result yet.
    Joined(Box<Run>),
    Free(Turn),
}

/// The right to change the repository, until this call ends.
pub struct Turn {
    work: Work,
    /// What the caller has not yet been told about the previous run.
    pub news: Option<String>,
}

#[derive(Serialize)]
pub struct LastRun {
    #[serde(flatten)]
    work: Work,
    started: String,
    result: Envelope,
}

/// How much callers know of a run that has ended.
#[derive(PartialEq, Serialize, Deserialize)]
enum Told {
    Nothing,
    /// It was killed, and what it left is still there.
    Leftovers,
    Everything,
}

pub fn claim(work: Work) -> Result<Claim, Fault> {
    let locked = lock();
    match Run::latest()? {
        Some(run) if run.note.work == work && run.awaits_caller()? => Ok(Claim::Joined(Box::new(run))),
        previous => Ok(Claim::Free(Turn { work, news: take_over(previous, locked)? })),
    }
}

/// Keeps every other mutation out until this call ends, and returns any news of the previous run.
pub fn exclude_others() -> Result<Option<String>, Fault> {
    let locked = lock();
    take_over(Run::latest()?, locked)
}

/// What a reader should know: that a run is under way, that one has ended unseen, or what one left.
pub fn news() -> Option<String> {
    let run = Run::latest().ok()??;
    if run.job.is_running() {
        return Some(format!("{} is still running, so this may show half-made edits.", run.title()));
    }
    run.news().unwrap_or_else(|fault| Some(fault.message))
}

pub fn last() -> Option<LastRun> {
    let run = Run::latest().ok()??;
    let result = match run.job.is_running() {
        true => run.still_running(),
        false => Ending::of(&run).map_or_else(Envelope::from, |ending| ending.envelope),
    };
    Some(LastRun { started: run.started(), work: run.note.work, result })
}

/// The job's key covers the run. This covers the checks before it, and servers that have another home.
fn lock() -> Result<(), Error> {
    REPO.lock(".", LOCK_WAIT)
}

fn take_over(previous: Option<Run>, locked: Result<(), Error>) -> Result<Option<String>, Fault> {
    let busy = |who: String| {
        Kind::Unavailable.because(format!(
            "{who} is changing this repository, and only one mutation runs at a time. Try again when it has ended; \
             copperhead_doctor shows its state."
        ))
    };
    match (previous, locked) {
        (Some(run), _) if run.job.is_running() => Err(busy(run.title())),
        (_, Err(error)) if error.kind == ErrorKind::Conflict => Err(busy("Another call".into())),
        (_, Err(error)) => Err(error.into()),
        (previous, Ok(())) => previous.map_or(Ok(None), |run| run.news()),
    }
}

impl Turn {
    pub fn run(self) -> Result<Envelope, Fault> {
        let envelope = start(self.work).and_then(Run::follow).unwrap_or_else(Envelope::from);
        Ok(envelope.noting(self.news))
    }
}

fn start(work: Work) -> Result<Run, Fault> {
    let model = Model::choose()?;
    git::require_top_level()?;
    Project::read()?;
    Dotenv::read().require_no_git_variable()?;
    let head = git::head()?;
    git::ignore_transcripts()?;
    if let Some(changes) = git::changes()? {
        return Err(Kind::Refusal.because(format!("{}\n{changes}", cli::DIRTY_TREE)));
    }
    let command = match &work {
        Work::Change { request, dry_run: false } => cli::command("do").args(["--json", "do", "--", request]),
        Work::Change { request, dry_run: true } => {
            cli::command("do").args(["--json", "do", "--dry-run", "--", request])
        }
        Work::Resolve => cli::command("resolve").args(["--json", "sync"]),
    };
    let (name, email) = git::identity()?;
    let command = command
        .variable("COPPERHEAD_MODEL", model.name)
        .variable("GIT_AUTHOR_NAME", &name)
        .variable("GIT_AUTHOR_EMAIL", &email)
        .variable("GIT_COMMITTER_NAME", name)
        .variable("GIT_COMMITTER_EMAIL", email)
        .timeout(Duration::from_secs(call::settings::<Settings>()?.run_seconds.into()))
        .exclusive(repo::root()?);
    let note = Note { format: Note::FORMAT, work, head, earlier_transcript: transcript::names().pop() };
    let job = command.start(&json!(note).to_string())?;
    Ok(Run { job, note })
}

impl Note {
    const FORMAT: u32 = 1;
}

impl Run {
    fn latest() -> Result<Option<Self>, Fault> {
        let root = repo::root()?;
        let job = jobs::all()?.into_iter().find(|job| job.exclusive.as_ref() == Some(&root));
        Ok(job.and_then(|job| {
            let note = serde_json::from_str::<Note>(&job.note).ok().filter(|note| note.format == Note::FORMAT)?;
            Some(Self { job, note })
        }))
    }

    pub fn join(self) -> Result<Envelope, Fault> {
        let note = format!("This is the result of the run that started at {}. No new run was started.", self.started());
        let note = (!self.job.is_running()).then_some(note);
        Ok(self.follow()?.noting(note))
    }

    /// Waits for the result, for as long as a client can be expected to.
    fn follow(mut self) -> Result<Envelope, Fault> {
        let patience = Duration::from_secs(call::settings::<Settings>()?.wait_seconds.into());
        let deadline = system::monotonic() + patience.min(call::remaining().saturating_sub(TIME_TO_ANSWER));
        let mut progress = Progress::new();
        while self.job.is_running() {
            let left = deadline.saturating_sub(system::monotonic());
            if left.is_zero() {
                return Ok(self.still_running());
            }
            self.job = jobs::wait(&self.job.id, left.min(PROGRESS_INTERVAL))?;
            progress.forward(&self.job)?;
        }
        let ending = Ending::of(&self)?;
        progress.say(ending.envelope.summary.lines().next().unwrap_or_default());
        self.set_told(if ending.left_changes { Told::Leftovers } else { Told::Everything })?;
        Ok(ending.envelope)
    }

    fn awaits_caller(&self) -> Result<bool, Fault> {
        Ok(self.job.is_running() || (self.told()? == Told::Nothing && !Ending::of(self)?.came_to_nothing))
    }

    /// For a run that has ended.
    fn news(&self) -> Result<Option<String>, Fault> {
        let told = self.told()?;
        if told == Told::Everything {
            return Ok(None);
        }
        let ending = Ending::of(self)?;
        if told == Told::Leftovers && !ending.left_changes {
            self.set_told(Told::Everything)?;
            return Ok(None);
        }
        Ok(Some(format!("Earlier, {} ended like this: {}", self.title(), ending.envelope.summary)))
    }

    fn still_running(&self) -> Envelope {
        let summary = format!(
            "running: {} has not ended yet. Call it again with the same arguments to wait for its result; that starts \
             no second run. Meanwhile leave the repository alone, because a rollback deletes uncommitted work.",
            self.title()
        );
        Envelope::new(View::Mutation, true, summary, json!({"status": "running", "started": self.started()}))
    }

    fn title(&self) -> String {
        let work = match &self.note.work {
            Work::Change { request, dry_run } => {
                format!("copperhead_do {:?}{}", shortened(request, 200), if *dry_run { " as a dry run" } else { "" })
            }
            Work::Resolve => "copperhead_sync with `resolve`".into(),
        };
        format!("{work} (started {})", self.started())
    }

    fn started(&self) -> String {
        format!("{:.0}", self.job.started())
    }

    fn told(&self) -> Result<Told, Fault> {
        let stored: Option<(String, Told)> = store::get(&told_key()?)?;
        Ok(stored.filter(|(job, _)| *job == self.job.id).map_or(Told::Nothing, |(_, told)| told))
    }

    /// A slow caller of an older run must not overwrite what is known of a newer one.
    fn set_told(&self, told: Told) -> Result<(), Fault> {
        if Self::latest()?.is_some_and(|latest| latest.job.id == self.job.id) {
            store::set(&told_key()?, &(&self.job.id, told))?;
        }
        Ok(())
    }
}

fn told_key() -> Result<String, Fault> {
    Ok(format!("v1/told{}", repo::root()?))
}
