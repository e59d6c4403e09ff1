use std::fs::File;

use anyhow::{Context, Result, anyhow, ensure};
use bulkhead_manifest::Manifest;
use bulkhead_signing::PublicKey;
use bulkhead_sys::files;
use semver::Version;

use super::{Admin, Start, check_names_are_kept, clash_of};
use crate::catalog::Installed;
use crate::ceiling::Ceiling;
use crate::config::{Config, Editor};
use crate::holds::Holds;
use crate::package::Package;
use crate::plugin::Plugin;

/// What the admin allows a package to replace.
#[derive(Clone, Copy, Default)]
pub struct Replacing {
    pub newer_version: bool,
    pub other_publisher: bool,
    /// It may have a key that its publisher has since moved on from.
    pub later_key: bool,
}

/// An install that has been checked, and has changed nothing yet.
pub struct Installation {
    pub plugin: Plugin,
    /// Why it is not served beside the configured plugins.
    pub clash: Option<String>,
    /// It has a table in the config, or gets one.
    pub is_configured: bool,
    new: Installed,
    old: Option<Installed>,
    _other_installs_wait: File,
}

impl Installation {
    pub fn replaced(&self) -> Option<&Manifest> {
        self.old.as_ref().map(|old| &old.package.manifest)
    }
}

impl Admin<'_> {
    pub fn prepare_install(&self, package: Package, replacing: Replacing) -> Result<Installation> {
        let (home, name) = (&self.catalog.home, package.name().to_owned());
        ensure!(!self.catalog.is_built_in(&name), "`{name}` is a built-in plugin, and cannot be replaced");
        Ceiling::of(home)?.iter().try_for_each(|ceiling| ceiling.admit(&package)).map_err(anyhow::Error::msg)?;
        let lock = self.lock_packages()?;
        let (config, _) = self.starting_config(Start::FromWhatIsServed)?;
        let old = self.catalog.describe(&name).ok();
        let has_new_publisher = check_replacement(old.as_ref(), &package, &config, replacing)?;

        let is_first = old.is_none() && !home.package_file(&name).exists();
        let mut holds = match &old {
            Some(old) => old.holds.after_upgrade(&old.package, &package, &config),
            None if is_first => Holds::default(),
            // Without the old package, nobody can say what the config's grants were given for.
            None => Holds::everything(&package.manifest),
        };
        if has_new_publisher {
            holds = holds.for_new_publisher(&package.manifest);
        } else if let Some(old) = &old {
            holds.note_keys(old.package.verified.publisher(), package.verified.publisher());
        }
        let new = Installed { package: package.into(), holds };
        let plugin = self
            .bind(&new, &config)
            .map_err(|fault| anyhow!("the config does not fit this version, so nothing was installed: {fault}"))?;

        // An upgrade does not bring back a plugin that is not configured.
        let had_table = config.plugins.contains_key(&name);
        let gets_table = had_table || (is_first && !config.has_revoked(&name));
        let mut editor = Editor::new(&config, home)?;
        if gets_table {
            editor.add_plugin(&name)?;
        }
        let served = self.served(&editor.config()?, Some(&new))?;
        check_names_are_kept(&self.served(&config, None)?, &served)?;
        let clash = clash_of(&served, &new.package);
        // With a table it would take the names over as soon as their plugin was revoked.
        let is_configured = had_table || (gets_table && clash.is_none());
        Ok(Installation { plugin, clash, is_configured, new, old, _other_installs_wait: lock })
    }

    /// The rename is the one step that switches versions. Each version has its holds on record before that.
    pub fn install(&self, installation: &Installation) -> Result<()> {
        let (home, Installed { package, holds }) = (&self.catalog.home, &installation.new);
        let write = || {
            let unrecorded = installation.old.iter().filter(|old| !Holds::file(home, &old.package).exists());
            unrecorded.into_iter().try_for_each(|old| old.holds.write(home, &old.package))?;
            holds.write(home, package)?;
            let replaced = installation.old.iter().map(|old| &old.package.verified);
            for old in replaced.filter(|old| old.bytes() != package.verified.bytes()) {
                files::write_atomically(&home.earlier_package_file(package.name()), old.bytes())?;
            }
            files::write_atomically(&home.package_file(package.name()), package.verified.bytes())
        };
        write().with_context(|| format!("cannot write to {}", home.packages().display()))?;
        self.edit(|config, editor| {
            let (name, publisher) = (package.name(), package.verified.publisher().to_string());
            match installation.is_configured && !config.has_revoked(name) {
                true => editor.set(&["plugins", name, "publisher"], publisher.into()),
                false => Ok(()),
            }
        })?;
        Ok(Holds::forget_others(home, package)?)
    }
}

/// Says whether the publisher changes.
fn check_replacement(old: Option<&Installed>, new: &Package, config: &Config, replacing: Replacing) -> Result<bool> {
    let (name, signer) = (new.name(), new.verified.publisher());
    // A key that is no longer trusted may have been stolen, so its word on the next one does not count.
    let is_succeeded = |old: &&Installed| {
        let key = old.package.verified.publisher();
        let is_named = old.package.next_key() == Some(signer) && config.trusts(&key);
        key == signer || is_named || (replacing.later_key && old.holds.has_key(signer))
    };
    let is_same =
        |key: &PublicKey| *key == signer || old.filter(is_succeeded).is_some_and(|old| old.is_by_publisher(*key));
    let (old, pinned) = (old.map(|old| &old.package), config.plugins.get(name).and_then(|plugin| plugin.publisher));
    let other_publisher = pinned.into_iter().chain(old.map(|old| old.verified.publisher())).find(|key| !is_same(key));
    if let Some(key) = other_publisher {
        ensure!(
            replacing.other_publisher,
            "{name} belongs to another publisher here, {key}. To replace it all the same, pass --allow-new-publisher"
        );
    }
    if let Some(installed) = old.map(|old| &old.manifest.version) {
        let is_older = Version::parse(&new.manifest.version)?.cmp_precedence(&Version::parse(installed)?).is_lt();
        ensure!(
            !is_older || replacing.newer_version,
            "{name} {installed} is installed, and this is older. To go back to it, pass --allow-downgrade"
        );
    }
    Ok(other_publisher.is_some())
}
