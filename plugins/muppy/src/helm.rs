//! The backend `helm`. A change is first a draft in the store, then a Secret in the cluster once it is
//! synced, and part of a release's values once it is installed.

pub mod backup;
mod chart;
mod checkout;
mod cluster;
mod complaint;
mod diff;
mod doctor;
mod drafts;
mod events;
mod fields;
pub mod inspect;
mod install;
mod inventory;
mod jobs;
mod journal;
mod layers;
pub mod lifecycle;
pub mod logs;
mod mask;
pub mod namespaces;
mod objects;
mod package;
mod plan;
mod pods;
mod programs;
mod release;
mod rendering;
mod revision;
pub mod rollback;
mod status;
mod sync;
mod synced;
mod transition;
mod trial;
mod update;
pub mod usage;

use bulkhead_sdk::text::quoted;

use crate::backend::Backend;
use crate::fault::{Code, Result};
use crate::model::{
    ConfigSource, EntryDetails, Inventory, JobStatus, JournalEntry, PackageConfig, PackageId, PackageStatus, Started,
    Updated,
};
use crate::parts::{Parts, ROOT};
use crate::settings::Settings;
use crate::values::Change;
use package::{Package, Spec};

pub struct Helm {
    pub settings: Settings,
}

impl Helm {
    pub fn new(settings: Settings) -> Result<Self> {
        jobs::erase_old_secrets().map(|()| Self { settings })
    }

    pub fn read<T>(&self, id: &PackageId, work: impl FnOnce(&Package) -> Result<T>) -> Result<T> {
        on_cluster(Spec::find(&self.settings, id)?, work)
    }

    pub fn change<T>(&self, id: &PackageId, work: impl FnOnce(&Package) -> Result<T>) -> Result<T> {
        on_cluster(Spec::find(&self.settings, id)?.writable()?, work)
    }

    pub fn update(&self, id: &PackageId, change: Change) -> Result<Updated> {
        update::save(&Spec::find(&self.settings, id)?.writable()?, change)
    }
}

fn on_cluster<T>(spec: Spec, work: impl FnOnce(&Package) -> Result<T>) -> Result<T> {
    let package = spec.open()?;
    work(&package).map_err(|fault| fault.detail("cluster", package.release.place.cluster.to_string()))
}

impl Backend for Helm {
    fn package_status(&self, id: &PackageId) -> Result<PackageStatus> {
        self.read(id, status::of)
    }

    fn update_parts(&self, id: &PackageId, mut parts: Parts) -> Result<Updated> {
        let spec = Spec::find(&self.settings, id)?.writable()?;
        match parts.errors_without_muppy() {
            none if none.is_empty() => {
                update::save(&spec, Change { parts: Some(parts.document[ROOT].take()), ..Change::default() })
            }
            errors => Ok(Updated::refused(errors)),
        }
    }

    fn sync(&self, id: &PackageId) -> Result<Started> {
        self.change(id, sync::start)
    }

    fn install(&self, id: &PackageId) -> Result<Started> {
        self.change(id, install::start)
    }

    fn job_status(&self, id: &str) -> Result<JobStatus> {
        jobs::status(id)?.ok_or_else(|| {
            Code::JobNotFound.because(format!(
                "There is no job {}. Ids come from the tools that start jobs, and old jobs are forgotten.",
                quoted(id)
            ))
        })
    }

    fn journal(&self, id: &PackageId, limit: usize) -> Result<Vec<JournalEntry>> {
        self.read(id, |package| journal::entries(&package.release, limit))
    }

    fn journal_entry(&self, id: &PackageId, entry: &str) -> Result<EntryDetails> {
        let missing = || Code::EntryNotFound.because(format!("The journal of {id} has no entry {}.", quoted(entry)));
        self.read(id, |package| journal::entry(&package.release, entry)?.ok_or_else(missing))
    }

    fn packages(&self) -> Result<Inventory> {
        inventory::list(&self.settings)
    }

    fn config(&self, id: &PackageId, source: ConfigSource, revision: Option<u32>) -> Result<PackageConfig> {
        self.read(id, |package| inspect::config(package, source, revision))
    }

    fn check(&self) -> Vec<Result<String>> {
        doctor::check(&self.settings)
    }
}
