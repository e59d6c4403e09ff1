//! What Helm prints about a release.

use std::fmt;

use bulkhead_sdk::text::shortened;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::complaint;
use super::mask::Mask;
use super::objects::{self, Objects};
use crate::fault::{Code, Fault, Result};
use crate::secrets::Secrets;
use crate::{values, yaml};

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

    pub fn is_rollback(&self) -> bool {
        self.description.starts_with("Rollback")
    }

    /// The description, unless it could quote a secret.
    pub fn harmless_description(&self) -> Option<&str> {
        (!self.has_failed()).then_some(&self.description)
    }

    /// For a caller who has not seen it.
    pub fn told(&self) -> String {
        let what = self.harmless_description().unwrap_or("Failed");
        format!("revision {} at {:.0} ({})", self.revision, self.updated, shortened(what, 100))
    }

    pub fn chart_name(&self) -> &str {
        self.chart.strip_suffix(self.chart_version()).unwrap_or_default().trim_end_matches('-')
    }

    pub fn chart_version(&self) -> &str {
        chart_version(&self.chart)
    }
}

/// Of `NAME-VERSION`, where both may hold dashes.
pub fn chart_version(chart: &str) -> &str {
    let is_version = |rest: &&str| {
        let major = rest.trim_start_matches('v').split_once('.').map(|(major, _)| major);
        major.is_some_and(|major| major.parse::<u64>().is_ok())
    };
    let mut tails = chart.match_indices('-').map(|(dash, _)| &chart[dash + 1..]);
    tails.find(is_version).or_else(|| chart.rsplit('-').next()).unwrap_or_default()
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
    /// Those that were given, without the chart's defaults.
    pub values: Value,
    pub manifest: String,
    pub hooks: Vec<Value>,
    /// Helm 4 applies objects on the server, unless Helm 3 made the release.
    pub is_server_side: bool,
    /// Only `helm upgrade` prints it.
    pub chart: Value,
    /// `None` if the manifest cannot be parsed.
    objects: Option<Vec<Value>>,
    name: String,
    namespace: String,
    info: Info,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Printed {
    name: String,
    namespace: String,
    version: u32,
    info: Info,
    config: Value,
    manifest: String,
    hooks: Option<Vec<Hook>>,
    apply_method: String,
    chart: Value,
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
        let hooks = printed.hooks.into_iter().flatten().map(|hook| yaml::parse_manifest(&hook.manifest));
        let hooks: Option<Vec<_>> = hooks.collect();
        Self {
            revision: printed.version,
            values: if printed.config.is_object() { printed.config } else { values::empty() },
            objects: yaml::parse_manifest(&printed.manifest).filter(|_| hooks.is_some()).map(objects::flattened),
            manifest: printed.manifest,
            hooks: objects::flattened(hooks.into_iter().flatten().flatten()),
            is_server_side: printed.apply_method == "ssa",
            chart: printed.chart,
            name: printed.name,
            namespace: printed.namespace,
            info: printed.info,
        }
    }
}

impl Deployed {
    pub fn objects(&self) -> Result<Objects> {
        let objects = self.objects.clone().map(|objects| objects::by_id(objects, &self.namespace));
        objects.ok_or_else(|| Code::HelmFailed.because(format!("Revision {} is not valid YAML.", self.revision)))
    }

    pub fn is_pending(&self) -> bool {
        self.info.status.starts_with("pending-")
    }

    pub fn failure(&self) -> Option<Fault> {
        has_failed(&self.info.status, &self.info.description)
            .then(|| complaint::in_words(&self.info.description, self.mask().hider()))
    }

    pub fn description(&self) -> String {
        self.mask().hider()(&self.info.description)
    }

    /// What Helm would print to a terminal.
    pub fn output(&self, cluster: &impl fmt::Display) -> String {
        let (Self { name, namespace, revision, info, .. }, hide) = (self, self.mask().hider());
        let mut output = format!(
            "NAME: {name}\nNAMESPACE: {namespace}\nCLUSTER: {cluster}\nSTATUS: {}\nREVISION: {revision}\nDESCRIPTION: {}",
            info.status,
            hide(&info.description)
        );
        if !info.notes.trim().is_empty() {
            output += &format!("\nNOTES:\n{}", hide(info.notes.trim()));
        }
        output
    }

    pub fn mask(&self) -> Mask {
        let mut mask = Mask::new(&self.name, &self.namespace);
        self.add_to_mask(&mut mask);
        mask
    }

    pub fn add_to_mask(&self, mask: &mut Mask) {
        mask.add_values(&self.values);
        match &self.objects {
            Some(objects) => objects.iter().chain(&self.hooks).for_each(|object| mask.add_object(object)),
            None => mask.withhold("the manifest cannot be searched for Secrets"),
        }
    }

    pub fn add_to_secrets(&self, secrets: &mut Secrets) {
        secrets.add_values(&self.values);
        self.objects.iter().flatten().chain(&self.hooks).for_each(|object| secrets.add_object(object));
    }
}
