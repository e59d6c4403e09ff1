//! `copperhead_do`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::envelope::Envelope;
use crate::fault::{Fault, Kind};
use crate::run::{self, Claim, Work};

/// Makes one change to the KiCad project through copperhead's gated loop: in a private copy it writes a proposal, edits,
/// verifies with ERC and DRC, repairs, and commits. Use this in place of editing .kicad_* files. It needs a model key,
/// and a clean git tree at the start. The result has pictures of what changed, before and after.
///
/// Read `data.status`: only `committed` means that the change is in the user's files. After `waiting` it is on
/// `data.branch`, for the user to merge. A run can take minutes, and goes on if the call ends. After `running`, a
/// timeout or a cancellation, call again with the same arguments: that gets this run's result and starts no other.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// The change in plain words, such as "Change R1 to 22k".
    #[schemars(length(min = 1, max = 10_000))]
    request: String,
    /// Make and verify the change, and only show it.
    #[serde(default)]
    dry_run: bool,
    /// The request also mends all that copperhead_check finds now. Otherwise a failing check refuses the run.
    #[serde(default)]
    fix_existing: bool,
}

pub fn change(Arguments { request, dry_run, fix_existing }: Arguments) -> Result<Envelope, Fault> {
    if request.trim().is_empty() || request.contains('\0') {
        return Err(Kind::Validation.because("`request` must describe the change, in text without NUL characters."));
    }
    match run::claim(Work::Change { request, dry_run, fix_existing })? {
        Claim::Joined(run) => run.join(),
        Claim::Free(turn) => turn.run(),
    }
}
