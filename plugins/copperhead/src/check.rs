//! `copperhead_check`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::cli::{self, Report};
use crate::envelope::{Envelope, View};
use crate::fault::Fault;
use crate::repo::Project;
use crate::run;
use crate::secrets::shortened;

const MAX_DETAIL_BYTES: usize = 16 << 10;

/// Checks the KiCad project: electrical rules (ERC), board rules (DRC), drift between the design and its documents,
/// and recorded constraints. Uses no model and no network, and changes nothing.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {}

#[derive(Deserialize)]
struct Checked {
    ok: bool,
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
    let project = Project::read()?;
    let Report { known: checked, mut whole } = cli::run("check", &["--json", "check"])?.report::<Checked>()?;
    let gap = checked.gap(&project);
    let ok = checked.ok && gap.is_none();
    whole["ok"] = ok.into();
    let summary = match gap {
        Some(gap) => format!("not checked: {gap}. ({})", checked.findings()),
        None => format!("{}: {}", if ok { "passed" } else { "failed" }, checked.findings()),
    };
    let mut envelope = Envelope::new(View::Diagnostic, ok, summary, whole);
    if [&checked.erc, &checked.drc].into_iter().flatten().any(|rules| !rules.ok) {
        envelope.detail = broken_rules();
    }
    Ok(envelope.noting(project.sub_sheet_warning()).noting(run::news()))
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

    fn findings(&self) -> String {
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

/// The report only counts violations. Their rules and places take a second run, and come first in its text.
fn broken_rules() -> Option<String> {
    let printed = cli::run("check_text", &["--plain", "check"]).ok()?.stdout();
    let is_about_rules = |line: &&str| ["ERC", "DRC", " "].iter().any(|start| line.starts_with(start));
    let rules = printed.lines().take_while(is_about_rules).collect::<Vec<_>>().join("\n");
    (!rules.is_empty()).then(|| shortened(&rules, MAX_DETAIL_BYTES))
}
