//! The tools beyond Muppy's specification. They reveal or change more than its seven, so they wait for a setting.

use bulkhead_sdk::Tool;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::choice::{chosen, helm};
use crate::fault::{Code, Result};
use crate::helm::{backup, inspect, lifecycle, logs, namespaces, rollback, usage};
use crate::model::{ConfigSource, Done, Inventory, PackageConfig, PackageId, Started, Updated};
use crate::values::{self, Change, Edit, Path, Step};

pub fn all() -> impl Iterator<Item = Tool> {
    let with_helm = [
        Tool::new("update_package_values", update_package_values).destructive().idempotent().exact_numbers(),
        Tool::new("diff_package", diff_package).read_only(),
        Tool::new("rollback_package", rollback_package).destructive().previews(),
        Tool::new("get_pod_logs", get_pod_logs).read_only(),
        Tool::new("get_resource_usage", get_resource_usage).read_only(),
        Tool::new("manage_package", manage_package).destructive().previews(),
        Tool::new("manage_namespace", manage_namespace).destructive().previews(),
        Tool::new("manage_backup", manage_backup).destructive(),
    ];
    let with_either = [
        Tool::new("list_packages", list_packages).read_only(),
        Tool::new("get_package_config", get_package_config).read_only(),
    ];
    let all = with_either.into_iter().chain(with_helm.map(|tool| tool.when("backend", "helm")));
    all.map(|tool| tool.open_world().when("extended", true))
}

/// Lists the packages with their cluster, state and version, and the namespaces in which more can be created.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct ListPackages {}

fn list_packages(_: ListPackages) -> Result<Inventory> {
    chosen()?.packages()
}

/// Gives a package's parts config and its other values. A secret is shown as a placeholder such as
/// <secret:0a1b2c3d4e5f>. Send that back at the same path to keep the secret; it is refused anywhere else.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct GetPackageConfig {
    #[serde(flatten)]
    package: PackageId,
    /// `current` is what is installed, `draft` that with the saved changes, and `defaults` the chart's own values.
    #[serde(default)]
    source: ConfigSource,
    /// An earlier revision, in place of the current one.
    revision: Option<u32>,
}

fn get_package_config(arguments: GetPackageConfig) -> Result<PackageConfig> {
    if arguments.revision.is_some() && arguments.source == ConfigSource::Draft {
        return Err(Code::InvalidArgument.because("A draft has no revision. Leave out `revision` or `source`."));
    }
    chosen()?.config(&arguments.package, arguments.source, arguments.revision)
}

/// Saves changes to single values of any chart, or to its version, and keeps all others. They add to the changes that
/// are not installed yet. Then call sync_parts_config and install_package. With no change, those apply what the admin
/// has changed.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct UpdatePackageValues {
    #[serde(flatten)]
    package: PackageId,
    /// Values by their paths, such as {"image.tag": "1.2", "args[0]": "serve", "env[name=MODE].value": "test"}. A mapping
    /// is merged with the one that is there, and a list replaces it. Put a backslash before a dot inside a key.
    #[serde(default)]
    set: Map<String, Value>,
    /// Paths to remove, which then have their defaults again.
    #[serde(default)]
    unset: Vec<String>,
    /// The chart's version, such as 2.0.1.
    #[schemars(length(min = 1, max = 100))]
    version: Option<String>,
}

fn update_package_values(arguments: UpdatePackageValues) -> Result<Updated> {
    let mut edits = Vec::new();
    for text in &arguments.unset {
        let path = Path::parse(text)?;
        if matches!(path.steps().last(), Some(Step::Index(_))) {
            return Err(Code::InvalidArgument.because(format!(
                "{path} cannot be removed by its number, as the items may have moved. Use [name=…], or set the whole list."
            )));
        }
        edits.push(Edit::Unset(path));
    }
    for (text, value) in &arguments.set {
        let place = Path::parse(text)?;
        match values::entries(value) {
            none if none.is_empty() => edits.push(Edit::Set(place, value.clone())),
            entries => {
                edits.extend(entries.into_iter().map(|(path, value)| Edit::Set(place.join(&path), value.clone())))
            }
        }
    }
    let version = arguments.version.map(|version| version.trim().to_owned());
    if version.as_ref().is_some_and(|version| semver::Version::parse(version.trim_start_matches('v')).is_err()) {
        return Err(Code::InvalidArgument.because("`version` must be one whole version, such as 2.0.1."));
    }
    helm()?.update(&arguments.package, Change { edits, version, ..Change::default() })
}

/// Shows the values and objects that the next install would change, or those that differ between two revisions.
/// Secrets are hidden.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct DiffPackage {
    #[serde(flatten)]
    package: PackageId,
    /// With only `to_revision`, it is the one before that.
    from_revision: Option<u32>,
    /// With only `from_revision`, it is the current one.
    to_revision: Option<u32>,
    /// Only the objects whose kind and name hold this text, or `values`.
    only: Option<String>,
}

fn diff_package(DiffPackage { package, from_revision, to_revision, only }: DiffPackage) -> Result<inspect::Difference> {
    helm()?.read(&package, |package| match from_revision.or(to_revision) {
        Some(_) => inspect::between(package, from_revision, to_revision, only.as_deref()),
        None => inspect::pending(package, only.as_deref()),
    })
}

/// Starts a job that takes a package back to an earlier revision's chart and values. It also repairs a release that a
/// killed Helm has left pending. It may need a person's approval. Poll its job_id with get_job_status.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct RollbackPackage {
    #[serde(flatten)]
    package: PackageId,
    /// By default, the last one before the current that succeeded.
    revision: Option<u32>,
}

fn rollback_package(arguments: RollbackPackage) -> Result<Started> {
    helm()?.change(&arguments.package, |package| rollback::start(package, arguments.revision))
}

/// Gives the last lines that a package's containers have logged, and a cursor to follow them. Secrets are hidden.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct GetPodLogs {
    #[serde(flatten)]
    package: PackageId,
    #[serde(flatten)]
    query: logs::Query,
}

fn get_pod_logs(arguments: GetPodLogs) -> Result<logs::Logs> {
    helm()?.read(&arguments.package, |package| logs::read(package, &arguments.query))
}

/// Lists a package's pods with each container's requests, limits and restarts, and its live use of processor and
/// memory where the cluster measures that.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct GetResourceUsage {
    #[serde(flatten)]
    package: PackageId,
    /// Only the pods of this part.
    part: Option<String>,
}

fn get_resource_usage(arguments: GetResourceUsage) -> Result<usage::Usage> {
    helm()?.read(&arguments.package, |package| usage::of(package, arguments.part.as_deref()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Create,
    Delete,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outcome {
    Done(Done),
    Started(Started),
    Updated(Updated),
    Saved(backup::Saved),
    Listing(backup::Listing),
}

/// Creates a package from a chart, in a namespace that list_packages names; it is deployed by the usual sync and
/// install. Or starts a job that deletes a package with its objects, which needs a person's approval.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct ManagePackage {
    action: Action,
    #[serde(flatten)]
    package: PackageId,
    /// To create: one that the namespace allows.
    chart: Option<String>,
    /// To create: the chart's version. By default the latest.
    version: Option<String>,
}

fn manage_package(ManagePackage { action, package, chart, version }: ManagePackage) -> Result<Outcome> {
    match (action, chart) {
        (Action::Create, Some(chart)) => {
            lifecycle::create(&helm()?.settings, &package, &chart, version).map(Outcome::Done)
        }
        (Action::Create, None) => Err(Code::InvalidArgument.because("To create a package, name its `chart`.")),
        (Action::Delete, _) => helm()?.change(&package, lifecycle::delete).map(Outcome::Started),
    }
}

/// Creates a namespace that the admin allows, or deletes one with all that is in it, which needs a person's approval.
/// list_packages lists them.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct ManageNamespace {
    action: Action,
    namespace: String,
}

fn manage_namespace(arguments: ManageNamespace) -> Result<Done> {
    match arguments.action {
        Action::Create => namespaces::create(&helm()?.settings, &arguments.namespace),
        Action::Delete => namespaces::delete(&helm()?.settings, &arguments.namespace),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum BackupAction {
    Create,
    List,
    Restore,
}

/// Backs up a package's chart version and values to a file, lists those files, or restores one as a draft for
/// sync_parts_config and install_package. A backup has no secrets and no data of volumes.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct ManageBackup {
    action: BackupAction,
    #[serde(flatten)]
    package: PackageId,
    /// To restore: the backup's file. It may be of another package with the same chart.
    file: Option<String>,
}

fn manage_backup(ManageBackup { action, package, file }: ManageBackup) -> Result<Outcome> {
    match (action, file) {
        (BackupAction::Create, None) => helm()?.read(&package, backup::create).map(Outcome::Saved),
        (BackupAction::List, None) => helm()?.read(&package, backup::list).map(Outcome::Listing),
        (BackupAction::Restore, Some(file)) => {
            helm()?.change(&package, |package| backup::restore(package, &file)).map(Outcome::Updated)
        }
        _ => {
            Err(Code::InvalidArgument.because("Give `file` to restore, and only then. A new backup gets its own name."))
        }
    }
}
