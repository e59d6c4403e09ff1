//! The grants that an upgrade has put on hold, because the new version asks for more under their keys.
//!
//! They are kept beside the package and not in the config, since several configs can share one home.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use bulkhead_signing::Digest;
use serde::{Deserialize, Serialize};

use crate::config::{List, PluginConfig};
use crate::home::{self, Home};

const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Held {
    /// Keys of the plugin's config, and `approval.TOOL` for a tool that no longer asks for approval itself.
    pub keys: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    keys: BTreeSet<String>,
}

impl Held {
    pub fn read(home: &Home, plugin: &str, package: Digest) -> Result<Self> {
        let file = file(home, plugin, package);
        let read = || match fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            bytes => {
                let Stored { format, keys } = serde_json::from_slice(&bytes?)?;
                ensure!(format == FORMAT_VERSION, "it has a newer format; upgrade Bulkhead");
                Ok(Self { keys })
            }
        };
        read().with_context(|| format!("cannot read {}", file.display()))
    }

    pub fn write(&self, home: &Home, plugin: &str, package: Digest) -> io::Result<()> {
        let stored = Stored { format: FORMAT_VERSION, keys: self.keys.clone() };
        home::write_atomically(&file(home, plugin, package), &serde_json::to_vec(&stored)?)
    }

    pub fn forget_all_but(home: &Home, plugin: &str, package: Option<Digest>) -> io::Result<()> {
        let kept = package.map(|package| file(home, plugin, package));
        let files = home::files_named(&home.packages(), &format!("{plugin}.held."));
        files.into_iter().filter(|file| Some(file) != kept.as_ref()).try_for_each(fs::remove_file)
    }

    /// The held key that a grant of `granted` answers.
    pub fn answered_by(&self, granted: &str) -> Option<String> {
        self.keys.iter().find(|key| format!("{granted}.").starts_with(&format!("{key}."))).cloned()
    }

    /// The config as if the held keys were not in it.
    pub fn apply(&self, mut config: PluginConfig) -> PluginConfig {
        for key in &self.keys {
            match key.split_once('.').unwrap_or((key, "")) {
                ("dirs", slot) => _ = config.dirs.remove(slot),
                ("endpoints", slot) => _ = config.endpoints.remove(slot),
                ("programs", slot) => _ = config.programs.remove(slot),
                ("paths", slot) => _ = config.paths.remove(slot),
                ("ports", slot) => _ = config.ports.remove(slot),
                ("approval", tool) => config.approval.require_unless_waived(tool),
                _ => config.env = Some(List::default()),
            }
        }
        config
    }
}

fn file(home: &Home, plugin: &str, package: Digest) -> PathBuf {
    home.packages().join(format!("{plugin}.held.{package}"))
}
