//! What the admin takes from an endpoint's routes: `read_only`, `routes` and `rate`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use bulkhead_manifest::{EndpointSlot, Method, Route};
use serde::{Deserialize, Serialize};

use crate::advisor::Advisor;
use crate::denial::Denial;
use crate::kinds::Context;
use crate::source::KeyFault;
use crate::text::{check_patterns, fits};

const UNITS: [(&str, u64); 4] = [("second", 1), ("minute", 60), ("hour", 3600), ("day", 86_400)];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Restraints {
    withheld: BTreeMap<String, Obstacle>,
    pub rate: Option<Rate>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_slowed_by_policy: bool,
    /// Where all servers of the home count the requests.
    pub counter: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Obstacle {
    ReadOnly,
    NotListed,
    Policy,
}

/// No span of so many seconds has more requests.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rate {
    pub requests: u64,
    pub seconds: u64,
}

impl Restraints {
    pub(super) fn new(
        name: &str,
        slot: &EndpointSlot,
        is_read_only: bool,
        listed: Option<&[String]>,
        rate: Option<Rate>,
        context: &Context,
    ) -> Result<Self, KeyFault> {
        check_patterns("route", listed.unwrap_or_default(), &slot.routes.keys().collect::<Vec<_>>())
            .map_err(|fault| KeyFault::new(["endpoints", name, "routes"], fault))?;
        Ok(Self {
            withheld: withheld(slot, is_read_only, listed),
            rate,
            is_slowed_by_policy: false,
            counter: context.home.rates(&context.manifest.name).join(name),
        })
    }

    pub fn check(&self, slot: &str, route: &str, advisor: &Advisor) -> Result<(), Denial> {
        let (reason, key, value) = match self.withheld.get(route) {
            None => return Ok(()),
            Some(Obstacle::Policy) => {
                return Err(Denial::Forbidden(advisor.policy_says(&format!("closes the route `{route}`"))));
            }
            Some(Obstacle::ReadOnly) => (format!("endpoints.{slot} is read-only"), "read_only", "false"),
            Some(Obstacle::NotListed) => (format!("it is not in endpoints.{slot}.routes"), "routes", route),
        };
        let command = advisor.grant_command(format!("endpoints.{slot}.{key}"), value);
        Err(Denial::NotGranted(format!("the route `{route}` is closed, as {reason}. To allow it, run: {command}")))
    }

    /// For a team's policy. Gives the number of routes that were open before.
    pub(super) fn close(&mut self, slot: &EndpointSlot, is_read_only: bool, listed: Option<&[String]>) -> usize {
        let closed = withheld(slot, is_read_only, listed).into_keys();
        closed.filter(|route| self.withheld.insert(route.clone(), Obstacle::Policy).is_none()).count()
    }

    /// Likewise. Says whether it was faster.
    pub(super) fn slow_to(&mut self, most: Rate) -> bool {
        let slower = match self.rate {
            Some(own) if own.keeps_to(most) => return false,
            Some(own) if !most.keeps_to(own) => own.meet(most),
            _ => most,
        };
        (self.rate, self.is_slowed_by_policy) = (Some(slower), true);
        true
    }

    pub(super) fn is_looser_than(&self, other: &Self) -> bool {
        let is_as_slow =
            |rate: Rate| self.rate.is_some_and(|own| own.requests <= rate.requests && own.seconds >= rate.seconds);
        other.withheld.keys().any(|route| !self.withheld.contains_key(route)) || !other.rate.is_none_or(is_as_slow)
    }

    pub(super) fn meet(&self, other: &Self, slot: &EndpointSlot) -> Self {
        let others = other.withheld.clone().into_iter().filter(|(route, _)| slot.routes.contains_key(route));
        let rate = self.rate.into_iter().chain(other.rate).reduce(Rate::meet);
        Self { withheld: others.chain(self.withheld.clone()).collect(), rate, ..self.clone() }
    }
}

fn withheld(slot: &EndpointSlot, is_read_only: bool, listed: Option<&[String]>) -> BTreeMap<String, Obstacle> {
    let obstacle = |name: &String, route: &Route| {
        // That a POST changes nothing is only the plugin's word, until the admin names the route.
        let is_vouched_for = route.read_only && listed.is_some_and(|listed| listed.contains(name));
        if is_read_only && !matches!(route.method, Method::Get | Method::Head) && !is_vouched_for {
            return Some(Obstacle::ReadOnly);
        }
        listed.filter(|listed| !listed.iter().any(|pattern| fits(pattern, name))).map(|_| Obstacle::NotListed)
    };
    slot.routes.iter().filter_map(|(name, route)| Some((name.clone(), obstacle(name, route)?))).collect()
}

impl fmt::Display for Restraints {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if !self.withheld.is_empty() {
            write!(formatter, ", with {} of its routes closed", self.withheld.len())?;
        }
        self.rate.iter().try_for_each(|rate| write!(formatter, ", at most {rate}"))
    }
}

impl Rate {
    pub const MAX_REQUESTS: u64 = 100_000;

    fn keeps_to(self, other: Self) -> bool {
        self.requests * other.seconds.div_ceil(self.seconds) <= other.requests
    }

    fn meet(self, other: Self) -> Self {
        Self { requests: self.requests.min(other.requests), seconds: self.seconds.max(other.seconds) }
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let read = text.split_once('/').and_then(|(requests, unit)| {
            let (_, seconds) = UNITS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()))?;
            let requests = requests.trim().parse().ok().filter(|count| (1..=Self::MAX_REQUESTS).contains(count))?;
            Some(Self { requests, seconds })
        });
        read.ok_or_else(|| {
            format!("a rate is 1 to {} requests in a second, minute, hour or day, as in 60/minute", Self::MAX_REQUESTS)
        })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (unit, _) = UNITS.into_iter().find(|(_, seconds)| *seconds == self.seconds).ok_or(fmt::Error)?;
        write!(formatter, "{}/{unit}", self.requests)
    }
}

impl From<Rate> for String {
    fn from(rate: Rate) -> Self {
        rate.to_string()
    }
}
