//! `config.toml`: which plugins are served, and what each was granted.

mod assignment;
mod editor;
pub mod edits;
pub mod file;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use bulkhead_manifest::Limits;
use bulkhead_signing::PublicKey;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::grants::PluginConfig;
use crate::home::Home;
use crate::key::KeyPath;
use crate::protected::Protected;
use crate::shorthand::List;
use crate::source::{KeyFault, Source};
pub use assignment::{Assignment, loggable};
pub use editor::Editor;
use file::Found;

pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    version: Option<u32>,
    /// Files that no grant reaches.
    protected: List<PathBuf>,
    /// Limits for every plugin.
    pub limits: Limits,
    pub server: ServerConfig,
    pub audit: AuditConfig,
    /// Trusted publishers, each under a name of the admin's choice.
    pub trust: BTreeMap<String, PublicKey>,
    /// In the file's order.
    pub plugins: IndexMap<String, PluginConfig>,
    revoked: BTreeMap<String, Revoked>,
    #[serde(skip)]
    pub source: Source,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerConfig {
    memory_mb: Option<NonZeroU32>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditConfig {
    /// Also write each record to stderr.
    pub stderr: bool,
    /// And to the system's log.
    pub system_log: bool,
    max_mb: Option<NonZeroU32>,
}

/// What `revoke` took from one plugin. No flag, variable or default brings that back.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "expected `true` for the whole plugin, or a list of its keys")]
enum Revoked {
    Whole(bool),
    Keys(Vec<KeyPath>),
}

impl Config {
    pub fn parse(source: Source) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let parsed = toml::from_str::<Self>(source.text());
        // A newer format has keys that are unknown here, and its number explains that better.
        let version = match &parsed {
            Ok(config) => config.version,
            Err(_) => toml::from_str::<Versioned>(source.text()).ok().map(|config| config.version),
        };
        let newer = || format!("this Bulkhead reads only version {FORMAT_VERSION}; upgrade it");
        ensure!(
            version.is_none_or(|version| version == FORMAT_VERSION),
            source.explain(&KeyFault::new(["version"], newer()))
        );
        let config = parsed.map_err(|error| anyhow::Error::msg(source.explain_syntax(&error)))?;
        Ok(Self { source, ..config })
    }

    pub fn trusts(&self, publisher: &PublicKey) -> bool {
        self.trust.values().any(|trusted| trusted == publisher)
    }

    /// A table that has been written for it since counts as a grant.
    pub fn has_revoked(&self, plugin: &str) -> bool {
        matches!(self.revoked.get(plugin), Some(Revoked::Whole(true))) && !self.plugins.contains_key(plugin)
    }

    pub fn revoked_keys(&self, plugin: &str) -> &[KeyPath] {
        match self.revoked.get(plugin) {
            Some(Revoked::Keys(keys)) => keys,
            _ => &[],
        }
    }

    pub(crate) fn protected(&self, home: &Home) -> Protected {
        let listed = Protected::for_files(self.protected.iter().map(|file| home.config_path(file)));
        self.plugins.values().fold(listed, |protected, plugin| protected.and(&plugin.relies_on(home)))
    }

    /// This config with a run's `--grant` flags, as far as they give nothing that has been revoked.
    pub(crate) fn with_flags(&self, flags: &[Assignment], home: &Home) -> Result<Self> {
        let (file, mut editor) = (Editor::new(self, home)?, Editor::new(self, home)?);
        let is_revoked = |flag: &&Assignment| {
            let revoked = self.revoked_keys(&flag.plugin);
            self.has_revoked(&flag.plugin)
                || flag.item().is_some_and(|item| revoked.iter().any(|key| key.covers(&item)))
        };
        flags.iter().filter(|flag| !is_revoked(flag)).try_for_each(|flag| editor.grant(flag))?;
        for plugin in self.revoked.keys() {
            for key in self.revoked_keys(plugin).iter().filter(|key| !file.has(plugin, key)) {
                editor.remove_key(plugin, key);
            }
        }
        editor.config()
    }

    /// What the flags alone would make the host rely on, revoked or not.
    pub(crate) fn protected_by_flags(flags: &[Assignment], home: &Home) -> Protected {
        Self::default().with_flags(flags, home).map(|config| config.protected(home)).unwrap_or_default()
    }
}

impl ServerConfig {
    /// For all calls together.
    pub fn memory_bytes(self) -> u64 {
        self.memory_mb.map_or(512, |limit| u64::from(limit.get())) << 20
    }

    pub fn at_most(self, largest: Self) -> Self {
        if largest.memory_mb.is_some() && largest.memory_bytes() < self.memory_bytes() { largest } else { self }
    }
}

impl AuditConfig {
    /// The oldest records go when the log grows past this.
    pub fn max_bytes(self) -> u64 {
        self.max_mb.map_or(64, |limit| u64::from(limit.get())) << 20
    }

    /// The most that any config of the home keeps. It fails while one cannot be read, as that may keep more.
    pub fn max_bytes_of_all(self, home: &Home) -> Result<u64> {
        let mut most = self.max_bytes();
        // A pipe can be read only once.
        let is_file = |home: &&Home| home.config_file().metadata().map_or(true, |entry| entry.is_file());
        for home in file::others(home).iter().chain([home]).filter(is_file) {
            ensure!(file::has_settled(home), "{} has just been edited", home.config_file().display());
            most = most.max(match file::read(home)? {
                Found::Config(config) => config.audit.max_bytes(),
                Found::Never => Self::default().max_bytes(),
                Found::Gone => bail!(file::gone(home)),
            });
        }
        Ok(most)
    }

    /// The setting that keeps more of each.
    pub(crate) fn fullest(self, other: Self) -> Self {
        let max_mb = if other.max_bytes() > self.max_bytes() { other.max_mb } else { self.max_mb };
        Self { stderr: self.stderr || other.stderr, system_log: self.system_log || other.system_log, max_mb }
    }
}
