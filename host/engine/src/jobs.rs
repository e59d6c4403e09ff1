//! The jobs of all plugins, as an admin sees them.

use bulkhead_confine::record::{End, Record};
use bulkhead_policy::home::Home;
use bulkhead_sys::paths;
use jiff::Timestamp;
use serde::Serialize;

use crate::capabilities::programs;

#[derive(Serialize)]
pub struct Job {
    pub id: String,
    pub plugin: String,
    /// The slot and shape of the step that runs, or ran last.
    pub command: String,
    /// `running`, `stopping`, or the outcome as the audit log has it.
    pub state: &'static str,
    pub exit_code: Option<i32>,
    pub started: Option<Timestamp>,
    pub finished: Option<Timestamp>,
    /// The plugin's name for what it works on.
    pub working_on: Option<String>,
    /// What it was refused, or why it was stopped.
    pub remarks: Vec<String>,
    /// What became of the report of its outcome.
    pub report: Option<String>,
    /// Its plugin has read its output, which is then erased.
    pub collected: bool,
    #[serde(skip)]
    pub record: Record,
}

/// Newest first.
pub fn all(home: &Home) -> Vec<Job> {
    listed(home, |_| true)
}

pub fn running(home: &Home) -> Vec<Job> {
    listed(home, Record::is_running).into_iter().filter(Job::is_running).collect()
}

fn listed(home: &Home, is_wanted: fn(&Record) -> bool) -> Vec<Job> {
    let mut jobs = Vec::new();
    for folder in paths::entries(&home.jobs()) {
        let plugin = paths::name(&folder);
        let records = programs::records(home, plugin).jobs().into_iter().filter(is_wanted);
        jobs.extend(records.filter_map(|record| Job::read(plugin, record)));
    }
    jobs.sort_by(|one, other| other.id.cmp(&one.id));
    jobs
}

impl Job {
    fn read(plugin: &str, record: Record) -> Option<Self> {
        let status = record.status().ok()?;
        let [started, finished] = programs::times(&status);
        let (state, remarks) = match &status.end {
            Some(end @ End::LimitExceeded(reason)) => {
                (programs::outcome(end), [vec![reason.clone()], status.remarks].concat())
            }
            Some(end) => (programs::outcome(end), status.remarks),
            None if record.is_asked_to_stop() => ("stopping", Vec::from_iter(record.reason_to_stop())),
            None => ("running", status.remarks),
        };
        Some(Self {
            id: record.id(),
            plugin: plugin.into(),
            command: format!("{}.{}", status.slot, status.shape),
            exit_code: status.end.as_ref().and_then(End::code),
            started,
            finished,
            working_on: status.exclusive,
            report: record.delivery(),
            collected: record.is_collected(),
            state,
            remarks,
            record,
        })
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, "running" | "stopping")
    }
}
