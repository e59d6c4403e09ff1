//! `endpoints.SLOT`: one origin, and where its credentials come from.

mod addressing;
mod binding;
mod ceiling;
mod credentials;
mod restraints;
mod routes;

use std::collections::BTreeMap;

use anyhow::Result;
use bulkhead_manifest::{EndpointSlot, Manifest};
use serde::Serialize;
use url::Url;

use super::{Change, Context, Cutter, Grant, Reading, Request, Typed, Unfit, meet_entries};
use crate::advisor::Advisor;
use crate::denial::Denial;
use crate::environment::Environment;
use crate::home::Home;
use crate::key::Kind;
use crate::protected::Protected;
use crate::rules::{MainKey, Slots};
use crate::secrets::SecretSource;
use crate::shorthand::Short;
use crate::source::KeyFault;
pub use binding::{Binding, Endpoint, is_safe_url};
use ceiling::Ceiling;
pub use credentials::{Credentials, Login};
pub use restraints::{Rate, Restraints};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Endpoints {
    bound: BTreeMap<String, Binding>,
    #[serde(skip)]
    declared: BTreeMap<String, Wanted>,
}

/// What to ask for while a slot is incomplete.
#[derive(Debug, Clone, PartialEq)]
struct Wanted {
    is_required: bool,
    needs_credential: bool,
    /// Each only if setting it would help.
    origin_variable: Option<String>,
    bearer_variable: Option<String>,
    /// Unless the origin is revoked. A server's flag or variable may give one where the admin's command sees none.
    restraints: Option<Restraints>,
}

impl Endpoints {
    pub fn bound(&self) -> &BTreeMap<String, Binding> {
        &self.bound
    }

    pub fn binding(&self, slot: &str, advisor: &Advisor) -> Result<&Binding, Denial> {
        let wanted = self.declared.get(slot).ok_or_else(|| Denial::undeclared("endpoints", slot))?;
        self.bound.get(slot).ok_or_else(|| missing(advisor, slot, &wanted.origin_variable, "origin", "https://HOST"))
    }

    /// Fails if the plugin cannot work without something that stays missing while the config stays the same.
    /// A credential's file may yet appear, so it is not looked for.
    pub fn check_required(&self, environment: &Environment, advisor: &Advisor) -> Result<(), Denial> {
        for (slot, wanted) in self.declared.iter().filter(|(_, wanted)| wanted.is_required) {
            let credentials = &self.binding(slot, advisor)?.credentials;
            if wanted.needs_credential && credentials.is_empty() {
                return Err(missing(advisor, slot, &wanted.bearer_variable, "bearer.file", "FILE"));
            }
            if let Some(variable) = credentials.variables().find(|variable| environment.get(variable).is_none()) {
                let fault = format!("endpoints.{slot}: {variable} is required: set it in the server's environment");
                return Err(Denial::NotGranted(fault));
            }
        }
        Ok(())
    }
}

fn missing(advisor: &Advisor, slot: &str, variable: &Option<String>, part: &str, example: &str) -> Denial {
    let key = Kind::Endpoints.key(slot);
    let command = advisor.grant_command(format!("{key}.{part}"), example);
    let by_policy = advisor.policy_on(&key).or_else(|| advisor.policy_on(&Kind::Env.key("")));
    Denial::NotGranted(by_policy.or_else(|| advisor.hold_on(&key)).unwrap_or_else(|| match variable {
        Some(variable) => format!("{variable} is required. Set it in the server's environment, or run: {command}"),
        None => format!("{} has no `{key}.{part}`. To grant it, run: {command}", advisor.plugin),
    }))
}

/// People copy an API's base URL, and its routes may have that path already.
fn doubled_path(slot: &EndpointSlot, origin: &str) -> Option<String> {
    let url = Url::parse(origin).ok()?;
    let path = Some(url.path().trim_end_matches('/')).filter(|path| slot.base_path && !path.is_empty())?;
    let is_doubled = slot.routes.values().any(|route| route.path.starts_with(&format!("{path}/")));
    let bare = url.origin().ascii_serialization();
    is_doubled.then(|| format!("The plugin's routes begin with {path} already, so you probably mean {bare}"))
}

impl Grant for Endpoints {
    const KIND: Kind = Kind::Endpoints;
    type Config = BTreeMap<String, Short<Endpoint>>;
    type Ceiling = Slots<MainKey<Ceiling>>;

    fn bind(config: &Self::Config, context: &Context) -> Result<Self, KeyFault> {
        context.check_slots(Self::KIND, config, &context.manifest.endpoints)?;
        let (mut bound, mut declared) = (BTreeMap::new(), BTreeMap::new());
        for (name, slot) in &context.manifest.endpoints {
            let endpoint = config.get(name).map(|endpoint| endpoint.0.clone()).unwrap_or_default();
            let can_be_bound = !context.is_revoked(&binding::key_of(name, "origin"));
            let restraints = endpoint.restraints(name, slot, context).ok().filter(|_| can_be_bound);
            if !context.is_held(Self::KIND, name) {
                bound.extend(endpoint.bind(name, slot, context)?.map(|binding| (name.clone(), binding)));
            }
            let helpful = |variable: &Option<String>, part: &str| {
                let is_open = !context.is_revoked(&binding::key_of(name, part));
                variable.clone().filter(|variable| is_open && context.may_read(variable))
            };
            let wanted = Wanted {
                is_required: slot.required,
                needs_credential: slot.bearer_env.is_some(),
                origin_variable: helpful(&slot.origin_env, "origin"),
                bearer_variable: helpful(&slot.bearer_env, "bearer"),
                restraints,
            };
            declared.insert(name.clone(), wanted);
        }
        Ok(Self { bound, declared })
    }

    fn cut(&mut self, ceiling: &Self::Ceiling, context: &Context, cutter: &mut Cutter) -> Result<(), Unfit> {
        cutter.check_names(Self::KIND, ceiling.keys(), context.manifest.endpoints.keys())?;
        for slot in context.manifest.endpoints.keys() {
            let (key, MainKey(rule)) = (Self::KIND.key(slot), Cutter::rule(ceiling, slot));
            if rule.origin.list(cutter.allows_unlisted).is_some_and(<[_]>::is_empty) {
                cutter.describe(&key, &rule.origin);
            }
            let kept = self.bound.remove(slot).and_then(|binding| rule.cut(binding, &key, cutter));
            self.bound.extend(kept.map(|binding| (slot.clone(), binding)));
        }
        Ok(())
    }

    fn meet(&self, other: &Self) -> Self {
        Self { bound: meet_entries(&self.bound, &other.bound, Binding::meet), declared: self.declared.clone() }
    }

    /// A proxy is a way to the origin, and reaches no other.
    fn exceeds(&self, other: &Self) -> bool {
        let is_looser = self.declared.iter().any(|(slot, own)| {
            let had = other.declared.get(slot).and_then(|had| had.restraints.as_ref());
            own.restraints.as_ref().zip(had).is_some_and(|(own, had)| own.is_looser_than(had))
        });
        is_looser
            || self.bound.iter().any(|(slot, own)| {
                let had = other.bound.get(slot).map(|had| Binding { proxy: own.proxy.clone(), ..had.clone() });
                had.and_then(|had| own.meet(&had)).as_ref() != Some(own)
            })
    }

    fn requests(manifest: &Manifest) -> Vec<Request> {
        let requests = manifest.endpoints.iter().map(|(name, slot)| {
            let summary = format!("reach one origin: {}", slot.description);
            Request::new(Self::KIND.key(name), summary, "https://HOST", routes::of(slot))
        });
        requests.collect()
    }

    fn compare(slot: &str, old: &Manifest, new: &Manifest) -> Change {
        routes::compare(&old.endpoints[slot], &new.endpoints[slot])
    }

    fn read(manifest: &Manifest, key: &[&str], typed: &Typed) -> Result<Reading> {
        let compound_or_text = || typed.compound().unwrap_or_else(|| typed.text());
        Ok(match key {
            [] => Reading::whole(typed.literal()),
            [slot] | [slot, "origin"] => {
                let remarks = manifest.endpoints.get(*slot).and_then(|slot| doubled_path(slot, typed.0));
                Reading { remarks: remarks.into_iter().collect(), ..Reading::whole(compound_or_text()).renewing(slot) }
            }
            [_, "login" | "read_only"] => Reading::whole(typed.literal()),
            [_, "routes"] => Reading::item(compound_or_text()),
            [_, "plain_headers", _] => Reading::whole(typed.text()),
            [_, "ca_file"] => Reading::whole(typed.path()?),
            [_, _, .., "file"] => Reading::source(typed.path()?),
            [_, _, .., "env" | "command"] => Reading::source(compound_or_text()),
            _ => Reading::whole(compound_or_text()),
        })
    }

    fn main_key() -> Option<&'static str> {
        Some("origin")
    }

    fn has_fallback(manifest: &Manifest, key: &[&str]) -> bool {
        let Some(slot) = key.first().and_then(|slot| manifest.endpoints.get(*slot)) else { return false };
        let has_origin = slot.origin_env.is_some() || slot.default_origin.is_some();
        match key[1..] {
            [] | ["origin"] => has_origin,
            ["bearer"] => slot.bearer_env.is_some(),
            _ => false,
        }
    }

    fn stays_revoked(key: &[&str]) -> bool {
        !matches!(key, [_, "proxy" | "proxy_login" | "ca_file" | "read_only" | "routes" | "rate", ..])
    }

    fn relies_on(config: &Self::Config, home: &Home) -> Protected {
        let credentials: Vec<_> = config.values().map(|endpoint| endpoint.credentials(home)).collect();
        let sources: Vec<SecretSource> = credentials.iter().flat_map(Credentials::sources).cloned().collect();
        Protected::for_secrets(&sources).with_fixed(config.values().filter_map(|endpoint| endpoint.ca_file(home)))
    }

    fn granted(&self, slot: &str, _: &Advisor) -> Vec<String> {
        self.bound.get(slot).iter().map(ToString::to_string).collect()
    }
}
