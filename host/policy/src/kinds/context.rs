//! What a kind of grant is bound with, besides its own part of the config.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_manifest::Manifest;
use bulkhead_signing::PublicKey;

use crate::environment::Environment;
use crate::home::Home;
use crate::key::{Key, KeyPath, Kind};
use crate::source::KeyFault;

/// The items of a list that have been granted again while the rest of it stays on hold.
pub type Renewed = BTreeSet<String>;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub manifest: &'a Manifest,
    /// Signed with the key of the built-ins, whose defaults the admin need not grant.
    pub is_from_build: bool,
    /// The first of the publisher's keys.
    pub publisher: PublicKey,
    pub home: &'a Home,
    pub environment: &'a Environment,
    /// The config's `env`.
    pub listed_variables: Option<&'a [String]>,
    /// Those that are granted, and that a team's policy does not allow.
    pub forbidden_variables: &'a [String],
    pub held: &'a BTreeMap<Key, Renewed>,
    pub revoked: &'a [KeyPath],
}

/// What a variable gives to a key that the config leaves open.
pub enum Supplied<'a> {
    Value {
        variable: &'a str,
        value: &'a str,
    },
    /// A default may stand in.
    Nothing,
    /// The key or its variable was taken away, and that must not bring a default into force.
    Withdrawn,
}

impl<'a> Context<'a> {
    pub fn is_held(&self, kind: Kind, slot: &str) -> bool {
        self.held.contains_key(&kind.key(slot))
    }

    /// Whether an item of a list is in force.
    pub fn admits(&self, kind: Kind, slot: &str, item: impl FnOnce() -> String) -> bool {
        self.held.get(&kind.key(slot)).is_none_or(|renewed| renewed.contains(&item()))
    }

    pub fn is_revoked(&self, key: &KeyPath) -> bool {
        self.revoked.iter().any(|revoked| revoked.covers(key))
    }

    /// Requires each of the config's slots to be declared, or to have been before an upgrade.
    pub fn check_slots<C, D>(
        &self,
        kind: Kind,
        config: &BTreeMap<String, C>,
        declared: &BTreeMap<String, D>,
    ) -> Result<(), KeyFault> {
        let in_force = config.keys().filter(|slot| !self.is_held(kind, slot));
        KeyFault::check_keys(&kind.to_string(), in_force, declared.keys())
    }

    /// Reading a variable is a grant, as any manifest could otherwise name someone else's secret.
    pub fn may_read(&self, variable: &str) -> bool {
        let is_granted = match self.listed_variables {
            Some(listed) => listed.iter().any(|listed| listed == variable),
            None => self.is_from_build && !self.is_revoked(&variable_key(variable)),
        };
        is_granted && !self.is_forbidden(variable) && self.admits(Kind::Env, "", || variable.into())
    }

    pub fn supplied(&self, key: &KeyPath, variable: Option<&'a str>) -> Supplied<'a> {
        match variable.and_then(|variable| Some((variable, self.environment.get(variable)?))) {
            _ if self.is_revoked(key) => Supplied::Withdrawn,
            Some((variable, value)) if self.may_read(variable) => Supplied::Value { variable, value },
            Some((variable, _)) if self.is_forbidden(variable) => Supplied::Withdrawn,
            Some((variable, _)) if self.is_revoked(&variable_key(variable)) || self.is_held(Kind::Env, "") => {
                Supplied::Withdrawn
            }
            _ => Supplied::Nothing,
        }
    }

    fn is_forbidden(&self, variable: &str) -> bool {
        self.forbidden_variables.iter().any(|forbidden| forbidden == variable)
    }
}

fn variable_key(variable: &str) -> KeyPath {
    KeyPath::from(&Kind::Env.key("")).join(variable)
}
