//! The backend `helm`. A parts config is first a draft in the store, then a Secret in the cluster
//! once it is synced, and part of a release's values once it is installed.

mod commands;
mod complaint;
mod events;
mod jobs;
mod journal;
mod mask;
mod package;
mod revision;
mod status;
mod synced;

use bulkhead_sdk::store;
use bulkhead_sdk::text::quoted;
use serde_json::Value;

use crate::backend::Backend;
use crate::fault::{Code, Result};
use crate::model::{EntryDetails, JobKind, JobStatus, JournalEntry, PackageId, PackageStatus, Started, Updated};
use crate::parts::{Parts, ROOT};
use crate::settings::Settings;
use commands::{HELM, KUBECTL};
use jobs::Jobs;
use mask::Mask;
use package::{Package, Release};
use synced::Synced;

pub struct Helm {
    settings: Settings,
}

impl Helm {
    pub fn new(settings: Settings) -> Self {
        Self { settings }
    }

    fn package(&self, id: &PackageId) -> Result<Package<'_>> {
        Package::find(&self.settings, id)
    }
}

impl Backend for Helm {
    fn package_status(&self, id: &PackageId) -> Result<PackageStatus> {
        status::of(&self.package(id)?.release)
    }

    fn update_parts(&self, id: &PackageId, mut parts: Parts) -> Result<Updated> {
        let package = self.package(id)?.writable()?;
        let errors = parts.errors_without_muppy();
        if !errors.is_empty() {
            return Ok(Updated::refused(errors));
        }
        store::set(&package.release.key("draft"), &parts.document[ROOT].take())?;
        Ok(Updated::saved("as a draft"))
    }

    fn sync(&self, id: &PackageId) -> Result<Started> {
        let package = self.package(id)?.writable()?;
        let release = &package.release;
        let parts = draft(release)?.ok_or_else(|| {
            Code::NoPartsConfig.because(format!("{id} has no parts config to sync. Call update_parts_config first."))
        })?;
        let mut values = package.base_values()?;
        values[ROOT] = parts;
        let ticket = Jobs::of(release)?.ticket(Mask::of_values(&values))?;
        let secret = Synced { parts: values[ROOT].clone(), at: ticket.issued, job: ticket.id.clone() }.secret(release);
        let steps = package.sync_steps(&values, &secret)?;
        Ok(Started::new(JobKind::Sync, id, ticket.start(release, JobKind::Sync, steps)?))
    }

    fn install(&self, id: &PackageId) -> Result<Started> {
        let package = self.package(id)?.writable()?;
        let release = &package.release;
        Jobs::of(release)?.require_idle()?;
        let last = release.history(1)?.pop();
        if let Some(blocking) = last.as_ref().filter(|last| last.is_pending()) {
            let message = format!("Revision {} of {id} is {}.", blocking.revision, blocking.status);
            return Err(Code::OperationInProgress.because(message).advice(&release.repair(blocking.revision)));
        }
        let kind = if last.is_some() { JobKind::Upgrade } else { JobKind::Install };

        let mut values = package.base_values()?;
        match Synced::read(release)? {
            Some(synced) => values[ROOT] = synced.parts,
            None if values.get(ROOT).is_some() => {}
            None => {
                return Err(Code::NoPartsConfig.because(format!(
                    "{id} has no synced parts config. Call update_parts_config and sync_parts_config first."
                )));
            }
        }
        let is_behind = draft(release)?.is_some_and(|draft| draft != values[ROOT]);
        // Another job may have come and gone during those reads.
        let ticket = Jobs::of(release)?.ticket(Mask::of_values(&values))?;
        let step = package.install_step(&values, &ticket.id)?;
        let started = Started::new(kind, id, ticket.start(release, kind, vec![step])?);
        Ok(match is_behind {
            true => started.warning("It uses the synced parts config, which is not the draft that was last saved."),
            false => started,
        })
    }

    fn job_status(&self, id: &str) -> Result<JobStatus> {
        jobs::status(id, self.settings.request_timeout())?.ok_or_else(|| {
            Code::JobNotFound.because(format!(
                "There is no job {}. Ids come from sync_parts_config and install_package, and old jobs are forgotten.",
                quoted(id)
            ))
        })
    }

    fn journal(&self, id: &PackageId, limit: usize) -> Result<Vec<JournalEntry>> {
        journal::entries(&self.package(id)?.release, limit)
    }

    fn journal_entry(&self, id: &PackageId, entry: &str) -> Result<EntryDetails> {
        journal::entry(&self.package(id)?.release, entry)?
            .ok_or_else(|| Code::EntryNotFound.because(format!("The journal of {id} has no entry {}.", quoted(entry))))
    }

    fn check(&self) -> Vec<Result<String>> {
        let programs = [HELM, KUBECTL].map(|program| Ok(format!("{} is {}.", program.0, program.locate()?)));
        let packages = package::all(&self.settings).map(|id| {
            let package = self.package(&id)?;
            package.base_values()?;
            Ok(format!("{id} is {:?}.", status::of(&package.release)?.status))
        });
        let none = package::all(&self.settings)
            .next()
            .is_none()
            .then(|| Err(Code::NotConfigured.because(format!("No package is set up. Run: {}", package::ADD_COMMAND))));
        programs.into_iter().chain(packages).chain(none).collect()
    }
}

fn draft(release: &Release) -> Result<Option<Value>> {
    Ok(store::get(&release.key("draft"))?)
}
