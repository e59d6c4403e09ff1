//! What `papio-stand-in` and a test's daemon say to each other.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    pub arguments: Vec<String>,
    pub input: String,
    pub variables: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Answer {
    /// Files that the program reads first.
    pub reads: Vec<PathBuf>,
    /// Files that it then writes. A relative path starts from the data folder.
    pub writes: Vec<(PathBuf, String)>,
    pub stdout: String,
    pub stderr: String,
    pub code: u8,
}

impl Answer {
    pub fn json(result: impl Serialize) -> Self {
        Self { stdout: serde_json::to_string(&result).unwrap() + "\n", ..Self::default() }
    }

    pub fn failing(self, code: u8, stderr: impl ToString) -> Self {
        Self { code, stderr: stderr.to_string() + "\n", ..self }
    }
}
