//! `tools.allow` and `tools.deny`: which of a plugin's tools are offered.

use std::collections::BTreeMap;

use anyhow::Result;
use bulkhead_manifest::{Manifest, Tool};
use bulkhead_sys::terminal::shell_word;
use serde::{Deserialize, Serialize};

use super::{Change, Context, Cutter, Grant, Reading, Typed, Unfit};
use crate::advisor::Advisor;
use crate::key::Kind;
use crate::shorthand::List;
use crate::source::KeyFault;
use crate::text::{check_patterns, fits};

/// Each item names a tool, or several with `*`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    allow: Option<List<String>>,
    deny: List<String>,
}

/// Those that are withheld.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Tools(BTreeMap<String, Obstacle>);

#[derive(Debug, Clone, PartialEq, Serialize)]
enum Obstacle {
    /// By this item.
    Denied(String),
    NotAllowed,
    Held,
    Policy,
}

impl Tools {
    pub fn allows(&self, tool: &str) -> bool {
        !self.0.contains_key(tool)
    }

    /// Why a tool is not offered, if it is not.
    pub fn withholds(&self, tool: &str, advisor: &Advisor) -> Option<String> {
        let (reason, command) = match self.0.get(tool)? {
            Obstacle::Denied(item) => {
                let arguments = format!("revoke {} tools.deny={}", advisor.plugin, shell_word(item));
                ("it is in tools.deny", advisor.home.command(&arguments))
            }
            Obstacle::NotAllowed => ("it is not in tools.allow", advisor.grant_command("tools.allow", tool)),
            Obstacle::Policy => return Some(advisor.policy_says(&format!("denies the tool {tool}"))),
            Obstacle::Held => return Some(advisor.to_allow(&Self::KIND.key(tool), "")),
        };
        Some(format!("{reason}. To allow it, run: {command}"))
    }

    /// Withholds what a team's policy denies.
    pub(crate) fn deny(&mut self, Rules { allow, deny }: &Rules, context: &Context, cutter: &mut Cutter) {
        for tool in Self::slots(context.manifest) {
            let is_in = |patterns: &[String]| patterns.iter().any(|pattern| fits(pattern, &tool));
            let is_denied = is_in(deny) || allow.as_ref().is_some_and(|allowed| !is_in(allowed));
            if is_denied && self.0.insert(tool.clone(), Obstacle::Policy) != Some(Obstacle::Policy) {
                cutter.note(Self::KIND.key(&tool), format!("denies the tool {tool}"), false);
            }
        }
    }
}

impl Grant for Tools {
    const KIND: Kind = Kind::Tools;
    const IS_CAPABILITY: bool = false;
    type Config = Rules;
    type Ceiling = Rules;

    fn bind(Rules { allow, deny }: &Rules, context: &Context) -> Result<Self, KeyFault> {
        let tools = Self::slots(context.manifest);
        for (key, patterns) in [("allow", allow.as_deref().unwrap_or_default()), ("deny", deny)] {
            check_patterns("tool", patterns, &tools).map_err(|fault| KeyFault::new(["tools", key], fault))?;
        }
        let obstacle = |tool: &String| {
            let listing = |patterns: &[String]| patterns.iter().find(|pattern| fits(pattern, tool)).cloned();
            match listing(deny) {
                Some(item) => Some(Obstacle::Denied(item)),
                None if allow.as_ref().is_some_and(|allowed| listing(allowed).is_none()) => Some(Obstacle::NotAllowed),
                None => context.is_held(Self::KIND, tool).then_some(Obstacle::Held),
            }
        };
        Ok(Self(tools.into_iter().filter_map(|tool| obstacle(&tool).map(|obstacle| (tool, obstacle))).collect()))
    }

    fn cut(&mut self, ceiling: &Rules, context: &Context, cutter: &mut Cutter) -> Result<(), Unfit> {
        cutter.check_names(Self::KIND, ceiling.deny.iter(), Self::slots(context.manifest))?;
        self.deny(ceiling, context, cutter);
        Ok(())
    }

    fn meet(&self, other: &Self) -> Self {
        Self(other.0.clone().into_iter().chain(self.0.clone()).collect())
    }

    fn slots(manifest: &Manifest) -> Vec<String> {
        manifest.tools.iter().map(|tool| tool.name.clone()).collect()
    }

    /// The admin, and clients that skip their prompt, have judged a tool by these claims.
    fn compare(name: &str, old: &Manifest, new: &Manifest) -> Change {
        let (old, new) = (named(old, name), named(new, name));
        let claims = [
            (old.read_only && !new.read_only, "it is no longer read-only"),
            (!old.open_world && new.open_world, "it now uses the network"),
            (!old.preview && new.preview, "it now runs before its approval, reading only, to make a preview"),
        ];
        let dropped = old.when.iter().filter(|(setting, wanted)| new.when.get(*setting) != Some(wanted));
        let dropped = dropped.map(|(setting, wanted)| format!("it no longer needs settings.{setting} = {wanted}"));
        let hidden = new.secret.iter().filter(|field| !old.secret.contains(field));
        let hidden = hidden.map(|field| format!("approvers no longer see its argument {field}"));
        let claims = claims.into_iter().filter(|(is_so, _)| *is_so).map(|(_, words)| words.into());
        Change::more(claims.chain(dropped).chain(hidden))
    }

    fn read(_: &Manifest, key: &[&str], typed: &Typed) -> Result<Reading> {
        Ok(if key.len() == 1 { Reading::item(typed.literal()) } else { Reading::whole(typed.literal()) })
    }

    fn stays_revoked(_: &[&str]) -> bool {
        false
    }
}

pub(super) fn named<'a>(manifest: &'a Manifest, name: &str) -> &'a Tool {
    manifest.tools.iter().find(|tool| tool.name == name).expect("only tools that both versions have are compared")
}
