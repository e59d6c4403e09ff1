//! Runs of copperhead's agent loop.
//!
//! A run can take an hour. So it is a job, which goes on when its call or its server ends, and a later call with the
//! same arguments joins it. The host makes its private copy, and brings its commit back.

mod ending;
mod kept;
mod progress;
mod steps;
mod transcript;

use std::time::Duration;

use bulkhead_sdk::copies::{self, Destination};
use bulkhead_sdk::jobs::{self, Job};
use bulkhead_sdk::{Error, ErrorKind, call, store, system};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::ending::Pictures;
use self::progress::Progress;
pub use self::steps::HOW_TO_MEND;
use crate::design::Design;
use crate::envelope::{Envelope, View};
use crate::fault::{Fault, Kind};
use crate::git::{self, Head};
use crate::inconsistencies::require_fitting_openspec;
use crate::model::Model;
use crate::pictures;
use crate::repo::{self, REPO};
use crate::secrets::shortened;
use crate::settings::Settings;

/// Lets a call that has just answered finish letting go.
const LOCK_WAIT: Duration = Duration::from_millis(500);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
/// Kept back from the call's time, to answer in.
const TIME_TO_ANSWER: Duration = Duration::from_secs(10);
const TIME_FOR_PICTURES: Duration = Duration::from_secs(15);

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(tag = "tool")]
pub enum Work {
    #[serde(rename = "copperhead_do")]
    Change { request: String, dry_run: bool, fix_existing: bool },
    #[serde(rename = "copperhead_sync")]
    Resolve,
}

/// Kept with the job, for whichever call comes to read its result.
#[derive(Serialize, Deserialize)]
struct Note {
    format: u32,
    work: Work,
    head: Head,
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

pub fn claim(work: Work) -> Result<Claim, Fault> {
    let locked = lock();
    match Run::latest()? {
        Some(run) if run.note.work == work && (run.job.is_running() || !run.is_told()?) => {
            Ok(Claim::Joined(Box::new(run)))
        }
        previous => Ok(Claim::Free(Turn { work, news: take_over(previous, locked)? })),
    }
}

/// Keeps every other mutation out until this call ends, and returns any news of the previous run.
pub fn exclude_others() -> Result<Option<String>, Fault> {
    let locked = lock();
    take_over(Run::latest()?, locked)
}

/// What a reader should know: that a run is under way, or that one has ended unseen.
pub fn news() -> Option<String> {
    let run = Run::latest().ok()??;
    if run.job.is_running() {
        return Some(format!("{} is still running, in a private copy that this does not show.", run.title()));
    }
    run.news().unwrap_or_else(|fault| Some(fault.message))
}

pub fn last() -> Option<LastRun> {
    let run = Run::latest().ok()??;
    let result = match run.job.is_running() {
        true => run.still_running(),
        false => ending::of(&run, Pictures::Without),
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
    let (design, head) = (Design::read()?, git::clean_head(git::repository()?)?);
    if let Some(cause) = design.project.missing_schematic() {
        return Err(Kind::Unavailable.because(format!("No run can be verified, because {cause}.")));
    }
    require_fitting_openspec(&design)?;
    let destination = match work {
        Work::Change { dry_run: true, .. } => Destination::Nowhere,
        _ => Destination::Branch(head.branch.clone()),
    };
    let (commands, source) = (steps::of(&work, &design.project, model)?, design.for_a_run(&head.commit));
    let note = Note { format: Note::FORMAT, work, head };
    let job = copies::start(&commands, &json!(note).to_string(), &source, &destination)?;
    Ok(Run { job, note })
}

impl Note {
    const FORMAT: u32 = 2;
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
        let has_waited = self.job.is_running();
        while self.job.is_running() {
            let left = deadline.saturating_sub(system::monotonic());
            if left.is_zero() {
                return Ok(self.still_running());
            }
            self.job = jobs::wait(&self.job.id, left.min(PROGRESS_INTERVAL))?;
            progress.forward(&self.job)?;
        }
        // A client that gave up during the drawing would lose a result that counts as told.
        let is_late = has_waited && deadline.saturating_sub(system::monotonic()) < TIME_FOR_PICTURES.min(patience / 3);
        if is_late && copies::outcome(&self.job.id).is_ok_and(|outcome| pictures::are_due(&outcome.files)) {
            return Ok(self.still_running());
        }
        let result = ending::of(&self, Pictures::With);
        progress.say(result.summary.lines().next().unwrap_or_default());
        self.set_told()?;
        Ok(result)
    }

    /// For a run that has ended.
    fn news(&self) -> Result<Option<String>, Fault> {
        let news =
            || format!("Earlier, {} ended like this: {}", self.title(), ending::of(self, Pictures::Without).summary);
        Ok((!self.is_told()?).then(news))
    }

    fn still_running(&self) -> Envelope {
        let summary = format!(
            "running: {} has no result yet. Call it again with the same arguments to wait for its result; that starts \
             no second run. It works in a private copy, so the user can go on meanwhile.",
            self.title()
        );
        Envelope::new(View::Mutation, true, summary, json!({"status": "running", "started": self.started()}))
    }

    fn title(&self) -> String {
        let work = match &self.note.work {
            Work::Change { request, dry_run, .. } => {
                format!("copperhead_do {:?}{}", shortened(request, 200), if *dry_run { " as a dry run" } else { "" })
            }
            Work::Resolve => "copperhead_sync with `resolve`".into(),
        };
        format!("{work} (started {})", self.started())
    }

    fn started(&self) -> String {
        format!("{:.0}", self.job.started())
    }

    /// Whether a caller has had its result.
    fn is_told(&self) -> Result<bool, Fault> {
        Ok(store::get::<String>(&told_key()?)?.is_some_and(|job| job == self.job.id))
    }

    /// A slow caller of an older run must not overwrite what is known of a newer one.
    fn set_told(&self) -> Result<(), Fault> {
        if Self::latest()?.is_some_and(|latest| latest.job.id == self.job.id) {
            store::set(&told_key()?, &self.job.id)?;
        }
        Ok(())
    }
}

fn told_key() -> Result<String, Fault> {
    Ok(format!("v2/told{}", repo::root()?))
}
