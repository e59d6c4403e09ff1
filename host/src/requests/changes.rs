use std::collections::BTreeSet;

use bulkhead_manifest::programs::Shape;
use bulkhead_manifest::{Manifest, Route, Tool};

use super::{Request, Right};

/// How an upgrade differs from the installed version.
#[derive(Default)]
pub struct Changes {
    pub lines: Vec<String>,
    /// The keys whose grants must not carry over.
    pub held: BTreeSet<String>,
}

impl Changes {
    /// Whatever is not plainly covered by the old request counts as wider.
    pub fn between(old: &Manifest, new: &Manifest) -> Self {
        let mut changes = Self::default();
        let (before, after) = (super::of(old), super::of(new));
        for request in &after {
            changes.compare(before.iter().find(|old| old.key == request.key), request);
        }
        for gone in before.iter().filter(|old| !after.iter().any(|request| request.key == old.key)) {
            changes.lines.push(format!("- {}: {}", gone.key, gone.summary));
            changes.held.insert(gone.key.clone());
        }
        // An endpoint that a variable binds has no other grant to put on hold.
        if new.endpoints.iter().any(|(slot, endpoint)| {
            endpoint.origin_env.is_some() && changes.held.contains(&format!("endpoints.{slot}"))
        }) {
            changes.held.insert("env".into());
        }
        for tool in &new.tools {
            changes.compare_tool(old.tools.iter().find(|old| old.name == tool.name), tool);
        }
        let gone = old.tools.iter().filter(|old| !new.tools.iter().any(|tool| tool.name == old.name));
        changes.lines.extend(gone.map(|tool| format!("- the tool {}", tool.name)));
        changes
    }

    fn compare(&mut self, old: Option<&Request>, new: &Request) {
        let key = &new.key;
        let had = old.map_or(&[][..], |old| &old.rights);
        let more: Vec<_> = new.rights.iter().filter(|right| !had.iter().any(|old| old.covers(right))).collect();
        let less = had.iter().filter(|old| !new.rights.iter().any(|right| right.covers(old)));
        self.lines.extend(old.is_none().then(|| format!("+ {key}: {}", new.summary)));
        self.lines.extend(more.iter().map(|right| format!("+ {key}: {right}")));
        self.lines.extend(less.map(|right| format!("- {key}: {right}")));
        let ungated: Vec<_> = had.iter().filter(|old| old.loses_gate_in(&new.rights)).collect();
        self.lines.extend(ungated.iter().map(|right| format!("+ {key}: this may now pass without approval: {right}")));
        if old.is_none() || !more.is_empty() || !ungated.is_empty() {
            self.held.insert(key.clone());
        }
    }

    fn compare_tool(&mut self, old: Option<&Tool>, new: &Tool) {
        let name = &new.name;
        let Some(old) = old else { return self.lines.push(format!("+ the tool {name}")) };
        let is_ungated = old.approval.is_some() && new.approval.is_none();
        let wider = [
            (old.read_only && !new.read_only, "is no longer read-only"),
            (!old.open_world && new.open_world, "now uses the network"),
            (is_ungated, "no longer asks for approval"),
        ];
        self.lines
            .extend(wider.iter().filter(|(is_so, _)| *is_so).map(|(_, words)| format!("+ the tool {name} {words}")));
        self.held.extend(is_ungated.then(|| format!("approval.{name}")));
    }
}

impl Right {
    /// A gated route also guards its paths against an open route that overlaps it.
    fn loses_gate_in(&self, rights: &[Self]) -> bool {
        let Self::Route(gated @ Route { approval: Some(_), .. }) = self else { return false };
        let routes = rights.iter().filter_map(|right| if let Self::Route(route) = right { Some(route) } else { None });
        let (kept, open): (Vec<_>, Vec<_>) =
            routes.filter(|route| route.method == gated.method).partition(|route| route.approval.is_some());
        !open.is_empty() && !kept.iter().any(|route| route.path == gated.path && route.tools == gated.tools)
    }

    fn covers(&self, other: &Self) -> bool {
        let tools_cover = |own: &[String], other: &[String]| {
            own.is_empty() || (!other.is_empty() && other.iter().all(|tool| own.contains(tool)))
        };
        let gate_covers = |own: &Option<String>, other: &Option<String>| own.is_none() || other.is_some();
        match (self, other) {
            (Self::Files { access, suffix }, Self::Files { access: wanted, suffix: ending }) => {
                access >= wanted
                    && suffix
                        .as_ref()
                        .is_none_or(|suffix| ending.as_ref().is_some_and(|ending| ending.ends_with(suffix)))
            }
            (Self::Route(own), Self::Route(other)) => {
                let is_open_ended = |path: &str| path.ends_with("**");
                own.matches(other.method.as_str(), &other.path)
                    && (is_open_ended(&own.path) || !is_open_ended(&other.path))
                    && (own.changes_nothing() || !other.changes_nothing())
                    && gate_covers(&own.approval, &other.approval)
                    && tools_cover(&own.tools, &other.tools)
            }
            (Self::Command { slot, shape: own }, Self::Command { slot: other_slot, shape: other }) => {
                let bare = |shape: &Shape| Shape { approval: None, tools: Vec::new(), ..shape.clone() };
                slot.values == other_slot.values
                    && bare(own) == bare(other)
                    && gate_covers(&own.approval, &other.approval)
                    && tools_cover(&own.tools, &other.tools)
            }
            _ => self == other,
        }
    }
}
