//! What `copperhead sync` reports.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::cli::{self, Report};
use crate::design::Design;
use crate::fault::{Fault, Kind};
use crate::repo;

const OPENSPEC_CONFIG: &str = "openspec/config.yaml";

#[derive(Deserialize)]
pub struct Inconsistencies {
    pub resolvable: Vec<Inconsistency>,
    pub violations: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct Inconsistency {
    #[serde(default)]
    kind: String,
    #[serde(default)]
    actual: String,
}

impl Inconsistencies {
    pub fn find(design: &Design) -> Result<Report<Self>, Fault> {
        cli::run(cli::command("verify", &["--json", "sync", "--dry-run"]), design)?.report()
    }

    /// If copperhead would start no run for these: whether that is a success, and why.
    pub fn without_run(&self) -> Option<(bool, &'static str)> {
        match (self.violations.is_empty(), self.resolvable.is_empty()) {
            (false, _) => Some((false, "not resolved, because a violated requirement needs a person's decision")),
            (true, true) => Some((true, "nothing to resolve")),
            (true, false) => None,
        }
    }
}

/// An openspec that answers copperhead's call with its usage also rejects each proposal, so editing is never unlocked.
pub fn require_fitting_openspec(design: &Design) -> Result<(), Fault> {
    if repo::kind_of(OPENSPEC_CONFIG).is_none() {
        return Ok(());
    }
    let mut items = Inconsistencies::find(design)?.known.resolvable.into_iter().filter(|item| item.kind == "openspec");
    let Some(item) = items.next() else { return Ok(()) };
    let (cause, fix) = match item.actual {
        words if words.starts_with("Nothing to validate") => (
            "this version of openspec rejects the way in which copperhead calls it",
            "use versions of the two that fit",
        ),
        words if words.starts_with("openspec CLI not found") => ("openspec is not found", "install it"),
        _ => return Ok(()),
    };
    Err(Kind::Unavailable.because(format!(
        "No run can edit anything, because {cause}. Remove {OPENSPEC_CONFIG} and commit, so that copperhead checks its \
         proposals itself, or {fix}."
    )))
}
