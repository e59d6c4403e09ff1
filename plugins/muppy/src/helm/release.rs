//! A release on its cluster, and what can be read about it. Each command line matches a shape in plugin.toml.

use std::time::Duration;

use bulkhead_sdk::programs::Command;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cluster::Cluster;
use super::complaint;
use super::objects::{self, Objects};
use super::programs::{self, HELM, KUBECTL};
use super::revision::{Deployed, Revision};
use crate::fault::{Code, Fault, Result};

/// More than a caller can list.
pub const MAX_HISTORY: usize = 256;

/// A namespace on a cluster.
#[derive(Clone)]
pub struct Place {
    pub cluster: Cluster,
    pub namespace: String,
    /// For each read from the cluster.
    pub timeout: Duration,
}

pub struct Release {
    pub place: Place,
    pub name: String,
}

/// The objects as they are in the cluster.
pub struct Live {
    pub objects: Objects,
    /// Why some could not be read.
    pub refusal: Option<Fault>,
}

/// The history, and the revision that the cluster has from it.
pub struct State {
    pub history: Vec<Revision>,
    /// `None` before the first install, and after an uninstall.
    pub last: Option<Deployed>,
}

/// Tells a revision from one that had its number before an uninstall.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub revision: u32,
    pub updated: jiff::Timestamp,
}

impl Place {
    pub fn helm(&self, shape: &str, words: &[&str]) -> Command {
        let flags = [format!("--namespace={}", self.namespace), format!("--kube-context={}", self.cluster.context)];
        HELM.command(shape).args(words.iter().copied()).args(flags)
    }

    pub fn kubectl(&self, shape: &str, words: &[&str]) -> Command {
        self.kubectl_anywhere(shape, words).arg(format!("--namespace={}", self.namespace))
    }

    /// For objects that name their own namespace.
    pub fn kubectl_anywhere(&self, shape: &str, words: &[&str]) -> Command {
        KUBECTL.command(shape).args(words.iter().copied()).arg(format!("--context={}", self.cluster.context))
    }

    pub fn read_json<T: DeserializeOwned>(&self, command: Command) -> Result<Option<T>> {
        programs::json(&programs::read(command, self.timeout)?)
    }

    pub fn read_list(&self, command: Command) -> Result<Vec<Value>> {
        Ok(objects::flattened(self.read_json(command)?))
    }

    pub fn namespace_object(&self) -> Result<Option<Value>> {
        let words = ["get", "namespace", &self.namespace, "--ignore-not-found", "--output=json"];
        self.read_json(self.kubectl_anywhere("namespace", &words))
    }

    /// Helm takes a namespace that does not exist for an empty one.
    pub fn require_namespace(&self) -> Result<()> {
        match self.namespace_object() {
            Ok(None) => Err(Code::PackageNotFound.because(format!(
                "The cluster {} has no namespace {1}. If that is spelt right, an operator makes it with: \
                 kubectl create namespace {1}",
                self.cluster, self.namespace
            ))),
            // Many who may deploy to a namespace may not look at it.
            Err(fault) if fault.code != Code::PermissionDenied => Err(fault),
            _ => Ok(()),
        }
    }

    pub fn live(&self, wanted: &Objects) -> Result<Live> {
        let references: Vec<_> = wanted.iter().map(|(id, object)| id.reference(object)).collect();
        if references.is_empty() {
            return Ok(Live { objects: Objects::new(), refusal: None });
        }
        let words = ["get", "--filename=-", "--ignore-not-found", "--show-managed-fields", "--output=json"];
        let command = self.kubectl_anywhere("workloads", &words).stdin(objects::list(references));
        let output = command.timeout(self.timeout).run()?;
        let stderr = output.stderr_text();
        let refusal = (!output.is_success()).then(|| complaint::of("kubectl", &output, str::to_owned));
        if !["(Forbidden)", "no matches for kind"].iter().any(|words| stderr.contains(words)) {
            refusal.clone().map_or(Ok(()), Err)?;
        }
        let found = objects::flattened(programs::json(&output.stdout_text())?);
        Ok(Live { objects: objects::by_id(found, &self.namespace), refusal })
    }
}

impl Release {
    /// In the store.
    pub fn key(&self, kind: &str) -> String {
        key(kind, &self.place.namespace, &self.name)
    }

    pub fn keep_cluster(&self) -> Result<()> {
        self.place.cluster.keep_for(&self.key("cluster"))
    }

    /// The last revisions, oldest first. There are none before the first install.
    pub fn history(&self, max: usize) -> Result<Vec<Revision>> {
        let command = self.place.helm("history", &["history", &self.name, &format!("--max={max}"), "--output=json"]);
        match self.place.read_json(command) {
            Err(fault) if fault.code == Code::PackageNotFound => self.place.require_namespace().map(|()| Vec::new()),
            history => history.and_then(|history| self.keep_cluster().map(|()| history.unwrap_or_default())),
        }
    }

    pub fn deployed(&self, revision: u32) -> Result<Deployed> {
        let words = ["status", &self.name, &format!("--revision={revision}"), "--output=json"];
        let deployed = self.place.read_json(self.place.helm("status", &words))?;
        deployed.ok_or_else(|| Code::HelmFailed.because("helm status printed nothing."))
    }

    pub fn state(&self) -> Result<State> {
        let history = self.history(MAX_HISTORY)?;
        let last = history.last().filter(|last| last.status != "uninstalled");
        Ok(State { last: last.map(|last| self.deployed(last.revision)).transpose()?, history })
    }

    /// The revision that a job made. Later ones inherit its label, so it is the lowest.
    pub fn revision_of(&self, job: &str) -> Result<Option<u32>> {
        let selector = format!("--selector=owner=helm,name={},m2p-job={job}", self.name);
        let words = ["get", "secrets", &selector, "--no-headers", "--output=custom-columns=:metadata.labels.version"];
        let versions = programs::read(self.place.kubectl("find_revision", &words), self.place.timeout)?;
        Ok(versions.split_whitespace().filter_map(|version| version.parse().ok()).min())
    }

    /// What to do about a pending revision. Only a person can know that no Helm is at work on it.
    pub fn repair(&self, revision: u32) -> String {
        let action = if revision == 1 { "uninstall" } else { "rollback" };
        format!(
            "If no Helm is at work on it, one was killed, and the release is blocked until rollback_package repairs it, \
             or an operator runs: helm {action} {} --namespace {}",
            self.name, self.place.namespace
        )
    }
}

impl State {
    pub fn values(&self) -> Value {
        self.last.as_ref().map_or_else(crate::values::empty, |last| last.values.clone())
    }

    pub fn mark(&self) -> Option<Mark> {
        self.history.last().map(Mark::of)
    }

    pub fn row(&self, revision: u32) -> Result<&Revision> {
        self.history.iter().find(|row| row.revision == revision).ok_or_else(|| {
            Code::EntryNotFound.because(format!("There is no revision {revision}. get_config_journal lists them."))
        })
    }

    pub fn next_revision(&self) -> u32 {
        self.history.last().map_or(1, |last| last.revision + 1)
    }
}

impl Mark {
    pub fn of(row: &Revision) -> Self {
        Self { revision: row.revision, updated: row.updated }
    }
}

pub fn key(kind: &str, namespace: &str, name: &str) -> String {
    format!("v1/{kind}/{namespace}/{name}")
}
