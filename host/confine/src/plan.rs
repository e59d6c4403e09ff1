//! What a server hands to a supervisor. Every decision has been made, and no credential has been read.

use std::path::PathBuf;
use std::time::Duration;

use bulkhead_sys::destination::Destination;
use bulkhead_sys::kernel::{Gap, Kernel};
use serde::{Deserialize, Serialize};

use crate::guard::Guarded;
use crate::record::Record;

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub record: Record,
    /// A job has a note. Any other run ends when its server lets go of it.
    pub note: Option<String>,
    pub exclusive: Option<String>,
    pub kernel: Kernel,
    /// In bytes, for stdout and again for stderr.
    pub output: Limit,
    /// These are for the whole run, in the units of [`Usage`].
    pub memory: Limit,
    pub processor: Limit,
    pub written: Limit,
    /// The largest file that a child can write.
    pub file_bytes: u64,
    pub steps: Vec<Step>,
    pub copying: Option<Copying>,
}

/// The host's own steps around a run that works in [`Record::copy`]. They get no secret and no service.
#[derive(Serialize, Deserialize)]
pub struct Copying {
    pub before: Step,
    /// These run however the program has ended, unless it was stopped. The last one's stdout is the copy's outcome.
    pub after: Vec<Step>,
}

/// Set for the steps that follow a run whose steps have all succeeded.
pub const SUCCEEDED_VARIABLE: &str = "BULKHEAD_SUCCEEDED";

#[derive(Serialize, Deserialize)]
pub struct Limit {
    pub most: u64,
    /// What the user is told when it is passed.
    pub refusal: String,
}

#[derive(Default)]
pub struct Usage {
    pub processes: usize,
    pub memory_bytes: u64,
    pub processor_seconds: u64,
    pub written_bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Step {
    pub slot: String,
    pub shape: String,
    pub program: PathBuf,
    pub arguments: Vec<Text>,
    pub input: Input,
    pub directory: Option<PathBuf>,
    /// Later entries win.
    pub environment: Vec<(String, Text)>,
    /// Paths in the scratch folder, and where they lead. A relative target starts from that folder too.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Names in the scratch folder, and what those files hold.
    pub files: Vec<(String, String)>,
    pub reach: Reach,
    pub guarded: Option<Guarded>,
    pub timeout: Duration,
    pub grace: Duration,
    /// A failure does not end the job if each line of its stderr holds one of these.
    pub tolerated: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub enum Input {
    Base64(String),
    /// The stdout of the step before.
    Piped,
}

/// Text of which some parts are known only once the supervisor has set the run up.
#[derive(Default, Serialize, Deserialize)]
pub struct Text(pub Vec<Part>);

#[derive(Serialize, Deserialize)]
pub enum Part {
    Known(String),
    Scratch,
    /// The name of a text that the escort provides.
    Provided(String),
}

impl From<String> for Text {
    fn from(known: String) -> Self {
        Self(vec![Part::Known(known)])
    }
}

/// All that the kernel lets a child touch. Paths are free of links.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reach {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub execute: Vec<PathBuf>,
    pub sockets: Vec<PathBuf>,
    pub destinations: Vec<Destination>,
    pub executes_scratch: bool,
    /// What this kernel cannot enforce on it, and the admin has accepted.
    pub gaps: Vec<Gap>,
}

/// A supervisor's answer to its plan.
#[derive(Serialize, Deserialize)]
pub enum Started {
    Yes,
    /// The exclusive key is held by the run with this id.
    HeldBy(String),
    /// The escort could not be prepared.
    NoEscort(String),
    Failed(String),
}
