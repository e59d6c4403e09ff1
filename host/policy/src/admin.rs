//! What the admin's commands do to the config and the packages. Only [`Admin::grant`], [`Admin::lift`] and trusting
//! a publisher add authority.

mod grant;
mod install;
mod login;
mod remove;
mod revoke;

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use bulkhead_sys::files::Stamp;
use bulkhead_sys::links::Trail;
use bulkhead_sys::locks;
use bulkhead_sys::paths::with_tilde;

use crate::catalog::{Catalog, Installed};
use crate::ceiling::Ceiling;
use crate::config::file::{self, Found};
use crate::config::{Config, Editor};
use crate::environment::Environment;
use crate::package::Package;
use crate::plugin::Plugin;
use crate::served::{self, Cause, Packages, Run, Served};
pub use grant::{Granted, Lifted};
pub use install::{Installation, Replacing};

pub struct Admin<'a> {
    pub catalog: &'a Catalog,
    pub environment: Environment,
}

/// What an edit starts from where there is no config.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    /// The default config's grants are not carried over, as the admin never chose them.
    Afresh,
    FromWhatIsServed,
}

impl Admin<'_> {
    /// Changes the config, and keeps whatever is served now.
    pub fn edit<T>(&self, change: impl FnOnce(&Config, &mut Editor) -> Result<T>) -> Result<T> {
        self.edit_from(Start::FromWhatIsServed, change)
    }

    /// Changes the config file as one step: concurrent commands take turns, and a failure writes nothing.
    fn edit_from<T>(&self, start: Start, change: impl FnOnce(&Config, &mut Editor) -> Result<T>) -> Result<T> {
        let home = &self.catalog.home;
        let path = Trail::of(&home.config_file()).end;
        let cannot_write = || format!("cannot write {}", path.display());
        let _others_wait = locks::lock_folder(&path.with_file_name("")).with_context(cannot_write)?;
        let (config, stamp) = self.starting_config(start)?;
        let mut editor = Editor::new(&config, home)?;
        let outcome = change(&config, &mut editor)?;

        // A file still holds its secret when no grant names it any more.
        let (before, after) = (config.protected(home).private, editor.config()?.protected(home).private);
        for file in before.difference(&after).filter(|file| file.exists()) {
            editor.add_item(&["protected"], with_tilde(file).unwrap_or(file.to_string_lossy().into()).into())?;
        }
        // An upgrade is then in with its one rename, and cannot fail afterwards for want of room.
        if editor.text() != config.source.text() {
            ensure!(Stamp::of(&home.config_file()) == stamp, "{} was saved meanwhile; try again", path.display());
            file::write(home, &editor.text()).with_context(cannot_write)?;
        }
        Ok(outcome)
    }

    fn starting_config(&self, start: Start) -> Result<(Config, Option<Stamp>)> {
        let home = &self.catalog.home;
        if home.has_other_config() && !file::has_been(home) && !home.config_file().exists() {
            return Ok((Config::default(), None));
        }
        let (found, stamp) = file::read_settled(home)?;
        let config = match (found, start) {
            (Found::Config(config), _) => *config,
            (_, Start::Afresh) => Config::default(),
            (Found::Never, _) => self.catalog.default_config()?,
            // Any config at all would let flags and variables count again.
            (Found::Gone, _) => bail!(file::gone(home)),
        };
        Ok((config, stamp))
    }

    /// As it would be without the machine's policy, which may be lifted.
    fn bind(&self, installed: &Installed, config: &Config) -> Result<Plugin> {
        self.bind_under(None, installed, config)
    }

    fn bind_under(&self, ceiling: Option<&Ceiling>, installed: &Installed, config: &Config) -> Result<Plugin> {
        Plugin::bind(installed, config, &self.environment, &self.catalog.home, ceiling).map_err(anyhow::Error::msg)
    }

    /// What a plain `serve` would list, with `changed` in place of the plugin of its name.
    fn served(&self, config: &Config, changed: Option<&Installed>) -> Result<Served> {
        let run = Run { environment: self.environment.clone(), ..Run::default() };
        served::decide(config, &run, &Changed { catalog: self.catalog, changed }, &self.catalog.home, None)
    }

    /// Holds and packages change under this lock, which is taken before the config's.
    fn lock_packages(&self) -> Result<std::fs::File> {
        let folder = self.catalog.home.packages();
        locks::lock_folder(&folder).with_context(|| format!("cannot write to {}", folder.display()))
    }
}

/// Fails if a plugin that was served has lost a name to another.
fn check_names_are_kept(before: &Served, after: &Served) -> Result<()> {
    let mut clashes = after.failures.iter().filter(|failure| failure.cause == Cause::Clash);
    match clashes.find(|clash| before.plugin(&clash.plugin).is_some()) {
        Some(clash) => bail!("nothing was changed, as {} would no longer be served: {}", clash.plugin, clash.reason),
        None => Ok(()),
    }
}

fn clash_of(served: &Served, package: &Arc<Package>) -> Option<String> {
    let mut clashes = served.failures.iter().filter(|failure| failure.cause == Cause::Clash);
    clashes.find(|clash| clash.plugin == package.name()).map(|clash| clash.reason.clone())
}

struct Changed<'a> {
    catalog: &'a Catalog,
    changed: Option<&'a Installed>,
}

impl Packages for Changed<'_> {
    fn load(&self, name: &str, config: &Config) -> Result<Installed> {
        match self.changed.filter(|changed| changed.package.name() == name) {
            Some(changed) => Ok(changed.clone()),
            None => self.catalog.load(name, config),
        }
    }

    fn is_built_in(&self, name: &str) -> bool {
        self.catalog.is_built_in(name)
    }
}
