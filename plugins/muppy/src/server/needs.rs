//! Which of the admin's names each tool needs.

use super::journal::Journal;
use crate::fault::{Code, Result};
use crate::settings::{HolderName, Settings};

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
