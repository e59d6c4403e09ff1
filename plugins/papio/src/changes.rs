//! The change feed. The cursor is papio's own sequence number, so it holds across restarts.

use bulkhead_sdk::{Error, ErrorKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::ledger::{self, is_blank};
use crate::manifests::Manifest;

const DEFAULT_LIMIT: usize = 100;

/// Gives the job events after a cursor, oldest first, without waiting for new ones. Pass `next_seq` back as
/// `after_seq` and each event arrives once, also across restarts. `truncated` means that more are ready.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// The last `next_seq`. The default, 0, starts at the beginning.
    #[schemars(with = "Option<u64>", range(max = 9_007_199_254_740_991_u64))]
    after_seq: Option<f64>,
    /// The most events to give. The default is 100.
    #[schemars(with = "Option<u64>", range(max = 500))]
    limit: Option<f64>,
    /// Only the jobs of this batch, or of the `latest`. Not together with `job_id`.
    batch_id: Option<String>,
    /// Only this job.
    job_id: Option<String>,
}

#[derive(Serialize)]
pub struct Page {
    changes: Vec<Change>,
    truncated: bool,
    next_seq: i64,
}

#[derive(Serialize, Deserialize)]
struct Change {
    seq: i64,
    #[serde(skip_serializing_if = "is_blank")]
    job_id: Option<String>,
    at: String,
    kind: String,
    #[serde(rename(deserialize = "detail_json"), deserialize_with = "ledger::json", skip_serializing_if = "is_empty")]
    detail: Option<Value>,
}

pub fn page(request: Request) -> Result<Page, Error> {
    let after = request.after_seq.unwrap_or(0.0) as i64;
    let limit = request.limit.filter(|limit| *limit > 0.0).map_or(DEFAULT_LIMIT, |limit| limit as usize);
    let (from, fetched) = (after.into(), (limit as i64 + 1).into());
    let mut changes: Vec<Change> = match scope(request)? {
        Some(jobs) => ledger::query("events_of_jobs", &[from, fetched, json!(jobs).to_string().into()])?,
        None => ledger::query("events", &[from, fetched])?,
    };
    let truncated = ledger::truncate(&mut changes, limit);
    Ok(Page { next_seq: changes.last().map_or(after, |last| last.seq), changes, truncated })
}

pub fn check_table() -> Result<(), Error> {
    ledger::query::<Change>("events", &[0.into(), 0.into()]).map(drop)
}

/// The jobs whose events are wanted, unless all are.
fn scope(Request { batch_id, job_id, .. }: Request) -> Result<Option<Vec<String>>, Error> {
    match (batch_id.as_deref().map(str::trim), job_id.as_deref().map(str::trim)) {
        (Some(_), Some(_)) => Err(Error::invalid_argument("give `batch_id` or `job_id`, not both")),
        (Some(""), _) | (_, Some("")) => {
            Err(Error::invalid_argument("the scope is blank; leave it out for all events"))
        }
        (Some(batch), None) => jobs_of(batch).map(Some),
        (None, job) => Ok(job.map(|job| vec![job.into()])),
    }
}

fn jobs_of(batch: &str) -> Result<Vec<String>, Error> {
    let Manifest { id, works, .. } = Manifest::load(batch)?;
    if let Some(entry) = works.iter().find(|entry| entry.awaits_job()) {
        let message = format!(
            "the work {} of {id} has no job yet, so the cursor could pass its events. Try again when the submission has \
             ended, or submit the batch again if it was interrupted",
            entry.request_id
        );
        return Err(Error::new(ErrorKind::Conflict, message));
    }
    Ok(works.into_iter().filter_map(|entry| entry.job_id).collect())
}

fn is_empty(detail: &Option<Value>) -> bool {
    detail.as_ref().is_none_or(|detail| detail.as_object().is_some_and(|fields| fields.is_empty()))
}
