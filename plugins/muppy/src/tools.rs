use bulkhead_sdk::Tool;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::choice::chosen;
use crate::fault::Result;
use crate::model::{EntryDetails, JobStatus, Journal, PackageId, PackageStatus, Started, Updated};
use crate::parts::Parts;

pub fn all() -> [Tool; 7] {
    [
        Tool::new("get_package_status", get_package_status).read_only(),
        Tool::new("update_parts_config", update_parts_config).destructive().idempotent(),
        Tool::new("sync_parts_config", sync_parts_config).destructive(),
        Tool::new("install_package", install_package).destructive().previews(),
        Tool::new("get_job_status", get_job_status).read_only(),
        Tool::new("get_config_journal", get_config_journal).read_only(),
        Tool::new("get_journal_entry", get_journal_entry).read_only(),
    ]
    .map(Tool::open_world)
}

/// Says whether a package is Running, Error, Pending, Installing or Unknown, and gives its version,
/// the time of its last sync and the job that is working on it.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct GetPackageStatus {
    #[serde(flatten)]
    package: PackageId,
}

fn get_package_status(arguments: GetPackageStatus) -> Result<PackageStatus> {
    chosen()?.package_status(&arguments.package)
}

/// Checks and saves a package's whole parts config, in place of the one before. It never syncs or
/// deploys. If `success` is false, nothing was saved and `validation_errors` says why.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct UpdatePartsConfig {
    #[serde(flatten)]
    package: PackageId,
    /// YAML with the root key `mpy_meta_config`, which holds `parts`. A part's code has at most 8
    /// characters. Its `type` is server (the default) or worker, which need `deployment`; cronjob,
    /// which needs `cronjob`; or http, which needs `routes`. For example:
    /// `mpy_meta_config: {parts: {web: {deployment: {docker_image: "shop:1"}, ports: [{name: http, port: 80}]}}}`
    yaml_content: String,
}

fn update_parts_config(arguments: UpdatePartsConfig) -> Result<Updated> {
    let backend = chosen()?;
    let parts = Parts::parse(&arguments.yaml_content)?;
    match parts.errors() {
        errors if errors.is_empty() => backend.update_parts(&arguments.package, parts),
        errors => Ok(Updated::refused(errors)),
    }
}

/// Starts a job that checks the saved changes against the cluster and leaves them ready for
/// install_package. Poll its job_id with get_job_status, whose output says what an install would change.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct SyncPartsConfig {
    #[serde(flatten)]
    package: PackageId,
}

fn sync_parts_config(arguments: SyncPartsConfig) -> Result<Started> {
    chosen()?.sync(&arguments.package)
}

/// Starts a job that installs or upgrades a package with Helm, exactly as it was synced. This changes
/// what runs in the cluster, and may need a person's approval. Poll its job_id with get_job_status.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct InstallPackage {
    #[serde(flatten)]
    package: PackageId,
}

fn install_package(arguments: InstallPackage) -> Result<Started> {
    chosen()?.install(&arguments.package)
}

/// Says whether a job is pending, running, completed or failed. It does not wait.
/// A job that has ended has a `result` with its output or errors.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct GetJobStatus {
    /// From the tool that started it.
    job_id: String,
}

fn get_job_status(arguments: GetJobStatus) -> Result<JobStatus> {
    chosen()?.job_status(arguments.job_id.trim())
}

/// Lists a package's syncs, installs and failures, newest first.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct GetConfigJournal {
    #[serde(flatten)]
    package: PackageId,
    /// How many entries.
    #[serde(default = "default_limit")]
    #[schemars(range(min = 1, max = 200))]
    limit: usize,
}

fn default_limit() -> usize {
    10
}

fn get_config_journal(arguments: GetConfigJournal) -> Result<Journal> {
    Ok(Journal { entries: chosen()?.journal(&arguments.package, arguments.limit)? })
}

/// Gives one journal entry in full, with Helm's output and the Kubernetes events where there are any.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct GetJournalEntry {
    #[serde(flatten)]
    package: PackageId,
    /// The `id` of an entry in get_config_journal.
    entry_id: String,
}

fn get_journal_entry(arguments: GetJournalEntry) -> Result<EntryDetails> {
    chosen()?.journal_entry(&arguments.package, arguments.entry_id.trim())
}
