//! What a caller wants changed. Secrets that they have sent back are still placeholders in it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::path::Path;
use crate::fault::Result;
use crate::parts::ROOT;

/// The fields take effect in this order.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    /// All values, from a backup.
    pub restored: Option<Value>,
    pub parts: Option<Value>,
    pub edits: Vec<Edit>,
    pub version: Option<String>,
    /// The chart that the values are meant for.
    pub chart_name: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Edit {
    Set(Path, Value),
    Unset(Path),
}

impl Edit {
    pub fn path(&self) -> &Path {
        let (Self::Set(path, _) | Self::Unset(path)) = self;
        path
    }
}

impl Change {
    pub fn then(mut self, later: Self) -> Self {
        if later.restored.is_some() {
            return later;
        }
        let replaced = later.paths();
        self.edits.retain(|edit| !replaced.iter().any(|path| edit.path().is_within(path)));
        self.edits.extend(later.edits);
        Self { parts: later.parts.or(self.parts), version: later.version.or(self.version), ..self }
    }

    /// Whether it is more than the seven tools can ask for.
    pub fn is_extended(&self) -> bool {
        self.restored.is_some() || !self.edits.is_empty() || self.version.is_some()
    }

    pub fn paths(&self) -> Vec<Path> {
        let whole = self.restored.iter().map(|_| Path::default()).chain(self.parts.iter().map(|_| Path::key(ROOT)));
        whole.chain(self.edits.iter().map(|edit| edit.path().clone())).collect()
    }

    /// What it sets, and where.
    pub fn values(&self) -> impl Iterator<Item = (Path, &Value)> {
        let restored = self.restored.iter().map(|values| (Path::default(), values));
        let set = self.edits.iter().filter_map(|edit| match edit {
            Edit::Set(path, value) => Some((path.clone(), value)),
            Edit::Unset(_) => None,
        });
        restored.chain(self.parts.iter().map(|parts| (Path::key(ROOT), parts))).chain(set)
    }

    /// All but `restored`, which is where the values start from.
    pub fn apply(&self, values: &mut Value) -> Result<()> {
        if let Some(parts) = &self.parts {
            values[ROOT] = parts.clone();
        }
        self.edits.iter().try_for_each(|edit| match edit {
            Edit::Set(path, value) => path.set(values, value.clone()),
            Edit::Unset(path) => {
                path.remove(values);
                Ok(())
            }
        })
    }
}
