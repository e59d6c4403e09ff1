//! The grants that an upgrade has put on hold, because the new version may use them for more.
//!
//! They are kept beside the package and not in the config, since several configs can share one home.

mod changes;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Result, ensure};
use bulkhead_manifest::{Manifest, SchemaText};
use bulkhead_signing::{Digest, PublicKey};
use bulkhead_sys::{files, paths, private};
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::grants::{self, Rules};
use crate::home::Home;
use crate::key::Key;
use crate::kinds::Renewed;
use crate::package::Package;
pub use changes::changes;
use changes::more;

const FORMAT_VERSION: u32 = 1;
const REMEMBERED_VERSIONS: usize = 16;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Holds {
    format: u32,
    /// A key that the manifest no longer has stays here, in case a later version brings it back.
    keys: BTreeSet<Key>,
    #[serde(default)]
    renewed: BTreeMap<Key, Renewed>,
    #[serde(default)]
    baselines: Vec<Baseline>,
    /// Oldest first.
    #[serde(default)]
    earlier: Vec<Earlier>,
    /// The keys of a publisher who has named one after the other, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    succession: Vec<PublicKey>,
    /// Why the record could not be used, so that everything is held.
    #[serde(skip)]
    pub fault: Option<String>,
}

/// The manifest that some held keys were last in force for.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Baseline {
    keys: BTreeSet<Key>,
    manifest: Manifest,
}

/// A version that has been replaced, and what was in force for it.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Earlier {
    package: String,
    /// One grant can bear on another, as a variable gives an origin, so this is a digest of them all.
    grants: String,
    keys: BTreeSet<Key>,
}

impl Default for Holds {
    fn default() -> Self {
        let (keys, renewed, baselines, earlier, succession) = Default::default();
        Self { format: FORMAT_VERSION, keys, renewed, baselines, earlier, succession, fault: None }
    }
}

impl Holds {
    /// A package that was only ever copied into place has no record, and no holds.
    pub(crate) fn read(home: &Home, package: &Package) -> Self {
        let (file, name) = (Self::file(home, package), package.name());
        let read = || -> Result<Self> {
            let was_installed = || installed_note(home, name).exists() || !records(home, name).is_empty();
            if file.symlink_metadata().is_err() && !was_installed() {
                return Ok(Self::default());
            }
            private::check_not_open_to_changes(&file, &fs::metadata(&file)?)?;
            let holds: Self = serde_json::from_slice(&fs::read(&file)?)?;
            ensure!(holds.format == FORMAT_VERSION, "it has a newer format; upgrade Bulkhead");
            Ok(holds)
        };
        read().unwrap_or_else(|fault| Self {
            fault: Some(format!("cannot use {}: {fault:#}", file.display())),
            ..Self::everything(&package.manifest)
        })
    }

    pub(crate) fn everything(manifest: &Manifest) -> Self {
        let mut keys: BTreeSet<Key> = grants::keys(manifest).into_iter().collect();
        // A tool that is on hold needs no approval besides.
        keys.retain(|key| key.kind != crate::key::Kind::Approval);
        Self { keys, ..Self::default() }
    }

    pub(crate) fn file(home: &Home, package: &Package) -> PathBuf {
        home.packages().join(format!("{}.held.{}", package.name(), package.verified.digest()))
    }

    pub(crate) fn write(&self, home: &Home, package: &Package) -> io::Result<()> {
        files::write_atomically(&Self::file(home, package), &serde_json::to_vec(self)?)?;
        match installed_note(home, package.name()) {
            note if note.exists() => Ok(()),
            note => files::write_atomically(&note, b""),
        }
    }

    pub(crate) fn forget_others(home: &Home, package: &Package) -> io::Result<()> {
        let kept = Self::file(home, package);
        records(home, package.name()).iter().filter(|file| **file != kept).try_for_each(fs::remove_file)
    }

    pub(crate) fn forget(home: &Home, plugin: &str) -> io::Result<()> {
        records(home, plugin).iter().chain([&installed_note(home, plugin)]).try_for_each(|file| files::remove(file))
    }

    pub(crate) fn held(&self) -> BTreeMap<Key, Renewed> {
        self.keys.iter().map(|key| (key.clone(), self.renewed.get(key).cloned().unwrap_or_default())).collect()
    }

    /// The held keys that this manifest has.
    pub fn of(&self, manifest: &Manifest) -> BTreeSet<Key> {
        match self.keys.is_empty() {
            true => BTreeSet::new(),
            false => grants::keys(manifest).into_iter().filter(|key| self.keys.contains(key)).collect(),
        }
    }

    /// What `manifest` may do under a held key beyond what that was granted for, or else all that it may do.
    pub fn what_is_new(&self, key: &Key, manifest: &Manifest) -> Vec<String> {
        let new = more(key, self.baseline(key), manifest);
        if new.is_empty() { more(key, None, manifest) } else { new }
    }

    pub(crate) fn lift(&mut self, key: &Key) {
        self.keys.remove(key);
        self.renewed.remove(key);
        self.baselines.retain_mut(|baseline| {
            baseline.keys.remove(key);
            !baseline.keys.is_empty()
        });
    }

    /// Puts one item of a held list back in force. The hold ends once all of them are.
    pub(crate) fn renew(&mut self, key: &Key, item: String, all: &[String]) {
        let renewed = self.renewed.entry(key.clone()).or_default();
        renewed.insert(item);
        if all.iter().all(|item| renewed.contains(item)) {
            self.lift(key);
        }
    }

    /// The holds of `new`, when it replaces `old`, whose holds these are.
    pub(crate) fn after_upgrade(&self, old: &Package, new: &Package, config: &Config) -> Self {
        let (digest, granted) = (new.verified.digest().to_string(), digest_of_grants(config, new.name()));
        let returning = self.earlier.iter().find(|earlier| earlier.package == digest && earlier.grants == granted);
        let (had, has) = (grants::keys(&old.manifest), grants::keys(&new.manifest));
        let mut next = Self { succession: self.succession.clone(), ..Self::default() };
        for key in BTreeSet::from_iter(self.keys.iter().chain(&had).chain(&has)) {
            let baseline = if self.keys.contains(key) { self.baseline(key) } else { Some(&old.manifest) };
            let is_covered_by = |manifest| more(key, Some(manifest), &new.manifest).is_empty();
            let is_covered = || {
                baseline.is_some_and(is_covered_by) && (!self.renewed.contains_key(key) || is_covered_by(&old.manifest))
            };
            let is_back = || returning.is_some_and(|earlier| earlier.keys.contains(key));
            if !has.contains(key) || !(is_covered() || is_back()) {
                next.hold(key, baseline);
                let stays_renewed = self.renewed.get(key).filter(|_| has.contains(key) && is_covered_by(&old.manifest));
                next.renewed.extend(stays_renewed.map(|renewed| (key.clone(), renewed.clone())));
            }
        }
        let in_force = had.into_iter().filter(|key| !self.keys.contains(key));
        let replaced =
            Earlier { package: old.verified.digest().to_string(), grants: granted, keys: in_force.collect() };
        let others = self.earlier.iter().filter(|earlier| earlier.package != replaced.package).cloned();
        next.earlier = others.collect();
        next.earlier.push(replaced);
        next.earlier.drain(..next.earlier.len().saturating_sub(REMEMBERED_VERSIONS));
        next
    }

    /// Nothing was granted to this publisher, whatever it asks for.
    pub(crate) fn for_new_publisher(mut self, manifest: &Manifest) -> Self {
        self.keys.extend(grants::requests(manifest).into_iter().map(|request| request.key));
        self.baselines.iter_mut().for_each(|baseline| baseline.keys.retain(|key| !Rules::of(key.kind).is_capability));
        Self { renewed: BTreeMap::new(), earlier: Vec::new(), succession: Vec::new(), ..self }
    }

    /// Both are the same publisher's.
    pub(crate) fn note_keys(&mut self, old: PublicKey, new: PublicKey) {
        for key in [old, new] {
            if old != new && !self.has_key(key) {
                self.succession.push(key);
            }
        }
    }

    pub(crate) fn has_key(&self, key: PublicKey) -> bool {
        self.succession.contains(&key)
    }

    pub(crate) fn first_key(&self) -> Option<PublicKey> {
        self.succession.first().copied()
    }

    fn baseline(&self, key: &Key) -> Option<&Manifest> {
        self.baselines.iter().find(|baseline| baseline.keys.contains(key)).map(|baseline| &baseline.manifest)
    }

    fn hold(&mut self, key: &Key, baseline: Option<&Manifest>) {
        self.keys.insert(key.clone());
        let Some(mut manifest) = baseline.cloned() else { return };
        for tool in &mut manifest.tools {
            (tool.input_schema, tool.output_schema) = (SchemaText::default(), None);
        }
        let json = |manifest: &Manifest| serde_json::to_vec(manifest).expect("a manifest is plain data");
        match self.baselines.iter_mut().find(|known| json(&known.manifest) == json(&manifest)) {
            Some(known) => _ = known.keys.insert(key.clone()),
            None => self.baselines.push(Baseline { keys: [key.clone()].into(), manifest }),
        }
    }
}

fn digest_of_grants(config: &Config, plugin: &str) -> String {
    let mut table = config.source.text().parse::<toml::Table>().unwrap_or_default();
    // It changes with every version, and grants nothing.
    if let Some(own) = table.get_mut("plugins").and_then(|plugins| plugins.get_mut(plugin)?.as_table_mut()) {
        own.retain(|key, _| key != "source");
    }
    let own = ["plugins", "revoked"].map(|part| table.get(part).and_then(|plugins| plugins.get(plugin)));
    Digest::of(own.map(|own| own.map(ToString::to_string).unwrap_or_default()).join("\n")).to_string()
}

fn records(home: &Home, plugin: &str) -> Vec<PathBuf> {
    paths::entries_named(&home.packages(), &format!("{plugin}.held."))
}

/// With this, losing the record does not lift the holds.
fn installed_note(home: &Home, plugin: &str) -> PathBuf {
    home.seen().join(format!("plugin.{plugin}"))
}
