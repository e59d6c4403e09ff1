//! Erases what a plugin that has been removed has left in the home. The audit log keeps its records,
//! and the copies of the user's files stay until they expire.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use bulkhead_policy::catalog::Catalog;
use bulkhead_policy::home::Home;
use bulkhead_sys::{files, paths};

use crate::approvals::Approvals;
use crate::capabilities::{programs, store};
use crate::login::Vault;
use crate::runtime::cache;
use crate::undo;

/// For its jobs to stop, each of which has some seconds to wind up.
const PATIENCE: Duration = Duration::from_secs(60);

/// What the next plugin of this name would get.
pub fn leftovers(home: &Home, plugin: &str) -> Vec<PathBuf> {
    let jobs = Some(home.jobs().join(plugin)).filter(|folder| folder.exists());
    paths::entries_named(&home.stores(), &format!("{plugin}.")).into_iter().chain(jobs).collect()
}

/// No other plugin could use them, so they go with every removal.
pub fn erase_logins(home: &Home, plugin: &str) -> Result<()> {
    let slots = paths::entries(&home.logins(plugin));
    slots.iter().flat_map(|slot| Vault::all_in(slot)).try_for_each(|vault| vault.erase().map(drop))?;
    Ok([home.logins(plugin), home.rates(plugin)].iter().try_for_each(|folder| files::remove(folder))?)
}

pub fn erase(catalog: &Catalog, plugin: &str) -> Result<()> {
    let home = &catalog.home;
    programs::records(home, plugin).erase(PATIENCE).context("cannot erase its jobs")?;
    store::erase(home, plugin).context("cannot erase its store")?;
    undo::disown(home, plugin)?;
    if home.approvals().exists() {
        Approvals::lock(home)?.forget(plugin).context("cannot erase its approvals")?;
    }
    // The cache knows code by its digest alone, so earlier versions are found by belonging to nobody.
    let others: Vec<_> = catalog.names().iter().flat_map(|name| catalog.describe(name)).collect();
    cache::keep_only(others.iter().map(|other| &other.package.verified), &home.code_cache())
        .context("cannot erase its code")
}
