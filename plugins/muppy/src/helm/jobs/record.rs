//! What is kept of a job while it runs, and after it has ended.

use bulkhead_sdk::call;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fault::Fault;
use crate::helm::cluster::Cluster;
use crate::helm::release::Release;
use crate::model::{JobKind, JobResult, JobState, JobStatus, Time};

/// Kept with the host's job.
#[derive(Serialize, Deserialize)]
pub struct Note {
    pub id: String,
    pub kind: JobKind,
    pub namespace: String,
    pub release: String,
    #[serde(default)]
    pub errand: Errand,
    /// The digest of the admin's values and the config file, by which their secrets are found again.
    pub sources: Option<String>,
    /// The one that it will make, unless someone else is quicker.
    pub revision: Option<u32>,
    /// What to say if it succeeds.
    #[serde(default)]
    pub summary: String,
}

/// Where a job ran, for whom, and on what.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Errand {
    /// Bulkhead 0.1 did not record it.
    pub cluster: Option<Cluster>,
    pub client: String,
    pub draft: String,
    /// The sync that an install goes by.
    pub sync: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ended {
    pub id: String,
    pub kind: JobKind,
    #[serde(default)]
    pub errand: Errand,
    pub started: Timestamp,
    pub finished: Timestamp,
    /// The one that it made, if any.
    pub revision: Option<u32>,
    pub output: Option<String>,
    pub fault: Option<Fault>,
}

impl Note {
    pub fn new(release: &Release, id: String, kind: JobKind) -> Self {
        let errand =
            Errand { cluster: Some(release.place.cluster.clone()), client: call::client_id(), ..Errand::default() };
        let (namespace, release) = (release.place.namespace.clone(), release.name.clone());
        Self { id, kind, namespace, release, errand, sources: None, revision: None, summary: String::new() }
    }
}

impl Errand {
    /// To follow a verb or a noun.
    pub fn on_cluster(&self) -> String {
        self.cluster.as_ref().map(|cluster| format!(" on {cluster}")).unwrap_or_default()
    }
}

impl Ended {
    pub fn of(note: &Note, started: Timestamp, finished: Timestamp) -> Self {
        let (id, kind, errand) = (note.id.clone(), note.kind, note.errand.clone());
        Self { id, kind, errand, started, finished, revision: None, output: None, fault: None }
    }
}

impl From<Ended> for JobStatus {
    fn from(job: Ended) -> Self {
        let success = job.fault.is_none();
        let failed = || format!("{}{} has failed.", job.kind.title(), job.errand.on_cluster());
        Self {
            status: if success { JobState::Completed } else { JobState::Failed },
            progress: None,
            started_at: Some(Time(job.started)),
            completed_at: Some(Time(job.finished)),
            result: Some(JobResult {
                success,
                errors: job.fault.iter().map(Fault::to_string).collect(),
                output: job.output.clone().or_else(|| Some(failed())),
            }),
        }
    }
}

pub fn key(release: &Release, id: &str) -> String {
    format!("{}/{id}", release.key("job"))
}
