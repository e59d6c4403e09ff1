//! `ports.SLOT`: the hosts and TCP ports that a plugin's programs connect to.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use bulkhead_manifest::Manifest;
use bulkhead_sys::destination::{Destination, Host};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Context, Cutter, Grant, Reading, Request, Typed, Unfit, common, meet_entries};
use crate::advisor::Advisor;
use crate::denial::Denial;
use crate::key::Kind;
use crate::rules::{Allowed, Slots, is_host};
use crate::shorthand::List;
use crate::source::KeyFault;

const EXAMPLE: &str = "HOST:PORT";
const LOOKUPS: &str = "a program looks up the names that it is granted without port 53, and no others";

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Ports(BTreeMap<String, Vec<Destination>>);

/// In a policy, a name may also start with `*.`.
#[derive(Debug, Clone)]
pub struct AllowedPort(Destination);

impl AllowedPort {
    fn covers(&self, wanted: &Destination) -> bool {
        self.0.port == wanted.port
            && match (&self.0.host, &wanted.host) {
                (Host::Name(pattern), Host::Name(name)) => is_host(pattern, name),
                (allowed, host) => *allowed == Host::Any || allowed == host,
            }
    }
}

impl<'de> Deserialize<'de> for AllowedPort {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        match value.as_str().and_then(|text| text.strip_prefix("*.")?.parse().ok()) {
            Some(Destination { host: Host::Name(name), port }) => {
                Ok(Self(Destination { host: Host::Name(format!("*.{name}")), port }))
            }
            _ => value.try_into().map(Self).map_err(|error| D::Error::custom(error.message())),
        }
    }
}

impl fmt::Display for AllowedPort {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Ports {
    pub fn all_of(&self, slot: &str) -> &[Destination] {
        self.0.get(slot).map_or(&[], Vec::as_slice)
    }

    /// At least one.
    pub fn of(&self, slot: &str, advisor: &Advisor) -> Result<&[Destination], Denial> {
        let key = Self::KIND.key(slot);
        let fault = || advisor.not_granted(format!("{} has no port for `{key}`", advisor.plugin), &key, EXAMPLE);
        Some(self.all_of(slot)).filter(|ports| !ports.is_empty()).ok_or_else(fault)
    }
}

impl Grant for Ports {
    const KIND: Kind = Kind::Ports;
    type Config = BTreeMap<String, List<Destination>>;
    type Ceiling = Slots<Allowed<AllowedPort>>;

    fn bind(config: &Self::Config, context: &Context) -> Result<Self, KeyFault> {
        context.check_slots(Self::KIND, config, &context.manifest.ports)?;
        let slots = context.manifest.ports.keys().map(|slot| {
            let listed = config.get(slot).map_or(&[][..], |listed| listed);
            if let Some(server) = listed.iter().find(|one| is_name_server(one) && one.host != Host::Loopback) {
                return Err(KeyFault::new(["ports", slot], format!("leave out {server}: {LOOKUPS}")));
            }
            let is_in_force =
                |one: &&Destination| !is_name_server(one) && context.admits(Self::KIND, slot, || one.to_string());
            Ok((slot.clone(), listed.iter().filter(is_in_force).cloned().collect()))
        });
        slots.collect::<Result<_, _>>().map(Self)
    }

    fn cut(&mut self, ceiling: &Self::Ceiling, _: &Context, cutter: &mut Cutter) -> Result<(), Unfit> {
        cutter.check_names(Self::KIND, ceiling.keys(), self.0.keys())?;
        for (slot, granted) in &mut self.0 {
            let (key, allowed) = (Self::KIND.key(slot), Cutter::rule(ceiling, slot));
            cutter.describe(&key, &allowed);
            granted
                .retain(|one| cutter.admits(&key, format!("connecting to {one}"), &allowed, |port| port.covers(one)));
        }
        Ok(())
    }

    fn meet(&self, other: &Self) -> Self {
        Self(meet_entries(&self.0, &other.0, |own, other| Some(common(own, other))))
    }

    fn requests(manifest: &Manifest) -> Vec<Request> {
        let requests = manifest.ports.iter().map(|(name, slot)| {
            let summary = format!("let its programs connect to a host and port: {}", slot.description);
            Request::new(Self::KIND.key(name), summary, EXAMPLE, None::<String>)
        });
        requests.collect()
    }

    fn read(_: &Manifest, key: &[&str], typed: &Typed) -> Result<Reading> {
        Ok(match (key, typed.0.parse::<Destination>()) {
            ([slot], Ok(one)) => {
                let remarks =
                    Vec::from_iter(is_name_server(&one).then(|| format!("Port 53 has no effect: {LOOKUPS}.")));
                Reading { remarks, ..Reading::item(Typed(&one.to_string()).literal()).renewing(slot) }
            }
            ([slot], Err(_)) => Reading::item(typed.literal()).renewing(slot),
            _ => Reading::whole(typed.literal()),
        })
    }

    fn granted(&self, slot: &str, _: &Advisor) -> Vec<String> {
        self.all_of(slot).iter().map(ToString::to_string).collect()
    }
}

/// Through one, a program could send out data as names.
fn is_name_server(destination: &Destination) -> bool {
    destination.port == Destination::DNS_PORT
}
