//! The results that both backends give. Those of the seven tools are as Muppy's specification shapes them.

use std::fmt;

use bulkhead_sdk::text::shortened;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

/// Of Helm's output, a job's log or a journal entry's text.
pub const MAX_TEXT_CHARACTERS: usize = 32_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PackageId {
    /// The name of the installed package.
    #[schemars(length(min = 1, max = 253))]
    pub package_name: String,
    /// The Kubernetes namespace that it is in.
    #[schemars(length(min = 1, max = 253))]
    pub namespace: String,
}

impl fmt::Display for PackageId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.package_name)
    }
}

/// Shown as ISO 8601 in UTC, to the second.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub Timestamp);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:.0}", self.0))
    }
}

#[derive(Serialize)]
pub struct PackageStatus {
    pub status: PackageState,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_job: Option<ActiveJob>,
    /// Null before the first sync.
    pub last_sync: Option<Time>,
    /// Empty before the first install.
    pub version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helm_release_name: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum PackageState {
    Running,
    Error,
    Pending,
    Installing,
    Unknown,
}

#[derive(Serialize)]
pub struct ActiveJob {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: JobKind,
    pub status: JobState,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JobKind {
    Install,
    Upgrade,
    Sync,
    Rollback,
    Deletion,
}

impl JobKind {
    /// To start a sentence with.
    pub fn title(self) -> &'static str {
        match self {
            Self::Install => "Install",
            Self::Upgrade => "Upgrade",
            Self::Sync => "Sync",
            Self::Rollback => "Rollback",
            Self::Deletion => "Deletion",
        }
    }

    /// The nearest that the specification has.
    pub fn specified(self) -> Self {
        if matches!(self, Self::Rollback | Self::Deletion) { Self::Upgrade } else { self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    Pending,
    Running,
    Completed,
    Failed,
}

impl JobState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Failed)
    }
}

#[derive(Serialize)]
pub struct Updated {
    success: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    validation_errors: Vec<String>,
    message: String,
}

impl Updated {
    /// `saved` says what is saved where.
    pub fn saved(saved: &str) -> Self {
        let message = format!("{saved}. It is not synced: call sync_parts_config next.");
        Self { success: true, validation_errors: Vec::new(), message }
    }

    pub fn remark(self, remark: &str) -> Self {
        Self { message: format!("{} {remark}", self.message), ..self }
    }

    pub fn refused(mut validation_errors: Vec<String>) -> Self {
        let count = validation_errors.len();
        validation_errors.truncate(100);
        let message = format!("The parts config is not saved, because validation found {count} error(s).");
        Self { success: false, validation_errors, message }
    }
}

#[derive(Serialize)]
pub struct Started {
    job_id: String,
    message: String,
}

impl Started {
    pub fn new(kind: JobKind, package: &impl fmt::Display, job_id: String) -> Self {
        let message = format!("{} of {package} has started. Poll get_job_status until it has ended.", kind.title());
        Self { job_id, message }
    }

    pub fn warning(self, warning: &str) -> Self {
        Self { message: format!("{} {warning}", self.message), ..self }
    }
}

#[derive(Serialize)]
pub struct JobStatus {
    pub status: JobState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<JobResult>,
}

#[derive(Serialize)]
pub struct JobResult {
    pub success: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
}

#[derive(Serialize)]
pub struct Journal {
    pub entries: Vec<JournalEntry>,
}

#[derive(Serialize)]
pub struct JournalEntry {
    #[serde(flatten)]
    pub heading: Heading,
    pub has_details: bool,
}

#[derive(Serialize)]
pub struct Heading {
    pub id: String,
    pub timestamp: Time,
    #[serde(rename = "type")]
    pub kind: EntryKind,
    pub summary: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EntryKind {
    Error,
    Warning,
    Info,
    Success,
}

#[derive(Serialize)]
pub struct EntryDetails {
    #[serde(flatten)]
    pub heading: Heading,
    pub full_message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helm_output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub k8s_events: Option<Vec<Event>>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub debug_info: Map<String, Value>,
}

#[derive(Serialize)]
pub struct Event {
    #[serde(rename = "type")]
    pub kind: String,
    pub reason: String,
    pub message: String,
    pub timestamp: Time,
}

#[derive(Default, Serialize)]
pub struct Inventory {
    pub packages: Vec<ListedPackage>,
    /// Those in which packages may be created.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<ListedNamespaces>,
    /// What could not be read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
}

#[derive(Serialize)]
pub struct ListedPackage {
    #[serde(flatten)]
    pub id: PackageId,
    pub cluster: Option<String>,
    /// In the backend's own words.
    pub state: String,
    pub version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writable: Option<bool>,
}

#[derive(Serialize)]
pub struct ListedNamespaces {
    /// A final `*` stands for anything.
    pub allowed: String,
    pub cluster: String,
    pub existing: Vec<String>,
    pub charts: Vec<String>,
    pub writable: bool,
}

/// Of a change that needs no job.
#[derive(Serialize)]
pub struct Done {
    pub message: String,
}

#[derive(Default, Serialize)]
pub struct PackageConfig {
    pub cluster: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<String>,
    /// As update_parts_config takes it.
    pub parts_config: Option<String>,
    /// All others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Value>,
    pub message: String,
}

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ConfigSource {
    #[default]
    Current,
    Draft,
    Defaults,
}

/// The start of a text, on one line.
pub fn summary(text: &str) -> String {
    shortened(&text.split_whitespace().take(200).collect::<Vec<_>>().join(" "), 200)
}
