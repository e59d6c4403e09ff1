//! `copperhead_check`.

use bulkhead_sdk::programs::Command;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::cli::{self, Report};
use crate::design::Design;
use crate::envelope::{Envelope, View};
use crate::fault::Fault;
use crate::repo::Project;
use crate::run;

/// Checks the KiCad project: electrical rules (ERC), board rules (DRC), drift between the design and its documents,
/// and recorded constraints. Reads the working tree, uses no model and no network, and changes nothing.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {}

#[derive(Deserialize)]
pub struct Checked {
    pub ok: bool,
    erc: Option<Rules>,
    drc: Option<Rules>,
    drift: Drift,
    openspec: Option<Verdict>,
    constraints: Verdict,
}

#[derive(Deserialize)]
struct Rules {
    ok: bool,
    violations: u64,
}

#[derive(Deserialize)]
struct Drift {
    ok: bool,
    warning: Option<String>,
}

#[derive(Deserialize)]
struct Verdict {
    ok: bool,
}

pub fn check(Arguments {}: Arguments) -> Result<Envelope, Fault> {
    let design = Design::read()?;
    let Report { known: checked, mut whole } = cli::run(command(), &design)?.report::<Checked>()?;
    let gap = checked.gap(&design.project);
    let ok = checked.ok && gap.is_none();
    whole["ok"] = ok.into();
    let summary = match gap {
        Some(gap) => format!("not checked: {gap}. ({})", checked.findings()),
        None => format!("{}: {}", if ok { "passed" } else { "failed" }, checked.findings()),
    };
    let mut envelope = Envelope::new(View::Diagnostic, ok, summary, whole);
    if [&checked.erc, &checked.drc].into_iter().flatten().any(|rules| !rules.ok) {
        // The report only counts violations. Their rules and places take a second run.
        envelope.detail = cli::run(cli::check_in_words(), &design).ok().and_then(|checked| checked.findings());
    }
    let libraries = envelope.detail.as_deref().and_then(|findings| design.library_advice(findings));
    Ok(envelope.noting(libraries).noting(design.project.sub_sheet_warning()).noting(run::news()))
}

pub fn command() -> Command {
    cli::command("check", &["--json", "check"])
}

impl Checked {
    /// What copperhead skipped, which it counts as passed.
    fn gap(&self, project: &Project) -> Option<String> {
        if self.erc.is_none() {
            return Some(project.missing_schematic().unwrap_or_else(|| "copperhead found no schematic".into()));
        }
        match &project.board {
            Some(board) if self.drc.is_none() => {
                Some(format!("the board {board} is gone; restore it or call copperhead_init"))
            }
            _ => self.drift.warning.clone(),
        }
    }

    pub fn findings(&self) -> String {
        let rules = |name: &str, rules: &Option<Rules>| match rules {
            None => format!("{name} not run"),
            Some(Rules { ok: true, .. }) => format!("{name} clean"),
            Some(Rules { violations, .. }) => format!("{name} has {violations} violation(s)"),
        };
        let others = [
            (self.drift.ok, "the documents have drifted from the design"),
            (self.constraints.ok, "a constraint is violated"),
            (self.openspec.as_ref().is_none_or(|openspec| openspec.ok), "the openspec workspace does not validate"),
        ];
        let failed = others.into_iter().filter(|(ok, _)| !ok).map(|(_, finding)| finding.into());
        [rules("ERC", &self.erc), rules("DRC", &self.drc)].into_iter().chain(failed).collect::<Vec<_>>().join(", ")
    }
}
