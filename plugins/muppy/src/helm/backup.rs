//! A release's chart, version and values as a file, and that file as a draft.

use bulkhead_sdk::files::{Dir, EntryKind};
use bulkhead_sdk::text::{listed, quoted};
use bulkhead_sdk::{ErrorKind, system};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::chart::Chart;
use super::package::Package;
use super::{inspect, update};
use crate::fault::{Code, Result};
use crate::model::{PackageId, Updated};
use crate::secrets::{self, placeholder};
use crate::values::{self, Change};
use crate::yaml;

const BACKUPS: Dir = Dir("backups");
const FORMAT: u32 = 1;
const MAX_LISTED: usize = 100;
const LEFT_OUT: &str = "A backup has no secrets, and nothing of what is on volumes.";

#[derive(Serialize, Deserialize)]
struct Backup {
    format: u32,
    package: PackageId,
    cluster: String,
    revision: u32,
    made: Timestamp,
    chart: Option<String>,
    chart_name: String,
    version: String,
    values: Value,
}

#[derive(Serialize)]
pub struct Saved {
    file: String,
    secrets_left_out: Vec<String>,
    message: String,
}

#[derive(Serialize)]
pub struct Listing {
    cluster: String,
    /// Newest first.
    files: Vec<String>,
}

pub fn create(package: &Package) -> Result<Saved> {
    let (spec, state) = (&package.spec, package.release.state()?);
    let (Some(last), Some(row)) = (&state.last, state.history.last()) else {
        return Err(
            Code::PackageNotFound.because(format!("{package} is not installed, so there is nothing to back up."))
        );
    };
    let screen = inspect::secrets(package, &state)?.screen(&package.names());
    let backup = Backup {
        format: FORMAT,
        package: spec.id.clone(),
        cluster: package.release.place.cluster.to_string(),
        revision: row.revision,
        made: system::now(),
        chart: spec.settings.chart.as_deref().map(secrets::without_login),
        chart_name: row.chart_name().into(),
        version: row.chart_version().into(),
        values: screen.values(&last.values, |_| placeholder::BARE.into()),
    };
    let stem = format!("{}{}-revision-{}", prefix(package), backup.made.strftime("%Y%m%dT%H%M%SZ"), row.revision);
    let text = format!("# {LEFT_OUT}\n{}", yaml::write(&serde_json::json!(backup)));
    let (mut file, mut copies) = (format!("{stem}.yaml"), 1);
    while let Err(error) = BACKUPS.create_private(&file, text.as_bytes()) {
        if error.kind != ErrorKind::Conflict {
            return Err(error.into());
        }
        copies += 1;
        file = format!("{stem}_{copies}.yaml");
    }
    Ok(Saved {
        message: format!(
            "Revision {} of {package} is backed up in {}. {LEFT_OUT}",
            row.revision,
            BACKUPS.resolve(&file)?
        ),
        file,
        secrets_left_out: secret_paths(&backup.values),
    })
}

pub fn list(package: &Package) -> Result<Listing> {
    let own = BACKUPS
        .list(".")?
        .into_iter()
        .filter(|entry| entry.kind == EntryKind::File && entry.name.starts_with(&prefix(package)));
    let mut files: Vec<_> = own.map(|entry| entry.name).collect();
    files.sort_by(|one, other| other.cmp(one));
    files.truncate(MAX_LISTED);
    Ok(Listing { cluster: package.release.place.cluster.to_string(), files })
}

pub fn restore(package: &Package, file: &str) -> Result<Updated> {
    let unusable = |why: &str| Code::InvalidArgument.because(format!("{} {why}.", quoted(file)));
    BACKUPS.stat(file)?.ok_or_else(|| unusable("is not in dirs.backups. The action list gives the names"))?;
    let document = yaml::parse_values(&BACKUPS.read_to_string(file)?, "The backup")?;
    if document["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
        return Err(unusable("was made by a newer Bulkhead. Upgrade this one"));
    }
    let backup = serde_json::from_value::<Backup>(document).ok().filter(|backup| backup.values.is_object());
    let backup = backup.ok_or_else(|| unusable("is not a backup of a package"))?;

    let mut remarks =
        vec![format!("It is revision {} of {} on {}. {LEFT_OUT}", backup.revision, backup.package, backup.cluster)];
    let secrets = secret_paths(&backup.values);
    if !secrets.is_empty() {
        let paths = listed(&secrets, 30);
        remarks.push(format!(
            "The package keeps its own at {paths}. Where it has none, set one with update_package_values."
        ));
    }
    let has_versions = Chart::of(&package.spec)?.has_versions();
    if !has_versions {
        remarks.push(format!("The chart is taken as it is now, and the backup had version {}.", backup.version));
    }
    let version = has_versions.then_some(backup.version);
    let change =
        Change { restored: Some(backup.values), version, chart_name: Some(backup.chart_name), ..Change::default() };
    Ok(update::save(&package.spec, change)?.remark(&remarks.join(" ")))
}

/// No name has an underscore, so one package's files are not taken for another's.
fn prefix(package: &Package) -> String {
    format!("{}_{}_", package.spec.id.namespace, package.release.name)
}

fn secret_paths(values: &Value) -> Vec<String> {
    let secrets = values::leaves(values).into_iter().filter(|(_, leaf)| **leaf == placeholder::BARE);
    secrets.map(|(path, _)| path.to_string()).collect()
}
