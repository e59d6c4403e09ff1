//! What a server hands to a supervisor. Every decision has been made, and no secret has been read.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::grant::Variable;
use super::record::Record;
use crate::capabilities::http::Binding;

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
    /// These win over `environment`.
    pub admin_environment: BTreeMap<String, Variable>,
    /// Paths in the scratch folder, and where they lead.
    pub links: Vec<(PathBuf, PathBuf)>,
    pub reach: Reach,
    pub proxies: Vec<Proxy>,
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
    ProxyUrl(String),
    ProxyKey(String),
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
    /// Its only ports are those of its proxies.
    pub stays_on_loopback: bool,
    pub executes_scratch: bool,
}

impl Reach {
    pub const DNS_PORT: u16 = 53;

    pub fn looks_up_names(&self) -> bool {
        self.tcp_ports.contains(&Self::DNS_PORT)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Proxy {
    pub slot: String,
    pub binding: Binding,
    /// A request must match one of these routes,
    pub open: Vec<String>,
    /// and none of these, which need an approval that a child cannot ask for.
    pub gated: Vec<String>,
}

/// Paths below `root` that are put back after the run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Guarded {
    pub root: PathBuf,
    pub paths: Vec<String>,
}

/// A supervisor's one answer.
#[derive(Serialize, Deserialize)]
pub enum Started {
    Yes,
    /// The exclusive key is held by the run with this id.
    HeldBy(String),
    NoCredential(String),
    Failed(String),
}
