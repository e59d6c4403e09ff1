//! Tracked edits in Word documents, with a provenance journal.
//!
//! Only `tools`, `recorder`, `desk`, `document` and `handles` talk to the host. Below them, a `session` replays
//! a `journal` of `op`s into a `redline`, which lies over an unchanging `docx`.

mod bearings;
mod carry;
mod citations;
mod clause_changes;
mod compare;
mod desk;
mod document;
mod docx;
mod edit;
mod folding;
#[cfg(not(target_arch = "wasm32"))]
#[doc(hidden)]
pub mod fuzzing;
mod handles;
mod journal;
mod journal_file;
mod ledger;
mod op;
mod outbox;
mod outline;
mod page;
mod preview;
mod recorder;
mod redline;
mod refusal;
mod renaming;
mod replay;
mod review;
mod saving;
mod scrub;
mod search;
mod sent_copies;
mod session;
mod succession;
mod terms;
mod tools;
mod transcript;
mod untracked;
mod wording;

use bulkhead_sdk::{Error, Failure, Plugin};

use crate::refusal::Refusal;

bulkhead_sdk::plugin! {
    Plugin::new(include_str!("../plugin.toml")).tools(tools::all())
}

/// Our own refusal, or one of the host's that is passed on as it is.
struct Fault(Failure);

impl Fault {
    /// A refusal, with the fields of what a caller needs in order to go on.
    fn with(refusal: Refusal, more: impl serde::Serialize) -> Self {
        #[derive(serde::Serialize)]
        struct Both<T> {
            #[serde(flatten)]
            refusal: Refusal,
            #[serde(flatten)]
            more: T,
        }
        Self(Failure::json(&Both { refusal, more }))
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self(Failure::json(&refusal))
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(error.into())
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        fault.0
    }
}
