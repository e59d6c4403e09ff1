//! What a server hands to a supervisor. Every decision has been made, and no secret has been read.

use std::path::PathBuf;
use std::time::Duration;

use bulkhead_sys::kernel::Gap;
use serde::{Deserialize, Serialize};

use crate::guard::Guarded;
use crate::record::Record;

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub record: Record,
    /// A job has a note. Any other run ends when its server lets go of it.
    pub note: Option<String>,
    pub exclusive: Option<String>,
    pub output: SizeLimit,
    /// The largest file that a child can write.
    pub file_bytes: u64,
    pub steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
pub struct SizeLimit {
    pub bytes: u64,
    /// What the user is told when it is passed.
    pub refusal: String,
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
    /// Paths in the scratch folder, and where they lead.
    pub links: Vec<(PathBuf, PathBuf)>,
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
    pub tcp_ports: Vec<u16>,
    /// Its only ports are those of its escort.
    pub stays_on_loopback: bool,
    pub executes_scratch: bool,
}

impl Reach {
    pub const DNS_PORT: u16 = 53;

    pub fn looks_up_names(&self) -> bool {
        self.tcp_ports.contains(&Self::DNS_PORT)
    }

    /// Whether a kernel with this gap could not hold a child to it. A child that needs no network or socket gets
    /// none through seccomp, which every Linux has.
    pub fn is_open_through(&self, gap: Gap, has_services: bool) -> bool {
        match gap {
            Gap::Files => true,
            Gap::Tcp => has_services || !self.tcp_ports.is_empty(),
            Gap::Sockets => !self.sockets.is_empty(),
            Gap::Udp => self.looks_up_names(),
        }
    }
}

/// A supervisor's one answer.
#[derive(Serialize, Deserialize)]
pub enum Started {
    Yes,
    /// The exclusive key is held by the run with this id.
    HeldBy(String),
    /// The escort could not be prepared.
    NoEscort(String),
    Failed(String),
}
