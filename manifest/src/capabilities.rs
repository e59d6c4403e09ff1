//! The named slots that a manifest asks for and the admin binds.

use serde::{Deserialize, Serialize};

use crate::is_default;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DirSlot {
    pub description: String,
    pub access: Access,
    /// If any are given, only files whose names end in one of them, in any case.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suffixes: Vec<String>,
    /// The slot takes one folder, not several.
    #[serde(default, skip_serializing_if = "is_default")]
    pub single: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    Read,
    /// Includes reading.
    Write,
}

impl DirSlot {
    pub fn covers_file(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        self.suffixes.is_empty() || self.suffixes.iter().any(|suffix| name.ends_with(&suffix.to_lowercase()))
    }
}
