//! `paths.SLOT`: a file or folder that a plugin's programs reach, and the plugin itself does not.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use bulkhead_manifest::Manifest;
use serde::Serialize;

use super::{Context, Cutter, Finding, Grant, Reading, Request, Supplied, Typed, Unfit, meet_entries};
use crate::advisor::Advisor;
use crate::key::Kind;
use crate::rules::{Allowed, Place, Slots};
use crate::source::KeyFault;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Paths {
    bound: BTreeMap<String, Bound>,
    /// Where the slots lead, or would if none were on hold or revoked.
    for_programs_only: BTreeSet<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
struct Bound {
    path: PathBuf,
    /// The admin named it, so it ought to exist.
    is_named: bool,
}

impl Paths {
    /// It need not exist.
    pub fn of(&self, slot: &str) -> Option<&PathBuf> {
        self.bound.get(slot).map(|bound| &bound.path)
    }

    pub fn for_programs_only(&self) -> &BTreeSet<PathBuf> {
        &self.for_programs_only
    }
}

impl Grant for Paths {
    const KIND: Kind = Kind::Paths;
    type Config = BTreeMap<String, PathBuf>;
    type Ceiling = Slots<Allowed<Place>>;

    fn bind(config: &Self::Config, context: &Context) -> Result<Self, KeyFault> {
        context.check_slots(Self::KIND, config, &context.manifest.paths)?;
        if let Some((slot, _)) = config.iter().find(|(_, path)| path.as_os_str().is_empty()) {
            return Err(KeyFault::new(["paths", slot], "the path is empty"));
        }
        let in_force = context.manifest.paths.iter().filter(|(name, _)| !context.is_held(Self::KIND, name));
        let bound = in_force.filter_map(|(name, slot)| {
            let path = match (config.get(name), context.supplied(&(&Self::KIND.key(name)).into(), slot.env.as_deref()))
            {
                (Some(path), _) => path.clone(),
                (None, Supplied::Value { value, .. }) => value.into(),
                (None, Supplied::Nothing) if context.is_from_build => slot.default.as_ref()?.into(),
                (None, _) => return None,
            };
            Some((name.clone(), Bound { path: context.home.config_path(&path), is_named: config.contains_key(name) }))
        });
        let fallbacks = context.manifest.paths.values().flat_map(|slot| {
            let from_variable = slot.env.as_deref().and_then(|variable| context.environment.get(variable));
            from_variable.into_iter().chain(slot.default.as_deref()).map(PathBuf::from)
        });
        let possible = config.values().cloned().chain(fallbacks).map(|path| context.home.config_path(&path));
        Ok(Self { bound: bound.collect(), for_programs_only: possible.collect() })
    }

    fn cut(&mut self, ceiling: &Self::Ceiling, context: &Context, cutter: &mut Cutter) -> Result<(), Unfit> {
        cutter.check_names(Self::KIND, ceiling.keys(), context.manifest.paths.keys())?;
        for slot in context.manifest.paths.keys() {
            let (key, allowed) = (Self::KIND.key(slot), Cutter::rule(ceiling, slot));
            cutter.describe(&key, &allowed);
            let kept = self
                .bound
                .remove(slot)
                .and_then(|bound| Some(Bound { path: cutter.place(&key, "the path", bound.path, &allowed)?, ..bound }));
            self.bound.extend(kept.map(|bound| (slot.clone(), bound)));
        }
        Ok(())
    }

    fn meet(&self, other: &Self) -> Self {
        Self {
            bound: meet_entries(&self.bound, &other.bound, |own, other| (own.path == other.path).then(|| own.clone())),
            for_programs_only: &self.for_programs_only | &other.for_programs_only,
        }
    }

    fn exceeds(&self, other: &Self) -> bool {
        self.meet(other).bound != self.bound
    }

    fn requests(manifest: &Manifest) -> Vec<Request> {
        let requests = manifest.paths.iter().map(|(name, slot)| {
            let summary = format!("give its programs a path: {}", slot.description);
            Request::new(Self::KIND.key(name), summary, slot.default.as_deref().unwrap_or("PATH"), None::<String>)
        });
        requests.collect()
    }

    fn read(_: &Manifest, key: &[&str], typed: &Typed) -> Result<Reading> {
        Ok(match key {
            [slot] => Reading::whole(typed.compound_or_path()?).renewing(slot),
            _ => Reading::whole(typed.literal()),
        })
    }

    fn has_fallback(manifest: &Manifest, key: &[&str]) -> bool {
        matches!(key, [slot] if manifest.paths.get(*slot).is_some_and(|slot| slot.env.is_some() || slot.default.is_some()))
    }

    fn granted(&self, slot: &str, _: &Advisor) -> Vec<String> {
        self.of(slot).iter().map(|path| path.display().to_string()).collect()
    }

    fn diagnose(&self, slot: &str, advisor: &Advisor) -> Vec<Finding> {
        let missing = self.bound.get(slot).filter(|bound| bound.is_named && !bound.path.exists());
        let regrant = advisor.grant_command(Self::KIND.key(slot), "PATH");
        Vec::from_iter(missing.map(|bound| {
            Finding::failed(format!("{} does not exist. Create it, or run: {regrant}", bound.path.display()))
        }))
    }
}
