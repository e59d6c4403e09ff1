//! `ports.SLOT`: the TCP ports that a plugin's programs connect to.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use anyhow::Result;
use bulkhead_manifest::Manifest;
use serde::Serialize;

use super::{Context, Grant, Reading, Request, Typed, common, meet_entries};
use crate::advisor::Advisor;
use crate::denial::Denial;
use crate::key::Kind;
use crate::shorthand::List;
use crate::source::KeyFault;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Ports(BTreeMap<String, Vec<u16>>);

impl Ports {
    pub fn of(&self, slot: &str, advisor: &Advisor) -> Result<&[u16], Denial> {
        let key = Self::KIND.key(slot);
        let fault = || advisor.not_granted(format!("{} has no port for `{key}`", advisor.plugin), &key, "PORT");
        self.0.get(slot).map(Vec::as_slice).filter(|ports| !ports.is_empty()).ok_or_else(fault)
    }
}

impl Grant for Ports {
    const KIND: Kind = Kind::Ports;
    type Config = BTreeMap<String, List<NonZeroU16>>;

    fn bind(config: &Self::Config, context: &Context) -> Result<Self, KeyFault> {
        context.check_slots(Self::KIND, config, &context.manifest.ports)?;
        let slots = context.manifest.ports.keys().map(|slot| {
            let ports = config.get(slot).into_iter().flat_map(|ports| ports.iter()).map(|port| port.get());
            (slot.clone(), ports.filter(|port| context.admits(Self::KIND, slot, || port.to_string())).collect())
        });
        Ok(Self(slots.collect()))
    }

    fn meet(&self, other: &Self) -> Self {
        Self(meet_entries(&self.0, &other.0, |own, other| Some(common(own, other))))
    }

    fn requests(manifest: &Manifest) -> Vec<Request> {
        let requests = manifest.ports.iter().map(|(name, slot)| {
            let summary = format!("let its programs connect to TCP ports of any host: {}", slot.description);
            Request::new(Self::KIND.key(name), summary, "PORT", None::<String>)
        });
        requests.collect()
    }

    fn read(_: &Manifest, key: &[&str], typed: &Typed) -> Result<Reading> {
        Ok(match key {
            [slot] => Reading::item(typed.literal()).renewing(slot),
            _ => Reading::whole(typed.literal()),
        })
    }

    fn granted(&self, slot: &str, _: &Advisor) -> Vec<String> {
        self.0.get(slot).into_iter().flatten().map(ToString::to_string).collect()
    }
}
