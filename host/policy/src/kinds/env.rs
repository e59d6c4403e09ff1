//! `env`: the server's variables that the host may read on a plugin's behalf.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bulkhead_manifest::Manifest;
use serde::Serialize;

use super::{Change, Context, Grant, Reading, Request, Typed, if_same, meet_entries};
use crate::advisor::Advisor;
use crate::key::Kind;
use crate::shorthand::List;
use crate::source::KeyFault;
use crate::text::unknown;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Env {
    allowed: BTreeSet<String>,
    /// The values that its programs get.
    passed: BTreeMap<String, String>,
}

impl Env {
    pub fn allowed(&self) -> &BTreeSet<String> {
        &self.allowed
    }

    pub fn passed(&self, variable: &str) -> Option<&String> {
        self.passed.get(variable)
    }
}

impl Grant for Env {
    const KIND: Kind = Kind::Env;
    type Config = Option<List<String>>;

    fn bind(config: &Self::Config, context: &Context) -> Result<Self, KeyFault> {
        let declared = context.manifest.variables();
        let mut in_force = config.iter().flat_map(|listed| listed.iter()).filter(|variable| context.may_read(variable));
        if let Some(variable) = in_force.find(|variable| !declared.contains(&variable.as_str())) {
            return Err(KeyFault::new(["env"], unknown("variable", variable, declared)));
        }
        let passed = passed(context.manifest).filter(|(variable, _)| context.may_read(variable));
        Ok(Self {
            allowed: declared.into_iter().filter(|variable| context.may_read(variable)).map(Into::into).collect(),
            passed: passed
                .filter_map(|(name, _)| Some((name.clone(), context.environment.get(name)?.into())))
                .collect(),
        })
    }

    fn meet(&self, other: &Self) -> Self {
        Self { allowed: &self.allowed & &other.allowed, passed: meet_entries(&self.passed, &other.passed, if_same) }
    }

    fn requests(manifest: &Manifest) -> Vec<Request> {
        let (uses, summary) = (uses(manifest), "use variables of the server's environment");
        Vec::from_iter((!uses.is_empty()).then(|| Request::new(Self::KIND.key(""), summary.into(), "VARIABLE", uses)))
    }

    fn compare(_: &str, old: &Manifest, new: &Manifest) -> Change {
        Change::between(&uses(old), &uses(new), PartialEq::eq)
    }

    fn read(_: &Manifest, _: &[&str], typed: &Typed) -> Result<Reading> {
        Ok(Reading::item(typed.literal()).renewing(""))
    }

    fn has_fallback(manifest: &Manifest, key: &[&str]) -> bool {
        key.is_empty() || matches!(key, [variable] if manifest.variables().contains(variable))
    }

    fn stays_revoked(_: &[&str]) -> bool {
        true
    }

    fn granted(&self, _: &str, _: &Advisor) -> Vec<String> {
        self.allowed.iter().cloned().collect()
    }
}

/// Each variable that a program gets, with that program's slot.
fn passed(manifest: &Manifest) -> impl Iterator<Item = (&String, &String)> {
    manifest.programs.iter().flat_map(|(program, slot)| {
        slot.confinements().flat_map(|confinement| &confinement.pass_env).map(move |name| (name, program))
    })
}

/// A variable's use matters: as a setting, the plugin sees its value.
fn uses(manifest: &Manifest) -> Vec<String> {
    let (settings, endpoints) = (manifest.settings.iter(), || manifest.endpoints.iter());
    let settings = settings.map(|(name, setting)| (&setting.env, format!("settings.{name}, which the plugin sees")));
    let origins = endpoints().map(|(name, slot)| (&slot.origin_env, format!("the origin of endpoints.{name}")));
    let keys = endpoints().map(|(name, slot)| (&slot.bearer_env, format!("the credential of endpoints.{name}")));
    let paths = manifest.paths.iter().map(|(name, slot)| (&slot.env, format!("paths.{name}")));
    let named = settings.chain(origins).chain(keys).chain(paths);
    let named = named.filter_map(|(name, purpose)| Some(format!("{} as {purpose}", name.as_ref()?)));
    let passed = passed(manifest).map(|(name, program)| format!("{name} as a variable of programs.{program}"));
    BTreeSet::from_iter(named.chain(passed)).into_iter().collect()
}
