use std::time::Duration;

use bulkhead_sdk::system::monotonic;
use bulkhead_sdk::{Error, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cli;
use crate::fault::Fault;
use crate::slots::PAPIO;

const DEFAULT_TIMEOUT_SECONDS: u64 = 300;
const DEFAULT_POLL_SECONDS: u64 = 5;

/// Waits until every work of a batch has an outcome, or the time is up, and gives the batch's report. `settled` does
/// not mean success: a work that failed or waits for a person is settled too.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// From papio_acquire_batch, or `latest`.
    batch_id: String,
    /// The longest wait. The default is 300.
    #[schemars(with = "Option<u64>", range(max = 600))]
    timeout_seconds: Option<f64>,
    /// The time between two looks. The default is 5.
    #[schemars(with = "Option<u64>")]
    poll_seconds: Option<f64>,
}

#[derive(Serialize)]
pub struct Waited {
    report: Value,
    settled: bool,
}

#[derive(Deserialize)]
struct Report {
    batch_id: String,
    works: Vec<Work>,
}

#[derive(Deserialize)]
struct Work {
    job_id: Option<String>,
    outcome: String,
    failure_class: Option<String>,
}

pub fn wait(request: Request) -> Result<Waited, Fault> {
    let mut batch = request.batch_id.trim().to_owned();
    if batch.is_empty() {
        return Err(Error::invalid_argument("`batch_id` is blank; give a batch's id, or `latest`").into());
    }
    // Under a tight `wall_seconds` the answer is an unsettled report, not a timeout.
    let timeout =
        seconds(request.timeout_seconds, DEFAULT_TIMEOUT_SECONDS).min(call::time_for_work(cli::TIME_TO_ANSWER));
    let (pause, start) = (seconds(request.poll_seconds, DEFAULT_POLL_SECONDS), monotonic());
    loop {
        let line = PAPIO.command("batch_report").args(["batch", "report", "--json", "--", &batch]);
        let report: Value = cli::run_for("batch report", line)?;
        let Report { batch_id, works } =
            Report::deserialize(&report).map_err(|error| cli::unexpected("batch report", &error.to_string()))?;
        let (done, waited) = (works.iter().filter(|work| work.is_settled()).count(), monotonic() - start);
        if done == works.len() || waited >= timeout {
            return Ok(Waited { report, settled: done == works.len() });
        }
        let message = format!("{done} of {} works settled", works.len());
        call::progress(waited.as_secs_f64(), Some(timeout.as_secs_f64()), Some(&message));
        // `latest` stays the batch that it was at first.
        batch = batch_id;
        call::sleep(pause.min(timeout - waited));
    }
}

fn seconds(given: Option<f64>, default: u64) -> Duration {
    Duration::from_secs(given.filter(|seconds| *seconds > 0.0).map_or(default, |seconds| seconds as u64))
}

impl Work {
    /// papio reports a work that is still being submitted as failed.
    fn is_settled(&self) -> bool {
        self.outcome != "in_progress" && (self.job_id.is_some() || self.failure_class.as_deref() != Some("missing_job"))
    }
}
