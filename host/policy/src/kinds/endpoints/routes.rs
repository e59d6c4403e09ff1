//! What an endpoint's routes allow, and whether one version's allow more than another's.

use std::fmt;

use bulkhead_manifest::{EndpointSlot, Route};

use crate::kinds::{Change, gate_covers, gated, tools_cover};

/// The name counts, as the config's `approval` goes by it.
pub struct Named<'a>(&'a str, &'a Route);

pub fn of(slot: &EndpointSlot) -> Vec<Named<'_>> {
    slot.routes.iter().map(|(name, route)| Named(name, route)).collect()
}

pub fn compare(old: &EndpointSlot, new: &EndpointSlot) -> Change {
    let mut change = Change::between(&of(old), &of(new), Named::covers);
    let ungated = of(old).into_iter().filter(|Named(_, route)| loses_gate(route, new));
    change.more.extend(ungated.map(|route| format!("this may now pass without approval: {route}")));
    if new.key_query.is_none() && (old.key_header != new.key_header || old.key_query.is_some()) {
        let header = new.key_header.as_deref().unwrap_or("Authorization");
        change.more.push(format!("send the token in the header {header}"));
    }
    if let Some(parameter) = new.key_query.as_ref().filter(|_| old.key_query != new.key_query) {
        change.more.push(format!("send the token in the query parameter {parameter}"));
    }
    change
}

/// A gated route also guards its paths against an open route that overlaps it.
fn loses_gate(route: &Route, new: &EndpointSlot) -> bool {
    let (kept, open): (Vec<_>, Vec<_>) =
        new.routes.values().filter(|other| other.method == route.method).partition(|other| other.approval.is_some());
    let is_kept = kept.iter().any(|other| other.path == route.path && other.tools == route.tools);
    route.approval.is_some() && !open.is_empty() && !is_kept
}

impl Named<'_> {
    fn covers(&self, Self(name, other): &Self) -> bool {
        let (own, is_open_ended) = (self.1, |path: &str| path.ends_with("**"));
        self.0 == *name
            && own.matches(other.method.as_str(), &other.path)
            && (is_open_ended(&own.path) || !is_open_ended(&other.path))
            && (own.changes_nothing() || !other.changes_nothing())
            && gate_covers(&own.approval, &other.approval)
            && own.when.iter().all(|(setting, wanted)| other.when.get(setting) == Some(wanted))
            && tools_cover(&own.tools, &other.tools)
    }
}

impl fmt::Display for Named<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self(name, route) = self;
        let when: String = route.when.iter().map(|(name, wanted)| format!(", if settings.{name} = {wanted}")).collect();
        write!(formatter, "{} {}{}{when} ({name})", route.method.as_str(), route.path, gated(&route.approval))
    }
}
