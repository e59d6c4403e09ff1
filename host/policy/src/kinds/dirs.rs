//! `dirs.SLOT`: folders. Where two grants hold a path, the more specific one decides.

mod ceiling;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bulkhead_manifest::{Access, Manifest};
use bulkhead_sys::paths::real_path;
use bulkhead_sys::whereabouts::Whereabouts;
use serde::{Deserialize, Serialize};

use super::{Change, Context, Cutter, Finding, Grant, Reading, Request, Typed, Unfit};
use crate::advisor::Advisor;
use crate::key::Kind;
use crate::rules::{Allowed, Slots};
use crate::shorthand::{List, Short};
use crate::source::KeyFault;
use ceiling::AllowedFolder;

/// One folder in the config.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Folder {
    path: PathBuf,
    /// Cuts a slot that asks to write down to reading.
    #[serde(default)]
    read_only: bool,
}

impl From<String> for Folder {
    fn from(path: String) -> Self {
        Self { path: path.into(), read_only: false }
    }
}

/// Paths are as the config spells them, and need not exist.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Dirs {
    slots: BTreeMap<String, Vec<Root>>,
    /// Those marked `read_only`, in any slot, on hold or not. No folder around one lets a plugin write in it.
    sealed: BTreeSet<PathBuf>,
    /// The others that are on hold. They give nothing now, and come back with an earlier version.
    dormant: BTreeSet<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Root {
    pub path: PathBuf,
    pub access: Access,
    /// The manifest asks for more.
    is_cut: bool,
}

impl Dirs {
    pub fn of(&self, slot: &str) -> &[Root] {
        self.slots.get(slot).map_or(&[], Vec::as_slice)
    }

    pub fn all(&self) -> impl Iterator<Item = &Root> {
        self.slots.values().flatten()
    }

    pub fn writable(&self) -> impl Iterator<Item = &PathBuf> {
        self.all().filter(|root| root.access == Access::Write).map(|root| &root.path)
    }

    pub fn sealed(&self) -> &BTreeSet<PathBuf> {
        &self.sealed
    }

    pub(crate) fn dormant(&self) -> &BTreeSet<PathBuf> {
        &self.dormant
    }

    /// The folder that decides on a path, which is free of links, as `roots` are.
    pub(crate) fn deciding(&self, roots: &[Root], path: &Path) -> Option<Root> {
        let around = roots.iter().filter(|root| path.starts_with(&root.path));
        let root = around.max_by_key(|root| (root.path.as_os_str().len(), root.access == Access::Read))?;
        let mut sealed = self.sealed.iter().map(|sealed| real_path(sealed));
        match sealed.find(|sealed| Whereabouts::of(path).is_in(sealed) && !root.path.starts_with(sealed)) {
            Some(path) if root.access == Access::Write => Some(Root { path, access: Access::Read, is_cut: true }),
            _ => Some(root.clone()),
        }
    }

    pub(crate) fn access(&self, slot: &str, path: &Path) -> Option<Access> {
        let roots: Vec<_> = self.of(slot).iter().map(|root| root.at(real_path(&root.path))).collect();
        self.deciding(&roots, &real_path(path)).map(|root| root.access)
    }
}

impl Root {
    pub(crate) fn at(&self, path: PathBuf) -> Self {
        Self { path, ..*self }
    }
}

impl Grant for Dirs {
    const KIND: Kind = Kind::Dirs;
    type Config = BTreeMap<String, List<Short<Folder>>>;
    type Ceiling = Slots<Allowed<AllowedFolder>>;

    /// A relative path starts from the config's own folder.
    fn bind(config: &Self::Config, context: &Context) -> Result<Self, KeyFault> {
        context.check_slots(Self::KIND, config, &context.manifest.dirs)?;
        let located = |folder: &Folder| context.home.config_path(&folder.path);
        let mut slots = BTreeMap::new();
        for (name, slot) in &context.manifest.dirs {
            let in_force = config.get(name).into_iter().flat_map(|folders| folders.iter()).filter(|folder| {
                context.admits(Self::KIND, name, || real_path(&located(folder)).to_string_lossy().into())
            });
            let folders: Vec<_> = in_force.collect();
            if slot.single && folders.len() > 1 {
                return Err(KeyFault::new(["dirs", name], "this slot takes one folder"));
            }
            if folders.iter().any(|folder| folder.path.as_os_str().is_empty()) {
                return Err(KeyFault::new(["dirs", name], "the path is empty"));
            }
            let roots = folders.into_iter().map(|folder| {
                let access = if folder.read_only { Access::Read } else { slot.access };
                Root { path: located(folder), access, is_cut: access < slot.access }
            });
            slots.insert(name.clone(), roots.collect());
        }
        let sealed = config.values().flat_map(|folders| folders.iter()).filter(|folder| folder.read_only);
        let held = config.iter().filter(|(slot, _)| context.is_held(Self::KIND, slot));
        let dormant = held.flat_map(|(_, folders)| folders.iter()).filter(|folder| !folder.read_only);
        Ok(Self {
            slots,
            sealed: sealed.map(|folder| located(folder)).collect(),
            dormant: dormant.map(|folder| located(folder)).collect(),
        })
    }

    fn cut(&mut self, ceiling: &Self::Ceiling, context: &Context, cutter: &mut Cutter) -> Result<(), Unfit> {
        cutter.check_names(Self::KIND, ceiling.keys(), context.manifest.dirs.keys())?;
        for (slot, declared) in &context.manifest.dirs {
            let rule = Cutter::rule(ceiling, slot);
            cutter.describe(&Self::KIND.key(slot), &rule);
            if let Some(allowed) = rule.list(cutter.allows_unlisted) {
                self.keep_within(slot, declared.single, allowed, cutter);
            }
        }
        Ok(())
    }

    fn meet(&self, other: &Self) -> Self {
        let slots = self.slots.iter().map(|(slot, own)| {
            let others = other.of(slot).iter().filter(|root| own.iter().all(|own| own.path != root.path));
            let roots = own.iter().chain(others).filter_map(|root| {
                let access = self.access(slot, &root.path).min(other.access(slot, &root.path))?;
                Some(Root { access, is_cut: root.is_cut || access < root.access, ..root.clone() })
            });
            (slot.clone(), roots.collect())
        });
        Self { slots: slots.collect(), sealed: &self.sealed | &other.sealed, dormant: self.dormant.clone() }
    }

    fn exceeds(&self, other: &Self) -> bool {
        let borders = || self.all().chain(other.all()).map(|root| &root.path).chain(&other.sealed);
        self.slots.keys().any(|slot| borders().any(|path| self.access(slot, path) > other.access(slot, path)))
    }

    fn requests(manifest: &Manifest) -> Vec<Request> {
        let requests = manifest.dirs.iter().map(|(name, slot)| {
            let verb = if slot.access == Access::Write { "read and write" } else { "read" };
            let summary = format!("{verb} a folder: {}", slot.description);
            Request::new(Self::KIND.key(name), summary, "FOLDER", rights(manifest, name))
        });
        requests.collect()
    }

    fn compare(slot: &str, old: &Manifest, new: &Manifest) -> Change {
        Change::between(&rights(old, slot), &rights(new, slot), Right::covers)
    }

    fn read(manifest: &Manifest, key: &[&str], typed: &Typed) -> Result<Reading> {
        Ok(match key {
            [slot] if manifest.dirs.get(*slot).is_some_and(|slot| slot.single) => {
                Reading::whole(typed.compound_or_path()?).renewing(slot)
            }
            [slot] => Reading::item(typed.compound_or_path()?).renewing(slot),
            _ => Reading::whole(typed.literal()),
        })
    }

    fn granted(&self, slot: &str, _: &Advisor) -> Vec<String> {
        let words = |root: &Root| format!("{}{}", root.path.display(), if root.is_cut { " (read-only)" } else { "" });
        self.of(slot).iter().map(words).collect()
    }

    fn diagnose(&self, slot: &str, advisor: &Advisor) -> Vec<Finding> {
        let regrant = advisor.grant_command(Self::KIND.key(slot), "FOLDER");
        let missing = self.of(slot).iter().filter(|root| !root.path.is_dir());
        missing
            .map(|root| {
                Finding::failed(format!("{} is not a folder. Create it, or run: {regrant}", root.path.display()))
            })
            .collect()
    }
}

#[derive(PartialEq)]
enum Right<'a> {
    Files {
        access: Access,
        suffix: Option<String>,
    },
    /// Only the plugin's programs write, where their shapes say.
    ProgramsWrite,
    CodePlace(&'a str),
    Query {
        file: &'a str,
        statement: &'a str,
    },
}

fn rights<'a>(manifest: &'a Manifest, name: &str) -> Vec<Right<'a>> {
    let slot = &manifest.dirs[name];
    let access = if slot.programs_write { Access::Read } else { slot.access };
    let suffixes = slot.suffixes.iter().map(|suffix| Some(suffix.to_lowercase()));
    let files = suffixes.chain(slot.suffixes.is_empty().then_some(None)).map(|suffix| Right::Files { access, suffix });
    let queries = manifest.databases.values().filter(|database| database.dir == name).flat_map(|database| {
        database.statements.values().map(|statement| Right::Query { file: &database.file, statement })
    });
    let code_places = slot.code_places.iter().map(|place| Right::CodePlace(place));
    files.chain((access < slot.access).then_some(Right::ProgramsWrite)).chain(code_places).chain(queries).collect()
}

impl Right<'_> {
    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Files { access, suffix }, Self::Files { access: wanted, suffix: ending }) => {
                let fits = |suffix: &String| ending.as_ref().is_some_and(|ending| ending.ends_with(suffix));
                access >= wanted && suffix.as_ref().is_none_or(fits)
            }
            (Self::CodePlace(own), Self::CodePlace(wanted)) => Path::new(wanted).starts_with(own),
            _ => self == other,
        }
    }
}

impl fmt::Display for Right<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Files { access, suffix } => {
                let verb = if *access == Access::Write { "write" } else { "read" };
                let files = suffix.as_ref().map_or("any file".into(), |suffix| format!("{suffix} files"));
                write!(formatter, "{verb} {files}")
            }
            Self::ProgramsWrite => formatter.write_str("let its programs write where their command lines say"),
            Self::CodePlace(place) => write!(formatter, "write {place}, a place that makes other programs run code"),
            Self::Query { file, statement } => write!(formatter, "query {file}: {statement}"),
        }
    }
}
