//! `copperhead_sync`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::cli::{self, Report};
use crate::envelope::{Envelope, View};
use crate::fault::Fault;
use crate::inconsistencies::Inconsistencies;
use crate::repo::Project;
use crate::run::{self, Claim, Work};

/// Compares the design with its documents, constraints and specs, and lists what disagrees. That uses no model and
/// changes nothing. With `resolve`, copperhead's gated loop then mends the documents and commits, as in copperhead_do:
/// it needs a model key and a clean git tree, and after `running` or a timeout the same call gets its result. A
/// violated requirement is never resolved, because it needs a person's decision.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// Also mend what can be mended.
    #[serde(default)]
    resolve: bool,
}

pub fn sync(arguments: Arguments) -> Result<Envelope, Fault> {
    if !arguments.resolve {
        let (summary, report) = verify()?;
        return Ok(Envelope::new(View::Diagnostic, true, summary, report.whole).noting(run::news()));
    }
    let turn = match run::claim(Work::Resolve)? {
        Claim::Joined(run) => return run.join(),
        Claim::Free(turn) => turn,
    };
    let (summary, Report { known, whole }) = verify()?;
    match known.without_run() {
        Some((ok, verdict)) => {
            Ok(Envelope::new(View::Mutation, ok, format!("{verdict}: {summary}"), whole).noting(turn.news))
        }
        None => turn.run(),
    }
}

fn verify() -> Result<(String, Report<Inconsistencies>), Fault> {
    let project = Project::read()?;
    let report = cli::run("verify", &["--json", "sync", "--dry-run"])?.report::<Inconsistencies>()?;
    let counts = format!(
        "{} resolvable inconsistency(ies), {} requirement violation(s)",
        report.known.resolvable.len(),
        report.known.violations.len()
    );
    let summary = match project.missing_schematic() {
        Some(cause) => format!("the design was not compared, because {cause}. ({counts})"),
        None => counts,
    };
    Ok((summary, report))
}
