//! What became of a run.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::transcript::Transcript;
use super::{Run, Work};
use crate::cli::Finished;
use crate::envelope::{Envelope, View};
use crate::fault::{Fault, Kind};
use crate::inconsistencies::Inconsistencies;
use crate::secrets::shortened;
use crate::{git, repo};

const DIFF_MARKER: &str = "\n--- dry run: proposed diff ---\n";
const MAX_DIFF_BYTES: usize = 64 << 10;
const MAX_SUMMARY_BYTES: usize = 4 << 10;

pub struct Ending {
    pub envelope: Envelope,
    /// It was killed, and the tree is still dirty.
    pub left_changes: bool,
    /// It has neither a result nor an effect, so asking again should start a new run.
    pub came_to_nothing: bool,
}

/// What `copperhead do` prints.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunResult {
    pub outcome: Outcome,
    pub exit_path: String,
    pub summary: String,
    pub transcript_dir: String,
    pub files_touched: Vec<String>,
    pub commit: Option<String>,
    pub stats: Value,
    #[serde(default)]
    pub cache_hits: u64,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    #[default]
    Success,
    Refused,
    Failure,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Committed,
    DryRun,
    Refused,
    RolledBack,
    RollbackFailed,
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
    files_touched: Vec<String>,
    verification: Verification,
    transcript_dir: String,
    exit_path: String,
    stats: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    stash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    restored: Vec<String>,
}

/// The last state of each check in the run: `clean`, `failing`, `not run` or `unknown`.
#[derive(Serialize)]
struct Verification {
    erc: &'static str,
    drc: &'static str,
}

impl Ending {
    pub fn of(run: &Run) -> Result<Self, Fault> {
        let finished = Finished(super::kept::output(&run.job)?);
        let transcript = Transcript::after(run.note.earlier_transcript.as_deref());
        let printed = finished.report::<RunResult>().ok().map(|report| report.known);
        let result = printed.or_else(|| transcript.as_ref()?.result.clone());
        let mut ending = match result {
            Some(result) => Self::with(concluded(&run.note.work, result, transcript.unwrap_or_default(), &finished)),
            None if transcript.is_none() && finished.0.exit.code().is_some() => Self::never_started(&finished),
            None => Self::killed(run, transcript, &finished)?,
        };
        let tampering = tampering(&finished);
        ending.envelope.ok &= tampering.is_empty();
        Ok(Self { envelope: ending.envelope.noting(tampering), ..ending })
    }

    fn with(envelope: Envelope) -> Self {
        Self { envelope, left_changes: false, came_to_nothing: false }
    }

    /// A resolving sync verifies again, and may find that things have changed.
    fn never_started(finished: &Finished) -> Self {
        let without_run = finished.report::<Inconsistencies>().ok().and_then(|report| {
            let (ok, verdict) = report.known.without_run()?;
            Some(Envelope::new(View::Mutation, ok, verdict, report.whole))
        });
        Self { came_to_nothing: true, ..Self::with(without_run.unwrap_or_else(|| finished.fault().into())) }
    }

    /// Only describes. Whether to keep unverified edits is the user's decision.
    fn killed(run: &Run, transcript: Option<Transcript>, finished: &Finished) -> Result<Self, Fault> {
        let (changes, head) = (git::changes()?, git::head()?);
        let mut lines = vec![format!("copperhead {} before it finished, and did not roll back.", finished.0.exit)];
        if finished.0.exit.code().is_some() {
            lines.push(finished.last_words());
        }
        if head != run.note.head {
            lines.push(format!("HEAD has moved from {} to {head}; see `git log`.", run.note.head));
        }
        if repo::kind_of(".git/index.lock").is_some() {
            lines.push("It may have left .git/index.lock. Delete that if no git is running.".into());
        }
        lines.push(match &changes {
            Some(changes) => format!(
                "These uncommitted changes are in the tree, unverified. Nothing was discarded.\n{changes}\nTo recover, \
                 look at `git diff HEAD`, set them aside with `git stash push --include-untracked`, and ask again."
            ),
            None => "The working tree is clean.".into(),
        });
        lines.extend(transcript.map(|transcript| format!("Its transcript is in {}.", transcript.folder)));
        Ok(Self {
            envelope: Kind::Exception.because(lines.join("\n")).into(),
            left_changes: changes.is_some(),
            came_to_nothing: changes.is_none() && head == run.note.head,
        })
    }
}

fn concluded(work: &Work, result: RunResult, transcript: Transcript, finished: &Finished) -> Envelope {
    let status = match (result.outcome, work) {
        (Outcome::Success, Work::Change { dry_run: true, .. }) => Status::DryRun,
        (Outcome::Success, _) => Status::Committed,
        (Outcome::Refused, _) => Status::Refused,
        (Outcome::Failure, _) if transcript.rollback_error.is_some() => Status::RollbackFailed,
        (Outcome::Failure, _) => Status::RolledBack,
    };
    let resolved = (*work == Work::Resolve).then_some(status == Status::Committed);
    let ok = resolved.unwrap_or(!matches!(status, Status::Refused | Status::RollbackFailed));

    // The model's prose is on stderr too, and can imitate any line but the last.
    let stderr = finished.0.stderr_text();
    let (log, last_line) = stderr.trim_end().rsplit_once('\n').unwrap_or(("", stderr.trim_end()));
    let verification = Verification::from_line(last_line, &result.exit_path);
    let diff = log.rsplit_once(DIFF_MARKER).filter(|_| status == Status::DryRun);

    let summary = format!(
        "{}: {} (ERC {}, DRC {})",
        status.name(),
        shortened(&result.summary, MAX_SUMMARY_BYTES),
        verification.erc,
        verification.drc
    );
    let advice = advice(status, &result, &transcript);
    let data = Data {
        status: status.name(),
        resolved,
        report: resolved.and(finished.report::<Inconsistencies>().ok()).map(|report| report.whole),
        commit: result.commit,
        files_touched: result.files_touched,
        verification,
        transcript_dir: result.transcript_dir,
        exit_path: result.exit_path,
        stats: result.stats,
        stash: transcript.stash,
        diff: diff.map(|(_, diff)| shortened(diff, MAX_DIFF_BYTES)),
        restored: finished.0.restored.clone(),
    };
    Envelope::new(View::Mutation, ok, summary, data).noting(advice)
}

fn advice(status: Status, result: &RunResult, transcript: &Transcript) -> Vec<String> {
    let mut advice = Vec::new();
    if let Some(error) = &transcript.rollback_error {
        advice.push(format!("The rollback failed too, so unverified edits may remain. See `git status`. {error}"));
    }
    if let Some(stash) = &transcript.stash {
        advice.push(format!("The attempt is kept in the stash: `git stash show --patch {stash}`."));
    }
    if result.exit_path == "commit-failed" {
        advice.push(
            "The pre-commit hook checks the whole project, so an older violation or warning fails every commit. \
             copperhead_check shows whether there is one."
                .into(),
        );
    }
    if result.cache_hits > 0 && !matches!(status, Status::Committed | Status::DryRun) {
        advice.push(format!(
            "{} of the model's replies were replayed from an earlier run, so the same request will end the same way. \
             Reword it, or delete .copperhead/llm-cache.",
            result.cache_hits
        ));
    }
    advice
}

/// A changed hook or config would run unconfined at the user's next commit.
fn tampering(finished: &Finished) -> Vec<String> {
    let output = &finished.0;
    let mut warnings = Vec::new();
    if !output.restored.is_empty() {
        warnings.push(format!(
            "WARNING: {} changed during the run, which could make git or copperhead start other programs. That was \
             undone. Distrust whatever the run committed, since the pre-commit check may have been bypassed.",
            output.restored.join(", ")
        ));
        warnings.extend(output.set_aside.iter().map(|folder| format!("The changed versions are kept in {folder}.")));
    }
    if let Some(error) = &output.restore_error {
        warnings.push(format!(
            "WARNING: git's hooks or config, or .env, could not be put back as they were before the run. Inspect them \
             before you use git here. {error}"
        ));
    }
    warnings
}

impl Status {
    fn name(self) -> &'static str {
        match self {
            Self::Committed => "committed",
            Self::DryRun => "dry_run",
            Self::Refused => "refused",
            Self::RolledBack => "rolled_back",
            Self::RollbackFailed => "rollback_failed",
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
