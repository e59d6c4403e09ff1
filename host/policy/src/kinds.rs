//! One module for each kind of grant: how it is written, checked and described, and when it gets wider.

pub mod approval;
mod context;
mod cutter;
pub mod dirs;
pub mod endpoints;
pub mod env;
pub mod logins;
pub mod paths;
pub mod ports;
pub mod programs;
pub mod settings;
pub mod tools;
mod typed;

use std::collections::BTreeMap;
use std::fmt::Display;

use anyhow::Result;
use bulkhead_manifest::Manifest;
use serde::{Deserialize, Serialize};

use crate::advisor::Advisor;
use crate::home::Home;
use crate::key::{Key, Kind};
use crate::protected::Protected;
use crate::source::KeyFault;
pub(crate) use context::{Context, Renewed, Supplied};
pub(crate) use cutter::{Cutter, Unfit};
pub(crate) use typed::{Form, Reading, Typed};

/// What a plugin has of one kind: its manifest's request, cut by the config.
pub(crate) trait Grant: Sized + PartialEq {
    const KIND: Kind;
    /// It gives the plugin something outside its sandbox, so a slot that is new in an upgrade starts on hold.
    const IS_CAPABILITY: bool = true;
    type Config;
    /// What a team's policy says of this kind.
    type Ceiling;

    fn bind(config: &Self::Config, context: &Context) -> Result<Self, KeyFault>;

    /// Takes away all that a team's policy does not allow.
    fn cut(&mut self, ceiling: &Self::Ceiling, context: &Context, cutter: &mut Cutter) -> Result<(), Unfit>;

    /// What both allow.
    fn meet(&self, other: &Self) -> Self;

    fn exceeds(&self, other: &Self) -> bool {
        self.meet(other) != *self
    }

    fn requests(_: &Manifest) -> Vec<Request> {
        Vec::new()
    }

    /// All that an upgrade can put on hold.
    fn slots(manifest: &Manifest) -> Vec<String> {
        Self::requests(manifest).into_iter().map(|request| request.key.slot).collect()
    }

    /// How `new` differs from `old`, where both have the slot. Whatever `old` does not plainly cover counts as more.
    fn compare(_slot: &str, _old: &Manifest, _new: &Manifest) -> Change {
        Change::default()
    }

    /// Reads a value from the command line. `key` is what follows the kind's name.
    fn read(manifest: &Manifest, key: &[&str], typed: &Typed) -> Result<Reading>;

    /// The key that a slot's table has for a value that is written in its place.
    fn main_key() -> Option<&'static str> {
        None
    }

    /// Whether a variable or a default can stand in where the config is silent.
    fn has_fallback(_: &Manifest, _key: &[&str]) -> bool {
        false
    }

    /// Whether flags, variables and defaults must stop counting once this key has been revoked.
    fn stays_revoked(key: &[&str]) -> bool {
        key.len() == 1
    }

    /// The files that the host relies on for this grant, which no plugin may then reach.
    fn relies_on(_: &Self::Config, _: &Home) -> Protected {
        Protected::default()
    }

    /// What a slot has been granted, in words.
    fn granted(&self, _slot: &str, _: &Advisor) -> Vec<String> {
        Vec::new()
    }

    /// What `doctor` has to say about a slot that has been granted.
    fn diagnose(&self, _slot: &str, _: &Advisor) -> Vec<Finding> {
        Vec::new()
    }
}

/// What one key of the config grants.
pub struct Request {
    pub key: Key,
    pub summary: String,
    /// What stands for the value in a `bulkhead grant` command.
    pub example: String,
    pub rights: Vec<String>,
}

#[derive(Default)]
pub struct Change {
    pub more: Vec<String>,
    pub less: Vec<String>,
}

#[derive(Debug)]
pub struct Finding {
    pub health: Health,
    /// For a warning or a failure, the cause and the fix.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warning,
    Failed,
}

impl Request {
    fn new<R: Display>(key: Key, summary: String, example: &str, rights: impl IntoIterator<Item = R>) -> Self {
        Self {
            key,
            summary,
            example: example.into(),
            rights: rights.into_iter().map(|right| right.to_string()).collect(),
        }
    }
}

impl Change {
    fn between<R: Display>(old: &[R], new: &[R], covers: impl Fn(&R, &R) -> bool) -> Self {
        let beyond = |rights: &[R], others: &[R]| {
            let uncovered = rights.iter().filter(|right| !others.iter().any(|other| covers(other, right)));
            uncovered.map(ToString::to_string).collect()
        };
        Self { more: beyond(new, old), less: beyond(old, new) }
    }

    fn more(more: impl IntoIterator<Item = String>) -> Self {
        Self { more: more.into_iter().collect(), less: Vec::new() }
    }
}

impl Finding {
    fn failed(message: impl Display) -> Self {
        Self { health: Health::Failed, message: message.to_string() }
    }
}

/// Whether a route or a shape that is kept for the tools `own` is open to all that can use `other`.
fn tools_cover(own: &[String], other: &[String]) -> bool {
    own.is_empty() || (!other.is_empty() && other.iter().all(|tool| own.contains(tool)))
}

fn gate_covers(own: &Option<String>, other: &Option<String>) -> bool {
    own.is_none() || other.is_some()
}

fn gated(approval: &Option<String>) -> &'static str {
    if approval.is_some() { ", with approval" } else { "" }
}

/// The entries that both have, each as `both` makes it.
fn meet_entries<V>(
    one: &BTreeMap<String, V>,
    other: &BTreeMap<String, V>,
    both: impl Fn(&V, &V) -> Option<V>,
) -> BTreeMap<String, V> {
    one.iter().filter_map(|(name, value)| Some((name.clone(), both(value, other.get(name)?)?))).collect()
}

fn if_same<V: Clone + PartialEq>(one: &V, other: &V) -> Option<V> {
    (one == other).then(|| one.clone())
}

fn common<V: Clone + PartialEq>(one: &[V], other: &[V]) -> Vec<V> {
    one.iter().filter(|item| other.contains(item)).cloned().collect()
}
