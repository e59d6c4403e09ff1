//! `copperhead_do`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::envelope::Envelope;
use crate::fault::{Fault, Kind};
use crate::run::{self, Claim, Work};

/// Makes one change to the KiCad project through copperhead's gated loop: it writes a proposal, edits, verifies with
/// ERC and DRC, repairs, and then commits or rolls back. Use this in place of editing .kicad_* files. It needs a model
/// key and a clean git tree.
///
/// Read `data.status`: only `committed` means that the change was made. A run can take minutes, and goes on if the
/// call ends. After `running`, a timeout or a cancellation, call again with the same arguments: that gets this run's
/// result and does not start another.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// The change in plain words, such as "Change R1 to 22k".
    #[schemars(length(min = 1, max = 10_000))]
    request: String,
    /// Make and verify the change, return its diff, and undo it.
    #[serde(default)]
    dry_run: bool,
}

pub fn change(Arguments { request, dry_run }: Arguments) -> Result<Envelope, Fault> {
    if request.trim().is_empty() || request.contains('\0') {
        return Err(Kind::Validation.because("`request` must describe the change, in text without NUL characters."));
    }
    match run::claim(Work::Change { request, dry_run })? {
        Claim::Joined(run) => run.join(),
        Claim::Free(turn) => turn.run(),
    }
}
