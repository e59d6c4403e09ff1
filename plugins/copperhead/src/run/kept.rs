//! The host erases a job's output once it has been read. Later calls still tell of a repository's last run, so the
//! store keeps as much of that one's as they need.

use bulkhead_sdk::jobs::{self, Job};
use bulkhead_sdk::programs::{Exit, Output};
use bulkhead_sdk::{Error, ErrorKind, store};
use serde::{Deserialize, Serialize};

const MAX_REPORT_BYTES: usize = 1 << 20;
const LAST_WORDS_BYTES: usize = 64 << 10;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Kept {
    job: String,
    report: String,
    last_words: String,
}

/// For a job that has ended.
pub fn output(job: &Job) -> Result<Output, Error> {
    let key = format!("v1/output{}", job.exclusive.as_deref().unwrap_or_default());
    match jobs::output(&job.id) {
        Ok(output) => {
            // Ids sort by age, and a slow caller of an older run must not replace a newer one's.
            let newest =
                |known: Option<Kept>| known.filter(|known| known.job >= job.id).or(Some(Kept::of(job, &output)));
            store::update::<_, Error>(&key, |known| Ok(newest(known)))?;
            Ok(output)
        }
        Err(erased) if erased.kind == ErrorKind::NotFound => {
            let kept = store::get::<Kept>(&key)?.filter(|kept| kept.job == job.id).unwrap_or_default();
            let exit = job.exit.clone().unwrap_or(Exit::Lost);
            Ok(Output { stdout: kept.report.into(), stderr: kept.last_words.into(), ..Output::silent(exit) })
        }
        Err(error) => Err(error),
    }
}

impl Kept {
    fn of(job: &Job, output: &Output) -> Self {
        let end = |bytes: &[u8], length| String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(length)..]).into();
        Self {
            job: job.id.clone(),
            report: end(&output.stdout, MAX_REPORT_BYTES),
            last_words: end(&output.stderr, LAST_WORDS_BYTES),
        }
    }
}
