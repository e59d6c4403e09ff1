//! The names that Muppy does not publish. A guess could write to the wrong field, so none has a default.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{EntryKind, PackageState};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TransportName {
    Mcp,
    Web,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReleaseNames {
    pub model: Option<String>,
    /// Odoo's usual `name`, unless this is set.
    name_field: Option<String>,
    /// Only releases on the cluster of this name.
    pub cluster: Option<String>,
    pub status_field: Option<String>,
    /// What each value of `status_field` means.
    pub states: BTreeMap<String, PackageState>,
    pub version_field: Option<String>,
    pub last_sync_field: Option<String>,
    pub message_field: Option<String>,
    pub helm_release_field: Option<String>,
    pub sync_method: Option<String>,
    pub install_method: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PartsNames {
    /// The record that has the field.
    pub on: Option<HolderName>,
    pub field: Option<String>,
    pub profile_model: Option<String>,
    /// Allows changing a profile that serves several releases.
    pub shared: bool,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum HolderName {
    Release,
    Profile,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JournalNames {
    pub model: Option<String>,
    pub release_field: Option<String>,
    pub type_field: Option<String>,
    /// What each value of `type_field` means, where it is not already one of these words.
    pub types: BTreeMap<String, EntryKind>,
    pub summary_field: Option<String>,
    pub message_field: Option<String>,
    pub helm_output_field: Option<String>,
    /// Odoo's usual `create_date`, unless this is set.
    pub time_field: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpNames {
    /// `/mcp`, or a path below it.
    #[schemars(regex(pattern = r"^/mcp(/\S*)?$"))]
    path: Option<String>,
    /// Muppy's name for each of our arguments, where it differs. An empty name leaves the argument out.
    arguments: BTreeMap<String, String>,
}

impl ReleaseNames {
    pub fn name_field(&self) -> &str {
        self.name_field.as_deref().unwrap_or("name")
    }
}

impl McpNames {
    pub fn path(&self) -> &str {
        self.path.as_deref().unwrap_or("/mcp")
    }

    pub fn argument<'a>(&'a self, ours: &'a str) -> &'a str {
        self.arguments.get(ours).map_or(ours, String::as_str)
    }
}
