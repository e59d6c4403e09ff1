//! copperhead's account of a run. A resolving sync gives it only in its transcript.

use serde::Deserialize;
use serde_json::Value;

use crate::repo::{self, REPO, RUNS};

/// What `copperhead do` prints.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunResult {
    pub outcome: Verdict,
    pub exit_path: String,
    pub summary: String,
    /// Those that the model wrote.
    pub files_touched: Vec<String>,
    pub stats: Value,
    #[serde(default)]
    pub cache_hits: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    #[default]
    Success,
    Refused,
    Failure,
}

#[derive(Deserialize)]
#[serde(tag = "type", content = "data")]
enum Event {
    #[serde(rename = "run-committed")]
    Committed { files: Vec<String> },
    #[serde(rename = "run-failed")]
    Failed { reason: String },
    #[serde(rename = "run-refused")]
    Refused { summary: String },
    #[serde(rename = "run-end")]
    End(Value),
}

/// The absolute folder of the transcript among the files that came back from a run.
pub fn folder(kept: &[String]) -> Option<String> {
    let folder =
        kept.iter().filter(|path| path.starts_with(RUNS)).find_map(|path| path.strip_suffix("/transcript.jsonl"))?;
    Some(format!("{}/{folder}", repo::root().ok()?))
}

/// `None` unless the run came to an end.
pub fn result_in(folder: &str) -> Option<RunResult> {
    let (lines, mut result) = (REPO.read(&format!("{folder}/transcript.jsonl")).ok()?, RunResult::default());
    for event in lines.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()) {
        match event {
            Event::Committed { files } => {
                (result.summary, result.files_touched) = (format!("{} file(s) changed", files.len()), files);
            }
            Event::Failed { reason } => (result.outcome, result.summary) = (Verdict::Failure, reason),
            Event::Refused { summary } => (result.outcome, result.summary) = (Verdict::Refused, summary),
            Event::End(stats) => {
                let exit_path = stats["exitPath"].as_str().unwrap_or_default().into();
                return Some(RunResult { exit_path, stats, ..result });
            }
        }
    }
    None
}
