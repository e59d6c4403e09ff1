use crate::fault::Result;
use crate::model::{
    ConfigSource, EntryDetails, Inventory, JobStatus, JournalEntry, PackageConfig, PackageId, PackageStatus, Started,
    Updated,
};
use crate::parts::Parts;

pub trait Backend {
    fn package_status(&self, package: &PackageId) -> Result<PackageStatus>;
    fn update_parts(&self, package: &PackageId, parts: Parts) -> Result<Updated>;
    fn sync(&self, package: &PackageId) -> Result<Started>;
    fn install(&self, package: &PackageId) -> Result<Started>;
    fn job_status(&self, id: &str) -> Result<JobStatus>;
    /// Newest first.
    fn journal(&self, package: &PackageId, limit: usize) -> Result<Vec<JournalEntry>>;
    fn journal_entry(&self, package: &PackageId, id: &str) -> Result<EntryDetails>;
    fn packages(&self) -> Result<Inventory>;
    fn config(&self, package: &PackageId, source: ConfigSource, revision: Option<u32>) -> Result<PackageConfig>;
    /// For each thing that the admin set up: what works, or why it does not.
    fn check(&self) -> Vec<Result<String>>;
}
