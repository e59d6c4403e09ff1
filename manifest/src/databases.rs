//! SQLite files that a plugin may query, and the only statements that it may run on them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Manifest;
use crate::check::check_names;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DatabaseSlot {
    pub description: String,
    /// The slot in `dirs` whose grant is also this one's.
    pub dir: String,
    /// The file's name in that folder.
    pub file: String,
    /// Each is one `SELECT`, with `?1`, `?2` and so on for its parameters.
    pub statements: BTreeMap<String, String>,
}

impl Manifest {
    pub(crate) fn check_databases(&self) -> Result<(), String> {
        check_names("slot", self.databases.keys())?;
        for (name, DatabaseSlot { dir, file, statements, .. }) in &self.databases {
            check_names("statement", statements.keys())?;
            if !self.dirs.get(dir).is_some_and(|slot| slot.single) {
                return Err(format!("database `{name}`: `dirs.{dir}` must be declared, with `single = true`"));
            }
            if matches!(file.as_str(), "" | "." | ".." | "~") || file.contains(['/', '\0']) {
                return Err(format!("database `{name}`: {file:?} must be a file's name, without a folder"));
            }
        }
        Ok(())
    }
}
