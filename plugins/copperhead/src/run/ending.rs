//! What became of a run. The host says what came back from its copy, and copperhead why.

use bulkhead_sdk::copies::{self, Outcome};
use bulkhead_sdk::text::listed;
use serde::Serialize;
use serde_json::Value;

use super::transcript::{self, RunResult, Verdict};
use super::{Run, Work, kept, steps};
use crate::cli::Finished;
use crate::design::plain;
use crate::envelope::{Envelope, View};
use crate::fault::{Fault, Kind};
use crate::inconsistencies::Inconsistencies;
use crate::pictures::{self, Picture};
use crate::repo::{self, folder_of};
use crate::secrets::shortened;

const MAX_DIFF_BYTES: usize = 64 << 10;
const MAX_SUMMARY_BYTES: usize = 4 << 10;
const MAX_NAMED: usize = 20;

/// Only the call that gets the result itself draws them.
#[derive(PartialEq)]
pub enum Pictures {
    With,
    Without,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Committed,
    Waiting,
    DryRun,
    Refused,
    RolledBack,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    resolved: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    report: Option<Value>,
    commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    branch: Option<String>,
    files_touched: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    left_out: Vec<String>,
    verification: Verification,
    transcript_dir: Option<String>,
    exit_path: String,
    stats: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    stash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pictures: Vec<Picture>,
}

/// The last state of each check in the run: `clean`, `failing`, `not run` or `unknown`.
#[derive(Serialize)]
struct Verification {
    erc: &'static str,
    drc: &'static str,
}

struct Ended<'a> {
    run: &'a Run,
    finished: Finished,
    outcome: Outcome,
    transcript: Option<String>,
}

pub fn of(run: &Run, pictures: Pictures) -> Envelope {
    explained(run, pictures).unwrap_or_else(Envelope::from)
}

fn explained(run: &Run, pictures: Pictures) -> Result<Envelope, Fault> {
    let finished = Finished(kept::output(&run.job)?);
    if let Some(fault) = steps::early_end(&run.job, &finished) {
        return Err(fault);
    }
    let outcome = copies::outcome(&run.job.id)
        .map_err(|error| Kind::Exception.because(format!("copperhead {}, and {}.", finished.0.exit, error.message)))?;
    let ended = Ended { run, finished, transcript: transcript::folder(&outcome.kept), outcome };
    let printed = ended.finished.report::<RunResult>().ok().map(|report| report.known);
    match printed.or_else(|| transcript::result_in(ended.transcript.as_ref()?)) {
        Some(result) => ended.concluded(result, pictures),
        None if ended.transcript.is_none() && ended.finished.0.exit.code().is_some() => ended.never_started(),
        None => Err(ended.killed()),
    }
}

impl Ended<'_> {
    /// A resolving sync verifies again, and may find that things have changed.
    fn never_started(&self) -> Result<Envelope, Fault> {
        let without_run = self.finished.report::<Inconsistencies>().ok().and_then(|report| {
            let (ok, verdict) = report.known.without_run()?;
            Some(Envelope::new(View::Mutation, ok, verdict, report.whole))
        });
        without_run.ok_or_else(|| self.finished.fault())
    }

    fn killed(&self) -> Fault {
        let exit = &self.finished.0.exit;
        let mut lines =
            vec![format!("copperhead {exit} before it finished. It worked in a copy, so nothing needs repair.")];
        lines.extend(exit.code().map(|_| self.finished.last_words()));
        lines.extend(self.whereabouts());
        lines.extend(self.transcript.as_ref().map(|folder| format!("Its transcript is in {folder}.")));
        Kind::Exception.because(lines.join("\n"))
    }

    fn concluded(self, result: RunResult, pictures: Pictures) -> Result<Envelope, Fault> {
        let (Self { outcome, finished, .. }, work) = (&self, &self.run.note.work);
        let status = match (&outcome.commit, result.outcome) {
            (Some(_), _) if matches!(work, Work::Change { dry_run: true, .. }) => Status::DryRun,
            (Some(_), _) if outcome.branch.is_some() => Status::Waiting,
            (Some(_), _) => Status::Committed,
            (None, Verdict::Refused) => Status::Refused,
            (None, Verdict::Failure) => Status::RolledBack,
            (None, Verdict::Success) => {
                return Err(Kind::Exception.because("copperhead reports success, but made no commit."));
            }
        };
        let resolved = (*work == Work::Resolve).then_some(status == Status::Committed);
        // The model's prose is on stderr too, and can imitate any line but the last.
        let stderr = finished.0.stderr_text();
        let verification =
            Verification::from_line(stderr.trim_end().lines().last().unwrap_or_default(), &result.exit_path);
        let summary = format!(
            "{}: {} (ERC {}, DRC {})",
            status.name(),
            shortened(&result.summary, MAX_SUMMARY_BYTES),
            verification.erc,
            verification.drc
        );

        let left_out = self.left_out(&result);
        let mut notes = Vec::from_iter(self.whereabouts());
        notes.extend((!left_out.is_empty()).then(|| {
            format!("What it wrote to these files was discarded with its copy: {}.", listed(&left_out, MAX_NAMED))
        }));
        notes.extend(open_in_kicad(&outcome.files).filter(|_| status == Status::Committed));
        notes.extend(advice(&result));
        let commit = outcome.commit.as_ref().filter(|_| pictures == Pictures::With);
        let show =
            |commit| pictures::show([&self.run.note.head.commit, commit], &outcome.files, self.transcript.as_deref());
        let gallery = commit.map(show).unwrap_or_default();
        notes.extend(gallery.remarks);
        let data = Data {
            status: status.name(),
            resolved,
            report: resolved.and(finished.report::<Inconsistencies>().ok()).map(|report| report.whole),
            commit: outcome.commit.clone().filter(|_| status != Status::DryRun),
            branch: outcome.branch.clone(),
            files_touched: if outcome.commit.is_some() { outcome.files.clone() } else { Vec::new() },
            left_out,
            verification,
            transcript_dir: self.transcript.clone(),
            exit_path: result.exit_path,
            stats: result.stats,
            stash: outcome.attempt.clone().map(|(stash, _)| stash),
            diff: (status == Status::DryRun).then(|| shortened(&outcome.diff, MAX_DIFF_BYTES)),
            pictures: gallery.pictures,
        };
        Ok(Envelope::new(View::Mutation, resolved.unwrap_or(status != Status::Refused), summary, data).noting(notes))
    }

    /// The host does not see what the copy's own git ignored.
    fn left_out(&self, result: &RunResult) -> Vec<String> {
        let written =
            result.files_touched.iter().map(|path| plain(path)).filter(|path| !self.outcome.files.contains(path));
        let mut paths: Vec<_> = written.chain(self.outcome.left_out.iter().cloned()).collect();
        paths.sort();
        paths.dedup();
        paths
    }

    /// Where work is that has not landed, and how to get it.
    fn whereabouts(&self) -> Option<String> {
        let Outcome { commit, branch, attempt, obstacles, .. } = &self.outcome;
        let reasons = obstacles.join(", and ");
        let caution = if obstacles.is_empty() { String::new() } else { format!(" Review it first: {reasons}.") };
        match (commit, branch, attempt) {
            (_, Some(branch), _) => Some(format!(
                "The user's files are unchanged, because {reasons}. The commit waits on the branch {branch}, for the user \
                 to review with `git show {branch}` and take with `git merge {branch}`."
            )),
            (Some(commit), ..) if matches!(self.run.note.work, Work::Change { dry_run: true, .. }) => {
                Some(format!("Nothing was changed. `git merge {commit}` takes exactly this change.{caution}"))
            }
            (.., Some((stash, keeper))) => Some(format!(
                "The unverified attempt is kept as {keeper}: see it with `git stash show --patch {stash}`, or take it \
                 with `git stash apply {stash}`.{caution}"
            )),
            _ => None,
        }
    }
}

/// KiCad does not notice that a file has changed under it.
fn open_in_kicad(changed: &[String]) -> Option<String> {
    let is_locked = |path: &&String| {
        let (folder, name) = path.split_at(folder_of(path).len());
        name.contains(".kicad_") && repo::kind_of(&format!("./{folder}~{name}.lck")).is_some()
    };
    let open: Vec<_> = changed.iter().filter(is_locked).collect();
    (!open.is_empty()).then(|| {
        format!(
            "KiCad has {} open, and still shows the old version. Saving there would undo this change, so the user should \
             choose File > Revert first.",
            listed(&open, MAX_NAMED)
        )
    })
}

fn advice(result: &RunResult) -> Vec<String> {
    let mut advice = Vec::new();
    if result.exit_path == "commit-failed" {
        advice.push(
            "The pre-commit check covers the whole project, so any violation or warning that is left fails it.".into(),
        );
    }
    if result.cache_hits > 0 && result.outcome != Verdict::Success {
        advice.push(format!(
            "{} of the model's replies were replayed from an earlier run, so the same request will end the same way. \
             Reword it, or delete .copperhead/llm-cache.",
            result.cache_hits
        ));
    }
    advice
}

impl Status {
    fn name(self) -> &'static str {
        match self {
            Self::Committed => "committed",
            Self::Waiting => "waiting",
            Self::DryRun => "dry_run",
            Self::Refused => "refused",
            Self::RolledBack => "rolled_back",
        }
    }
}

impl Verification {
    /// The line reads like `done · ERC clean · DRC failing · 2s`, and leaves out a DRC that did not run.
    fn from_line(line: &str, exit_path: &str) -> Self {
        let fields: Vec<&str> = line.split(" · ").collect();
        let state = |check: &str| {
            let stated =
                ["clean", "failing"].into_iter().find(|state| fields.contains(&format!("{check} {state}").as_str()));
            if fields[0] == exit_path { stated.unwrap_or("not run") } else { "unknown" }
        };
        Self { erc: state("ERC"), drc: state("DRC") }
    }
}
