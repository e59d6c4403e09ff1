//! What `copperhead sync` reports.

use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
pub struct Inconsistencies {
    pub resolvable: Vec<IgnoredAny>,
    pub violations: Vec<IgnoredAny>,
}

impl Inconsistencies {
    /// If copperhead would start no run for these: whether that is a success, and why.
    pub fn without_run(&self) -> Option<(bool, &'static str)> {
        match (self.violations.is_empty(), self.resolvable.is_empty()) {
            (false, _) => Some((false, "not resolved, because a violated requirement needs a person's decision")),
            (true, true) => Some((true, "nothing to resolve")),
            (true, false) => None,
        }
    }
}
