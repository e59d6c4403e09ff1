//! Muppy's jobs are records of inouk_message_queue, whose names are public.

use bulkhead_sdk::store;
use bulkhead_sdk::text::quoted;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::odoo::{Odoo, Record, Search, record_id};
use crate::fault::{Code, Result};
use crate::model::{ActiveJob, JobKind, JobResult, JobState, JobStatus, MAX_TEXT_CHARACTERS};

pub const MODEL: &str = "imq.message";
const FIELDS: [&str; 8] =
    ["name", "state", "start_time", "end_time", "result", "attempt", "max_number_of_attempts", "processing_id"];
const MAX_LOG_LINES: usize = 200;

/// Nothing public ties a job to its release, so the last one that was started here is remembered.
#[derive(Serialize, Deserialize)]
struct LastJob {
    id: u64,
    kind: JobKind,
}

fn last_job_key(release: &Record) -> String {
    format!("v1/muppy-job/{}", release.id())
}

/// Calls the method, and returns the id of the job that it queued.
pub fn start(odoo: &Odoo, model: &str, release: &Record, method: &str, kind: JobKind) -> Result<String> {
    let answer = odoo.call(model, release.id(), method)?;
    let unknown = |why: &str| {
        Code::JobIdMissing
            .because(format!("Muppy ran {method}, but {why}"))
            .advice("Its job may be under way, so do not call it again. Watch get_package_status instead.")
    };
    let id = queued_job(odoo, &answer).map_err(|fault| unknown(&format!("its job is hidden: {}", fault.message)))?;
    let id = id.ok_or_else(|| unknown("its answer names no job."))?;
    // The job runs whether or not this is kept, and the caller must learn its id.
    _ = store::set(&last_job_key(release), &LastJob { id, kind });
    Ok(id.to_string())
}

fn queued_job(odoo: &Odoo, answer: &Value) -> Result<Option<u64>> {
    // A button's method may return an action for the web client, whose `id` is the action's own.
    let is_action = answer["type"].as_str().is_some_and(|kind| kind.starts_with("ir.actions"));
    match (answer["id"].as_u64().filter(|_| !is_action), answer["MessageId"].as_str()) {
        (None, Some(queued)) => match &odoo.search(Search::new(MODEL).equal("queue_message_id", queued))?[..] {
            [job] => Ok(Some(job.id())),
            _ => Ok(None),
        },
        (id, _) => Ok(id),
    }
}

pub fn active(odoo: &Odoo, release: &Record) -> Result<Option<ActiveJob>> {
    let Some(LastJob { id, kind }) = store::get(&last_job_key(release))? else { return Ok(None) };
    let job = unless_refused(odoo.search(Search::new(MODEL).equal("id", id).fields(&["state"])))?;
    let status = job.first().map(|job| state(&job.text("state").unwrap_or_default()));
    Ok(status.filter(|status| !status.has_ended()).map(|status| ActiveJob { id: id.to_string(), kind, status }))
}

pub fn status(odoo: &Odoo, id: &str) -> Result<JobStatus> {
    let search = record_id(id).map(|id| odoo.search(Search::new(MODEL).equal("id", id).fields(&FIELDS)));
    let job = search.transpose()?.and_then(|mut found| found.pop()).ok_or_else(|| {
        Code::JobNotFound.because(format!("Muppy has no job {}. It deletes old jobs that have ended.", quoted(id)))
    })?;
    let queue_state = match job.text("state").unwrap_or_default() {
        archived if archived == "archived" => state_before_archiving(odoo, &job)?.unwrap_or(archived),
        current => current,
    };
    let status = state(&queue_state);
    let attempts = job.text("attempt").filter(|attempt| attempt != "0").zip(job.text("max_number_of_attempts"));
    let attempts = attempts.map(|(attempt, most)| format!(", attempt {attempt} of {most}")).unwrap_or_default();
    Ok(JobStatus {
        status,
        progress: Some(format!("{}: {queue_state}{attempts}", job.text("name").unwrap_or("Job".into()))),
        started_at: job.time("start_time"),
        completed_at: job.time("end_time").filter(|_| status.has_ended()),
        result: status.has_ended().then(|| result(odoo, &job, &queue_state)).transpose()?,
    })
}

fn state(queue_state: &str) -> JobState {
    match queue_state {
        "wip" => JobState::Running,
        "done" => JobState::Completed,
        "failed" | "terminated" | "cancelled" | "archived" => JobState::Failed,
        _ => JobState::Pending,
    }
}

/// Only an ending counts, since an archived job never runs again.
fn state_before_archiving(odoo: &Odoo, job: &Record) -> Result<Option<String>> {
    let Some(id) = job.relation("processing_id") else { return Ok(None) };
    let found = unless_refused(odoo.search(Search::new("imq.message_processing").equal("id", id).fields(&["state"])))?;
    Ok(found.first().and_then(|processing| processing.text("state")).filter(|last| state(last).has_ended()))
}

fn result(odoo: &Odoo, job: &Record, queue_state: &str) -> Result<JobResult> {
    let search = Search::new("imq.message_processing_log").equal("message_id", job.id());
    let log = unless_refused(odoo.search(search.fields(&["log_message"]).newest(MAX_LOG_LINES)))?;
    let mut room = MAX_TEXT_CHARACTERS;
    let newest_first = log.iter().filter_map(|line| line.text("log_message")).take_while(|line| {
        let fits = room > 0;
        room = room.saturating_sub(line.len());
        fits
    });
    let mut lines: Vec<_> = newest_first.collect();
    lines.reverse();

    let success = state(queue_state) == JobState::Completed;
    let mut errors = Vec::new();
    if success {
        lines.extend(job.text("result"));
    } else {
        errors.push(match queue_state {
            "archived" => "The job was archived in Muppy, which hides how it ended.".into(),
            _ => format!("The job ended in Muppy as `{queue_state}`."),
        });
        // Only newer versions have this field.
        let newer = unless_refused(odoo.search(Search::new(MODEL).equal("id", job.id()).fields(&["failure_message"])))?;
        errors.extend(newer.first().and_then(|job| job.text("failure_message")).or_else(|| job.text("result")));
    }
    Ok(JobResult { success, output: (!lines.is_empty()).then(|| lines.join("\n")), errors })
}

/// For detail that this user or this version of Muppy may lack.
fn unless_refused(found: Result<Vec<Record>>) -> Result<Vec<Record>> {
    match found {
        Err(fault) if matches!(fault.code, Code::PermissionDenied | Code::MuppyFailed) => Ok(Vec::new()),
        other => other,
    }
}
