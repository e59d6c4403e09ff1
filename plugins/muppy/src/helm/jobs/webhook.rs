//! Tells `endpoints.webhook` how a job has ended.

use bulkhead_sdk::call::{self, Level};
use bulkhead_sdk::http::{Endpoint, Request};
use bulkhead_sdk::jobs::Report;
use jiff::Timestamp;
use serde::Serialize;

use super::record::Ended;
use crate::helm::package::Package;
use crate::model::JobKind;

const WEBHOOK: Endpoint = Endpoint("webhook");

/// The keys of the host's report that a job without a program has.
#[derive(Serialize)]
struct Failure<'a> {
    text: String,
    plugin: &'a str,
    job: &'a str,
    subject: &'a str,
    outcome: &'a str,
    started: Timestamp,
    finished: Timestamp,
}

pub fn is_granted() -> bool {
    WEBHOOK.credentials().is_ok()
}

/// For the job's supervisor to post.
pub fn report(package: &Package, kind: JobKind, id: &str) -> Option<Report> {
    (package.spec.all.extended && is_granted()).then(|| Report {
        endpoint: WEBHOOK.0.into(),
        target: package.spec.all.webhook_path.clone(),
        subject: format!("{} of {package}, job {id}", kind.title()),
    })
}

pub fn post_failure(package: &Package, job: &Ended) {
    let Some(Report { target, subject, .. }) = report(package, job.kind, &job.id) else { return };
    let (started, finished, text) = (job.started, job.finished, format!("{subject}: error"));
    let failure =
        Failure { text, plugin: "muppy", job: &job.id, subject: &subject, outcome: "error", started, finished };
    let request = Request::new("POST", target).json(&failure).timeout(package.release.place.timeout);
    if !WEBHOOK.send(&request).is_ok_and(|response| response.is_success()) {
        call::log(Level::Warning, &format!("The webhook did not take the end of job {}.", job.id));
    }
}
