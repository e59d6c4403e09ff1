//! `copperhead_sync`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::cli::Report;
use crate::design::Design;
use crate::envelope::{Envelope, View};
use crate::fault::Fault;
use crate::inconsistencies::Inconsistencies;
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
        return Ok(verify(View::Diagnostic)?.0.noting(run::news()));
    }
    let turn = match run::claim(Work::Resolve)? {
        Claim::Joined(run) => return run.join(),
        Claim::Free(turn) => turn,
    };
    let (mut verified, found) = verify(View::Mutation)?;
    match found.without_run() {
        _ if !verified.ok => {}
        Some((ok, verdict)) => (verified.ok, verified.summary) = (ok, format!("{verdict}: {}", verified.summary)),
        None => return turn.run(),
    }
    Ok(verified.noting(turn.news))
}

/// It is `ok` if there was a design to compare.
fn verify(view: View) -> Result<(Envelope, Inconsistencies), Fault> {
    let design = Design::read()?;
    let Report { known, whole } = Inconsistencies::find(&design)?;
    let counts = format!(
        "{} resolvable inconsistency(ies), {} requirement violation(s)",
        known.resolvable.len(),
        known.violations.len()
    );
    let envelope = match design.project.missing_schematic() {
        Some(cause) => {
            Envelope::new(view, false, format!("the design was not compared, because {cause}. ({counts})"), whole)
        }
        None => Envelope::new(view, true, counts, whole),
    };
    Ok((envelope, known))
}
