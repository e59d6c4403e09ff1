//! The names that Muppy does not publish. A guess could write to the wrong field, so none has a default.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::journal::Journal;
use crate::fault::{Code, Result};
use crate::model::{EntryKind, PackageState};
use crate::settings::Settings;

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
    version_field: Option<String>,
    last_sync_field: Option<String>,
    pub message_field: Option<String>,
    pub helm_release_field: Option<String>,
    sync_method: Option<String>,
    install_method: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PartsNames {
    /// The record that has the field.
    on: Option<HolderName>,
    field: Option<String>,
    profile_model: Option<String>,
    /// Allows changing a profile that serves several releases.
    pub shared: bool,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum HolderName {
    Release,
    Profile,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JournalNames {
    pub model: Option<String>,
    release_field: Option<String>,
    type_field: Option<String>,
    /// What each value of `type_field` means, where it is not already one of these words.
    types: BTreeMap<String, EntryKind>,
    summary_field: Option<String>,
    message_field: Option<String>,
    helm_output_field: Option<String>,
    /// Odoo's usual `create_date`, unless this is set.
    time_field: Option<String>,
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

/// The record that has the parts config.
pub enum Holder<'a> {
    Release,
    /// With the profiles' model.
    Profile(&'a str),
}

/// Collects the names that one tool needs, so that its error lists all that are missing.
pub struct Needs<'a> {
    settings: &'a Settings,
    missing: Vec<String>,
}

impl<'a> Needs<'a> {
    /// The release model, and whatever `others` asks for.
    pub fn all<T>(settings: &'a Settings, others: impl FnOnce(&mut Self) -> T) -> Result<(&'a str, T)> {
        let mut needs = Self { settings, missing: Vec::new() };
        let names = (needs.name("release.model", &settings.release.model), others(&mut needs));
        if needs.missing.is_empty() {
            return Ok(names);
        }
        let message = format!(
            "Muppy does not publish some names, and the admin has not set these: {}. Look them up in Odoo's developer \
             mode, and set each with: bulkhead grant muppy KEY=VALUE",
            needs.missing.join(", ")
        );
        Err(Code::NotConfigured.because(message).detail("missing", needs.missing))
    }

    /// The fields for the status, the version and the last sync.
    pub fn status(&mut self) -> [&'a str; 3] {
        let release = &self.settings.release;
        self.require("release.states", !release.states.is_empty());
        [
            self.name("release.status_field", &release.status_field),
            self.name("release.version_field", &release.version_field),
            self.name("release.last_sync_field", &release.last_sync_field),
        ]
    }

    pub fn parts(&mut self) -> (Holder<'a>, &'a str) {
        let parts = &self.settings.parts;
        self.require("parts.on", parts.on.is_some());
        let holder = match parts.on {
            Some(HolderName::Profile) => Holder::Profile(self.name("parts.profile_model", &parts.profile_model)),
            _ => Holder::Release,
        };
        (holder, self.name("parts.field", &parts.field))
    }

    pub fn sync(&mut self) -> &'a str {
        self.name("release.sync_method", &self.settings.release.sync_method)
    }

    pub fn install(&mut self) -> &'a str {
        self.name("release.install_method", &self.settings.release.install_method)
    }

    pub fn journal(&mut self) -> Journal<'a> {
        let journal = &self.settings.journal;
        Journal {
            model: self.name("journal.model", &journal.model),
            release: self.name("journal.release_field", &journal.release_field),
            kind: self.name("journal.type_field", &journal.type_field),
            summary: self.name("journal.summary_field", &journal.summary_field),
            message: self.name("journal.message_field", &journal.message_field),
            helm_output: journal.helm_output_field.as_deref(),
            time: journal.time_field.as_deref().unwrap_or("create_date"),
            kinds: &journal.types,
        }
    }

    fn name(&mut self, key: &str, name: &'a Option<String>) -> &'a str {
        let name = name.as_deref().unwrap_or_default();
        self.require(key, !name.is_empty());
        name
    }

    fn require(&mut self, key: &str, is_set: bool) {
        self.missing.extend((!is_set).then(|| format!("settings.{key}")));
    }
}
