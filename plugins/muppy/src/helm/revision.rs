//! What Helm prints about a release.

use bulkhead_sdk::text::shortened;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::complaint;
use super::mask::Mask;
use super::package::Release;
use crate::fault::Fault;
use crate::model::MAX_TEXT_CHARACTERS;
use crate::yaml;

/// A row of `helm history`.
#[derive(Deserialize)]
pub struct Revision {
    pub revision: u32,
    pub updated: Timestamp,
    pub status: String,
    /// `NAME-VERSION`.
    pub chart: String,
    pub app_version: String,
    /// That of a failure can quote secrets.
    description: String,
}

impl Revision {
    pub fn is_pending(&self) -> bool {
        self.status.starts_with("pending-")
    }

    pub fn has_failed(&self) -> bool {
        has_failed(&self.status, &self.description)
    }

    /// The description, unless it could quote a secret.
    pub fn harmless_description(&self) -> Option<&str> {
        (!self.has_failed()).then_some(&self.description)
    }

    /// Both a chart's name and its version may hold dashes.
    pub fn chart_version(&self) -> &str {
        let is_version = |rest: &&str| {
            let major = rest.trim_start_matches('v').split_once('.').map(|(major, _)| major);
            major.is_some_and(|major| major.parse::<u64>().is_ok())
        };
        let mut tails = self.chart.match_indices('-').map(|(dash, _)| &self.chart[dash + 1..]);
        tails.find(is_version).or_else(|| self.chart.rsplit('-').next()).unwrap_or_default()
    }
}

/// A failed revision can later turn `superseded`, and then only its description tells.
fn has_failed(status: &str, description: &str) -> bool {
    let is_failure = |verb: &&str| {
        let rest = description.strip_prefix(*verb).and_then(|rest| rest.split_once('"'));
        rest.is_some_and(|(_, after_name)| after_name.starts_with(" failed"))
    };
    status == "failed" || ["Release \"", "Upgrade \"", "Rollback \""].iter().any(is_failure)
}

/// One revision in full, as `helm status` and `helm upgrade` print it. Its texts come out only masked.
#[derive(Deserialize)]
#[serde(from = "Printed")]
pub struct Deployed {
    pub revision: u32,
    /// `None` if the manifest cannot be parsed.
    pub objects: Option<Vec<Value>>,
    info: Info,
    mask: Mask,
}

#[derive(Deserialize)]
struct Printed {
    version: u32,
    info: Info,
    #[serde(default)]
    config: Value,
    #[serde(default)]
    manifest: String,
    hooks: Option<Vec<Hook>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    status: String,
    description: String,
    notes: String,
}

#[derive(Deserialize)]
struct Hook {
    #[serde(default)]
    manifest: String,
}

impl From<Printed> for Deployed {
    fn from(printed: Printed) -> Self {
        let hooks = printed.hooks.into_iter().flatten().map(|hook| hook.manifest);
        let manifests = [printed.manifest].into_iter().chain(hooks).map(|manifest| yaml::parse_manifest(&manifest));
        let manifests: Option<Vec<_>> = manifests.collect();
        let mut mask = Mask::of_values(&printed.config);
        manifests.iter().flatten().for_each(|objects| mask.add_manifest(objects));
        let objects = manifests.and_then(|manifests| manifests.into_iter().next());
        Self { revision: printed.version, objects, info: printed.info, mask }
    }
}

impl Deployed {
    pub fn is_pending(&self) -> bool {
        self.info.status.starts_with("pending-")
    }

    pub fn failure(&self, release: &Release) -> Option<Fault> {
        has_failed(&self.info.status, &self.info.description)
            .then(|| complaint::in_words(&self.info.description, |text| self.hide(release, text)))
    }

    pub fn description(&self, release: &Release) -> String {
        self.hide(release, &self.info.description)
    }

    /// What Helm would print to a terminal.
    pub fn output(&self, release: &Release) -> String {
        let Release { name, namespace, .. } = release;
        let mut output = format!(
            "NAME: {name}\nNAMESPACE: {namespace}\nSTATUS: {}\nREVISION: {}\nDESCRIPTION: {}",
            self.info.status,
            self.revision,
            self.description(release)
        );
        if !self.info.notes.trim().is_empty() {
            output += &format!("\nNOTES:\n{}", self.hide(release, self.info.notes.trim()));
        }
        output
    }

    pub fn hide(&self, release: &Release, text: &str) -> String {
        match self.objects {
            Some(_) => shortened(&self.mask.hide(release, text), MAX_TEXT_CHARACTERS),
            None => "[hidden, because the manifest cannot be searched for Secrets]".into(),
        }
    }
}
