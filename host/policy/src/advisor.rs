//! Names the command that would lift a refusal.

use std::collections::BTreeSet;
use std::fmt::Display;

use bulkhead_sys::terminal::shell_word;
use serde_json::Value;

use crate::denial::Denial;
use crate::home::Home;
use crate::key::{Key, Kind};
use crate::restrictions::Restrictions;
use crate::text::capitalised;

#[derive(Debug, Clone, PartialEq)]
pub struct Advisor {
    pub plugin: String,
    pub home: Home,
    /// The keys that an upgrade has put on hold.
    pub held: BTreeSet<Key>,
    /// If the machine has a policy.
    pub policy: Option<Restrictions>,
}

impl Advisor {
    pub fn grant_command(&self, key: impl Display, value: &str) -> String {
        self.home.command(&format!("grant {} {key}={}", self.plugin, shell_word(value)))
    }

    pub fn lift_command(&self) -> String {
        self.home.command(&format!("grant {} --held", self.plugin))
    }

    /// Says that `key` is on hold, if it is.
    pub fn hold_on(&self, key: &Key) -> Option<String> {
        self.held.contains(key).then(|| {
            format!(
                "`{key}` is on hold, as this version of {} may use it for more than it was granted for. \
                 To see what is new and lift the hold, run: {}",
                self.plugin,
                self.lift_command()
            )
        })
    }

    /// Says that the machine's policy takes something from `key`, if it does.
    pub fn policy_on(&self, key: &Key) -> Option<String> {
        self.policy.as_ref()?.on(key)
    }

    /// `effect` follows "the policy".
    pub fn policy_says(&self, effect: &str) -> String {
        // It may have just been removed.
        self.policy.as_ref().map_or_else(|| format!("the policy {effect}"), |policy| policy.authority.says(effect))
    }

    /// One sentence for each thing that the policy takes away.
    pub fn policy_cuts(&self) -> impl Iterator<Item = String> {
        self.policy.iter().flat_map(Restrictions::sentences)
    }

    /// The sentence that follows a refusal for want of `key`.
    pub fn to_allow(&self, key: &Key, value: &str) -> String {
        let by_policy = self.policy.as_ref().and_then(|policy| policy.on_value(key, value)).map(|it| capitalised(&it));
        by_policy.or_else(|| self.hold_on(key)).unwrap_or_else(|| {
            match key.kind == Kind::Dirs && self.home.is_left_to_client(&self.plugin, &key.slot) {
                true => format!("To allow it, add {value} to Bulkhead's folders in the client's settings"),
                false => format!("To allow it, run: {}", self.grant_command(key, value)),
            }
        })
    }

    pub fn not_granted(&self, fault: impl Display, key: &Key, value: &str) -> Denial {
        Denial::NotGranted(format!("{fault}. {}", self.to_allow(key, value)))
    }

    /// Says that a limit was passed, and how to raise it.
    pub fn over_limit(&self, what: &str, key: &str, limit: u64) -> String {
        if let Some(reason) = self.policy.as_ref().and_then(|policy| policy.on_limit(key, limit)) {
            return format!("{what} (limits.{key} = {limit}), and {reason}");
        }
        let command = self.grant_command(format!("limits.{key}"), &(limit * 2).to_string());
        format!("{what} (limits.{key} = {limit}). To allow more, run: {command}")
    }
}

/// A setting's value as it is typed after `=`.
pub fn as_typed(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
