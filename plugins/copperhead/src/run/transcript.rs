//! The transcript that a run leaves in the repository. It is the only account of a resolving sync.

use serde::Deserialize;
use serde_json::Value;

use super::ending::{Outcome, RunResult};
use crate::repo::{self, REPO};

const RUNS: &str = ".copperhead/runs";

#[derive(Default)]
pub struct Transcript {
    /// Absolute.
    pub folder: String,
    /// The run's result, if it came to an end.
    pub result: Option<RunResult>,
    /// The stash entry that holds a failed run's edits.
    pub stash: Option<String>,
    pub rollback_error: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", content = "data", rename_all = "kebab-case")]
enum Event {
    RunCommitted { commit: String, files: Vec<String> },
    RunFailed { reason: String },
    RunRefused { summary: String },
    WorkPreserved { stash: String },
    RestoreFailed { error: String },
    RunEnd(Value),
}

/// Oldest first, since each is named by its time in UTC.
pub fn names() -> Vec<String> {
    let names = REPO.list(RUNS).unwrap_or_default().into_iter().map(|entry| entry.name);
    names.filter(|name| name.starts_with(|first: char| first.is_ascii_digit()) && name.ends_with('Z')).collect()
}

impl Transcript {
    /// The first one after `earlier`. `None` means that no run started.
    pub fn after(earlier: Option<&str>) -> Option<Self> {
        let name = names().into_iter().find(|name| Some(name.as_str()) > earlier)?;
        let folder = format!("{}/{RUNS}/{name}", repo::root().ok()?);
        let lines = REPO.read(&format!("{folder}/transcript.jsonl")).ok().filter(|lines| !lines.is_empty())?;
        let mut transcript = Self { folder, ..Self::default() };
        let mut result = RunResult { transcript_dir: transcript.folder.clone(), ..RunResult::default() };
        for event in lines.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()) {
            match event {
                Event::RunCommitted { commit, files } => {
                    result.summary = format!("{} file(s) changed", files.len());
                    (result.commit, result.files_touched) = (Some(commit), files);
                }
                Event::RunFailed { reason } => (result.outcome, result.summary) = (Outcome::Failure, reason),
                Event::RunRefused { summary } => (result.outcome, result.summary) = (Outcome::Refused, summary),
                Event::WorkPreserved { stash } => transcript.stash = Some(stash),
                Event::RestoreFailed { error } => transcript.rollback_error = Some(error),
                Event::RunEnd(stats) => {
                    result.exit_path = stats["exitPath"].as_str().unwrap_or_default().into();
                    transcript.result = Some(RunResult { stats, ..result.clone() });
                }
            }
        }
        Some(transcript)
    }
}
