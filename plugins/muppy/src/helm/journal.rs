//! The journal is Helm's history, with our records of the jobs that made no revision.

use std::cmp::Reverse;

use serde_json::{Map, Value, json};

use super::events;
use super::jobs::{Ended, Jobs};
use super::release::{MAX_HISTORY, Release};
use super::revision::Revision;
use crate::fault::Result;
use crate::model::{EntryDetails, EntryKind, Heading, JournalEntry, Time, summary};

pub fn entries(release: &Release, limit: usize) -> Result<Vec<JournalEntry>> {
    let jobs = Jobs::of(release)?;
    let history = release.history(limit)?;
    let makers: Vec<_> = history.iter().filter_map(|row| jobs.maker_of(row)).map(|job| &job.id).collect();
    let others = jobs.ended.iter().filter(|job| !makers.contains(&&job.id)).map(job_heading);
    let revisions = history.iter().rev().enumerate().map(|(age, row)| revision_heading(release, row, age == 0, &jobs));
    let mut headings: Vec<_> = revisions.chain(others).collect();
    headings.sort_by_key(|heading| Reverse(heading.timestamp));
    Ok(headings.into_iter().take(limit).map(|heading| JournalEntry { heading, has_details: true }).collect())
}

pub fn entry(release: &Release, id: &str) -> Result<Option<EntryDetails>> {
    let jobs = Jobs::of(release)?;
    if let Some(job) = jobs.ended.iter().find(|job| id.strip_prefix("job-") == Some(&job.id)) {
        return Ok(Some(job_details(job)));
    }
    let Some(number) = id.strip_prefix("revision-").and_then(|number| number.parse().ok()) else { return Ok(None) };
    let history = release.history(MAX_HISTORY)?;
    let Some(row) = history.iter().find(|row| row.revision == number) else { return Ok(None) };
    let next = history.iter().find(|row| row.revision > number);
    let deployed = release.deployed(number)?;
    let maker = jobs.maker_of(row);

    let mut debug_info = object([
        ("cluster", release.place.cluster.to_string().into()),
        ("revision", number.into()),
        ("status", json!(row.status)),
        ("chart", json!(row.chart)),
        ("app_version", json!(row.app_version)),
    ]);
    debug_info.extend(maker.map(|job| ("job_id".into(), json!(job.id))));
    debug_info.extend(deployed.failure().map(|fault| ("code".into(), json!(fault.code))));
    let events = events::of(release, &deployed, row.updated, next.map(|next| next.updated));
    debug_info.extend(events.as_ref().err().map(|fault| ("events_error".into(), fault.to_string().into())));
    Ok(Some(EntryDetails {
        heading: revision_heading(release, row, next.is_none(), &jobs),
        full_message: match maker.and_then(|job| job.fault.as_ref()) {
            Some(fault) => fault.message.clone(),
            None => deployed.description(),
        },
        helm_output: Some(deployed.output(&release.place.cluster)),
        k8s_events: events.ok(),
        debug_info,
    }))
}

fn revision_heading(release: &Release, row: &Revision, is_last: bool, jobs: &Jobs) -> Heading {
    let fault = jobs.maker_of(row).and_then(|job| job.fault.as_ref());
    let description = row.harmless_description();
    let kind = match row.status.as_str() {
        _ if row.has_failed() || (row.is_pending() && is_last && fault.is_some()) => EntryKind::Error,
        _ if row.is_pending() && !is_last => EntryKind::Warning,
        _ if description.is_some_and(|text| text.starts_with("Rollback to")) => EntryKind::Warning,
        "deployed" | "superseded" => EntryKind::Success,
        _ => EntryKind::Info,
    };
    // To mask another failure's words would take a Helm run for each row.
    let what = fault.map(|fault| &*fault.message).or(description).unwrap_or("Failed");
    Heading {
        id: format!("revision-{}", row.revision),
        timestamp: Time(row.updated),
        kind,
        summary: summary(&format!(
            "Revision {} ({}) on {}: {what}",
            row.revision, row.chart, release.place.cluster.context
        )),
    }
}

fn job_heading(job: &Ended) -> Heading {
    let cluster = job.errand.cluster.as_ref().map(|cluster| format!(" on {}", cluster.context)).unwrap_or_default();
    let (kind, text) = match &job.fault {
        Some(fault) => (EntryKind::Error, format!("{}{cluster} failed: {}", job.kind.title(), fault.message)),
        None => (EntryKind::Success, format!("{}{cluster} complete", job.kind.title())),
    };
    Heading { id: format!("job-{}", job.id), timestamp: Time(job.started), kind, summary: summary(&text) }
}

fn job_details(job: &Ended) -> EntryDetails {
    let failure = job.fault.as_ref().map(|fault| fault.message.clone());
    let mut debug_info = object([("job_id", json!(job.id))]);
    debug_info.extend(job.errand.cluster.as_ref().map(|cluster| ("cluster".into(), cluster.to_string().into())));
    debug_info.extend(job.fault.as_ref().map(|fault| ("code".into(), json!(fault.code))));
    EntryDetails {
        heading: job_heading(job),
        full_message: failure.clone().or_else(|| job.output.clone()).unwrap_or_default(),
        helm_output: job.revision.and(job.output.clone()).or(failure),
        k8s_events: None,
        debug_info,
    }
}

fn object<const N: usize>(fields: [(&str, Value); N]) -> Map<String, Value> {
    fields.into_iter().map(|(key, value)| (key.into(), value)).collect()
}
