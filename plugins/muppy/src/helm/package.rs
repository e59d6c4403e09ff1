//! A package is whatever the admin's settings say it is. A caller can only choose among those.

use std::time::Duration;

use bulkhead_sdk::files::Dir;
use bulkhead_sdk::text::quoted;
use serde_json::{Map, Value};

use crate::fault::{Code, Result};
use crate::model::PackageId;
use crate::settings::{PackageSettings, Settings};
use crate::yaml;

pub const ADD_COMMAND: &str = "bulkhead grant muppy settings.packages.NAMESPACE.NAME.chart=CHART";
const CHARTS: Dir = Dir("charts");

pub struct Package<'a> {
    id: PackageId,
    pub settings: &'a PackageSettings,
    pub release: Release,
}

pub struct Release {
    pub namespace: String,
    pub name: String,
    /// For each read from the cluster.
    pub timeout: Duration,
}

pub fn all(settings: &Settings) -> impl Iterator<Item = PackageId> {
    settings.packages.iter().flat_map(|(namespace, packages)| {
        packages.keys().map(|name| PackageId { package_name: name.clone(), namespace: namespace.clone() })
    })
}

impl<'a> Package<'a> {
    pub fn find(settings: &'a Settings, id: &PackageId) -> Result<Self> {
        let found = settings.packages.get(&id.namespace).and_then(|packages| packages.get(&id.package_name));
        let found = found.ok_or_else(|| {
            let known: Vec<_> = all(settings).take(100).map(|id| id.to_string()).collect();
            let (name, namespace) = (quoted(&id.package_name), quoted(&id.namespace));
            Code::PackageNotFound
                .because(format!("There is no package {name} in the namespace {namespace}. To add one: {ADD_COMMAND}"))
                .detail("packages", known)
        })?;
        let name = found.release.as_ref().unwrap_or(&id.package_name);
        if !is_label(&id.namespace) || name.len() > 53 || !name.split('.').all(is_label) {
            return Err(Code::NotConfigured.because(format!(
                "In settings.packages, {id} needs a namespace of up to 63 characters and a `release` of up to 53, \
                 each of a-z, 0-9 and inner dashes."
            )));
        }
        let release =
            Release { namespace: id.namespace.clone(), name: name.clone(), timeout: settings.request_timeout() };
        Ok(Self { id: id.clone(), settings: found, release })
    }

    pub fn writable(self) -> Result<Self> {
        match self.settings.writable {
            true => Ok(self),
            false => Err(Code::PermissionDenied.because(format!(
                "{} is read-only. Unless Muppy manages it, the admin can run: {}",
                self.id,
                self.grant("writable=true")
            ))),
        }
    }

    pub fn chart(&self) -> Result<&str> {
        let missing = || format!("{} has no chart. Run: {}", self.id, self.grant("chart=CHART"));
        self.settings.chart.as_deref().ok_or_else(|| Code::NotConfigured.because(missing()))
    }

    /// Always an object.
    pub fn base_values(&self) -> Result<Value> {
        let mut values = Value::Object(Map::new());
        if let Some(file) = &self.settings.values_file {
            // The parser's own words could quote a secret.
            let unusable = |why: String| Code::NotConfigured.because(format!("The values file {file} {why}."));
            match yaml::parse(&CHARTS.read_to_string(file)?) {
                Ok(Value::Null) => {}
                Ok(read @ Value::Object(_)) => values = read,
                Ok(_) => return Err(unusable("must hold a mapping".into())),
                Err(fault) => return Err(unusable("is not valid YAML, or is too large".into()).details_of(fault)),
            }
        }
        overlay(&mut values, Value::Object(self.settings.values.clone()));
        Ok(values)
    }

    fn grant(&self, setting: &str) -> String {
        let PackageId { package_name, namespace } = &self.id;
        let name = if package_name.contains('.') { format!("'\"{package_name}\"'") } else { package_name.clone() };
        format!("bulkhead grant muppy settings.packages.{namespace}.{name}.{setting}")
    }
}

impl Release {
    /// In the store.
    pub fn key(&self, kind: &str) -> String {
        format!("v1/{kind}/{}/{}", self.namespace, self.name)
    }

    /// What to do about a pending revision. Only a person can know that no Helm is at work on it.
    pub fn repair(&self, revision: u32) -> String {
        let action = if revision == 1 { "uninstall" } else { "rollback" };
        format!(
            "If no Helm is at work on it, one was killed, and the release is blocked until an operator runs: \
             helm {action} {} --namespace {}",
            self.name, self.namespace
        )
    }
}

fn is_label(name: &str) -> bool {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    (1..=63).contains(&name.len()) && name.bytes().all(is_allowed) && name.trim_matches('-') == name
}

/// As Helm merges two values files: mappings key by key, and all else whole.
fn overlay(base: &mut Value, top: Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            top.into_iter().for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value));
        }
        (base, top) => *base = top,
    }
}
