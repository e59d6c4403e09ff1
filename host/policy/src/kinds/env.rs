//! `env`: the server's variables that the host may read on a plugin's behalf.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bulkhead_manifest::Manifest;
use serde::Serialize;

use super::{Change, Context, Cutter, Grant, Reading, Request, Typed, Unfit, if_same, meet_entries};
use crate::advisor::Advisor;
use crate::key::Kind;
use crate::rules::{Allowed, Pattern};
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

    /// The granted variables that a team's policy does not allow.
    pub(crate) fn forbidden(allowed: &Allowed<Pattern>, context: &Context, cutter: &mut Cutter) -> Vec<String> {
        let (key, list) = (Self::KIND.key(""), allowed.list(cutter.allows_unlisted));
        let granted =
            BTreeSet::from_iter(context.manifest.variables()).into_iter().filter(|name| context.may_read(name));
        let forbidden = granted.filter(|name| list.is_some_and(|list| !list.iter().any(|pattern| pattern.fits(name))));
        let forbidden: Vec<String> = forbidden.map(Into::into).collect();
        // A built-in may read many that nobody has set.
        for name in forbidden
            .iter()
            .filter(|name| context.listed_variables.is_some() || context.environment.get(name).is_some())
        {
            cutter.admits(&key, format!("the variable {name}"), allowed, |_| false);
        }
        forbidden
    }
}

impl Grant for Env {
    const KIND: Kind = Kind::Env;
    type Config = Option<List<String>>;
    type Ceiling = Allowed<Pattern>;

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

    /// A variable feeds other grants, so [`Self::forbidden`] takes it away before any is bound.
    fn cut(&mut self, _: &Self::Ceiling, _: &Context, _: &mut Cutter) -> Result<(), Unfit> {
        Ok(())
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
