use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bulkhead_sys::files;

use super::Admin;
use crate::catalog::Catalog;
use crate::config::file::{self, Found};
use crate::holds::Holds;

impl Admin<'_> {
    /// Removes an installed package, and its grants from every config that has been used with this home.
    /// Returns the configs that had some.
    pub fn remove(&self, name: &str) -> Result<Vec<PathBuf>> {
        let home = &self.catalog.home;
        ensure!(
            !self.catalog.is_built_in(name),
            "{name} is built in. To stop serving it, run: {}",
            home.command(&format!("revoke {name}"))
        );
        ensure!(bulkhead_manifest::is_name(name), "`{name}` is not a plugin's name");
        let _other_installs_wait = self.lock_packages()?;

        // The grants go first, so that an interruption leaves none for a later plugin of this name.
        let mut edited = Vec::new();
        for home in [home.clone()].into_iter().chain(file::others(home)) {
            let is_concerned = match file::read(&home) {
                Ok(Found::Config(config)) => {
                    config.plugins.contains_key(name)
                        || config.has_revoked(name)
                        || !config.revoked_keys(name).is_empty()
                }
                Ok(Found::Never | Found::Gone) => false,
                Err(_) => {
                    std::fs::read(home.config_file()).is_ok_and(|text| String::from_utf8_lossy(&text).contains(name))
                }
            };
            if is_concerned {
                let (file, catalog) = (home.config_file(), Catalog::new(home, self.catalog.build.clone()));
                let admin = Admin { catalog: &catalog, environment: self.environment.clone() };
                let removed = admin.edit(|_, editor| {
                    editor.remove(&["plugins", name]);
                    editor.set_revoked_keys(name, &[])
                });
                removed.with_context(|| {
                    format!("{name} was not removed, as its grants in {} must go first", file.display())
                })?;
                edited.push(file);
            }
        }
        let file = home.package_file(name);
        files::remove(&file).with_context(|| format!("cannot remove {}", file.display()))?;
        files::remove(&home.earlier_package_file(name))?;
        Holds::forget(home, name)?;
        Ok(edited)
    }
}
