use bulkhead_sdk::{Finding, call};

use crate::fault::{Code, Result};
use crate::helm::Helm;
use crate::model::{EntryDetails, JobStatus, JournalEntry, PackageId, PackageStatus, Started, Updated};
use crate::parts::Parts;
use crate::server::Server;
use crate::settings::{BackendName, Settings};

pub trait Backend {
    fn package_status(&self, package: &PackageId) -> Result<PackageStatus>;
    fn update_parts(&self, package: &PackageId, parts: Parts) -> Result<Updated>;
    fn sync(&self, package: &PackageId) -> Result<Started>;
    fn install(&self, package: &PackageId) -> Result<Started>;
    fn job_status(&self, id: &str) -> Result<JobStatus>;
    /// Newest first.
    fn journal(&self, package: &PackageId, limit: usize) -> Result<Vec<JournalEntry>>;
    fn journal_entry(&self, package: &PackageId, id: &str) -> Result<EntryDetails>;
    /// For each thing that the admin set up: what works, or why it does not.
    fn check(&self) -> Vec<Result<String>>;
}

pub fn chosen() -> Result<Box<dyn Backend>> {
    let settings: Settings = call::settings()?;
    match settings.backend {
        Some(BackendName::Helm) => Ok(Box::new(Helm::new(settings))),
        Some(BackendName::Muppy) => Ok(Box::new(Server::new(settings))),
        None => Err(Code::NotConfigured.because(
            "No backend is chosen. Run `bulkhead grant muppy settings.backend=helm`, or `settings.backend=muppy`.",
        )),
    }
}

pub fn check() -> Vec<Finding> {
    let outcomes = chosen().map_or_else(|fault| vec![Err(fault)], |backend| backend.check());
    let findings = outcomes.into_iter().map(|outcome| match outcome {
        Ok(message) => Finding::ok(message),
        Err(fault) => Finding::failed(fault.message),
    });
    findings.collect()
}
