//! A package is one that the admin's settings name, or one that a caller has created where they allow it.

use std::fmt;

use bulkhead_sdk::files::Dir;
use bulkhead_sdk::store;
use bulkhead_sdk::text::quoted;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cluster::Choice;
use super::release::{self, Place, Release};
use crate::fault::{Code, Fault, Result};
use crate::model::PackageId;
use crate::secrets::Secrets;
use crate::settings::{EXTEND_COMMAND, NamespaceSettings, PackageSettings, Settings};
use crate::{values, yaml};

pub const ADD_COMMAND: &str = "bulkhead grant muppy settings.packages.NAMESPACE.NAME.chart=CHART";
pub const CHARTS: Dir = Dir("charts");

/// A package as far as it is known without asking any program.
pub struct Spec<'a> {
    pub id: PackageId,
    pub settings: PackageSettings,
    pub all: &'a Settings,
    pub created: Option<Created>,
    /// The command that sets its keys, up to their names.
    pub grant: String,
}

pub struct Package<'a> {
    pub spec: Spec<'a>,
    pub release: Release,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Created {
    pub id: PackageId,
    pub chart: String,
    /// Until an install has begun, a release of this name is someone else's.
    pub has_release: bool,
}

/// The admin's settings for a namespace, under the name or pattern that fits it best.
pub struct Rule<'a> {
    pub pattern: &'a str,
    pub settings: &'a NamespaceSettings,
}

pub fn all(settings: &Settings) -> Result<Vec<PackageId>> {
    let configured = settings.packages.iter().flat_map(|(namespace, packages)| {
        packages.keys().map(|name| PackageId { package_name: name.clone(), namespace: namespace.clone() })
    });
    let mut all: Vec<_> = configured.collect();
    for key in store::keys("v1/created/")? {
        let created = store::get::<Created>(&key)?.filter(|created| created.rule(settings).is_some());
        all.extend(created.map(|created| created.id).filter(|id| !all.contains(id)));
    }
    Ok(all)
}

impl<'a> Rule<'a> {
    pub fn of(all: &'a Settings, namespace: &str) -> Option<Self> {
        let fits = |pattern: &str| {
            pattern.strip_suffix('*').map_or(pattern == namespace, |start| namespace.starts_with(start))
        };
        let fitting = all.namespaces.iter().filter(|(pattern, _)| all.extended && fits(pattern));
        let best = fitting.max_by_key(|(pattern, _)| (*pattern == namespace, pattern.len()));
        best.map(|(pattern, settings)| Self { pattern, settings })
    }

    pub fn writable(all: &'a Settings, namespace: &str) -> Result<Self> {
        if !is_label(namespace) {
            let fault = format!("{} is not a namespace: up to 63 of a-z, 0-9 and inner dashes.", quoted(namespace));
            return Err(Code::InvalidArgument.because(fault));
        }
        Self::of(all, namespace).filter(|rule| rule.settings.writable).ok_or_else(|| {
            Code::PermissionDenied.because(format!(
                "Nothing may be created or deleted in the namespace {namespace}. The admin can run: \
                 bulkhead grant muppy settings.namespaces.{namespace}.writable=true"
            ))
        })
    }

    pub fn grant(&self) -> String {
        format!("bulkhead grant muppy settings.namespaces.{}", as_key(self.pattern))
    }

    pub fn key(&self) -> String {
        release::key("cluster", self.pattern, "")
    }

    pub fn place(&self, all: &Settings, namespace: &str) -> Result<Place> {
        let NamespaceSettings { context, cluster, .. } = self.settings;
        place(all, namespace, self.key(), [context, cluster], self.grant())
    }
}

impl Created {
    pub fn key(id: &PackageId) -> String {
        release::key("created", &id.namespace, &id.package_name)
    }

    /// `None` once the admin no longer allows it.
    fn rule<'a>(&self, all: &'a Settings) -> Option<Rule<'a>> {
        Rule::of(all, &self.id.namespace).filter(|rule| rule.settings.allows(&self.chart))
    }
}

impl<'a> Spec<'a> {
    pub fn find(all: &'a Settings, id: &PackageId) -> Result<Self> {
        let spec = match all.packages.get(&id.namespace).and_then(|packages| packages.get(&id.package_name)) {
            Some(settings) => {
                let grant =
                    format!("bulkhead grant muppy settings.packages.{}.{}", id.namespace, as_key(&id.package_name));
                Self { id: id.clone(), settings: settings.clone(), all, created: None, grant }
            }
            None => match store::get::<Created>(&Created::key(id))?.filter(|created| created.id == *id) {
                Some(created) if let Some(rule) = created.rule(all) => Self::of_created(all, &rule, created),
                _ => return Err(not_found(all, id)?),
            },
        };
        if !is_label(&id.namespace) || !is_release_name(spec.release_name()) {
            return Err(Code::NotConfigured.because(format!(
                "In settings.packages, {id} needs a namespace of up to 63 characters and a `release` of up to 53, \
                 each of a-z, 0-9 and inner dashes."
            )));
        }
        Ok(spec)
    }

    pub fn of_created(all: &'a Settings, rule: &Rule, created: Created) -> Self {
        let settings = rule.settings.of_package(created.chart.clone());
        Self { id: created.id.clone(), settings, all, created: Some(created), grant: rule.grant() }
    }

    pub fn release_name(&self) -> &str {
        self.settings.release.as_ref().unwrap_or(&self.id.package_name)
    }

    /// In the store.
    pub fn key(&self, kind: &str) -> String {
        release::key(kind, &self.id.namespace, self.release_name())
    }

    pub fn writable(self) -> Result<Self> {
        match self.settings.writable {
            true => Ok(self),
            false => Err(Code::PermissionDenied.because(format!(
                "{} is read-only. Unless Muppy manages it, the admin can run: {}.writable=true",
                self.id, self.grant
            ))),
        }
    }

    pub fn require_extended(&self, what: &str) -> Result<()> {
        match self.all.extended {
            true => Ok(()),
            false => Err(Code::PermissionDenied.because(format!("{what}, so the admin must run: {EXTEND_COMMAND}"))),
        }
    }

    pub fn release(&self) -> Result<Release> {
        let PackageSettings { context, cluster, .. } = &self.settings;
        let place = place(self.all, &self.id.namespace, self.key("cluster"), [context, cluster], self.grant.clone())?;
        Ok(Release { place, name: self.release_name().into() })
    }

    pub fn open(self) -> Result<Package<'a>> {
        let release = self.release()?;
        if self.created.as_ref().is_some_and(|created| !created.has_release) && !release.history(1)?.is_empty() {
            store::delete(&Created::key(&self.id))?;
            return Err(Code::Conflict.because(format!(
                "Someone else has installed a release {} on {} since the package was created. It is left alone, and \
                 the package is gone. Create it under another name.",
                self.id, release.place.cluster
            )));
        }
        Ok(Package { spec: self, release })
    }

    /// After its release is gone. One that the admin has set up stays.
    pub fn forget_if_created(&self) -> Result<()> {
        if self.created.is_some() {
            [Created::key(&self.id), self.key("cluster"), self.key("drafts")]
                .iter()
                .try_for_each(|key| store::delete(key))?;
        }
        Ok(())
    }

    /// The admin's. Always a mapping.
    pub fn base_values(&self) -> Result<Value> {
        let mut base = match &self.settings.values_file {
            Some(file) => yaml::parse_values(&CHARTS.read_to_string(file)?, &format!("The values file {file}"))?,
            None => values::empty(),
        };
        values::overlay(&mut base, Value::Object(self.settings.values.clone()));
        Ok(values::normal(&base))
    }

    /// To start with the admin's.
    pub fn secrets(&self) -> Result<Secrets> {
        let mut secrets = Secrets::default();
        secrets.add_admins_values(&self.base_values()?);
        Ok(secrets)
    }
}

impl Package<'_> {
    /// Names that are never hidden.
    pub fn names(&self) -> [&str; 2] {
        [&self.release.name, &self.release.place.namespace]
    }
}

impl fmt::Display for Package<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} on {}", self.spec.id, self.release.place.cluster)
    }
}

fn place(all: &Settings, namespace: &str, key: String, own: [&Option<String>; 2], grant: String) -> Result<Place> {
    let [context, accepted] = own.map(Option::as_deref);
    let context = context.or(Some(&all.context)).filter(|context| !context.is_empty());
    let timeout = all.request_timeout();
    Ok(Place {
        cluster: Choice { key, context, accepted, grant, timeout }.cluster()?,
        namespace: namespace.into(),
        timeout,
    })
}

fn not_found(settings: &Settings, id: &PackageId) -> Result<Fault> {
    let known: Vec<_> = all(settings)?.iter().take(100).map(ToString::to_string).collect();
    let (name, namespace) = (quoted(&id.package_name), quoted(&id.namespace));
    let message = format!("There is no package {name} in the namespace {namespace}. To add one: {ADD_COMMAND}");
    Ok(Code::PackageNotFound.because(message).detail("packages", known))
}

/// As a step of a key on the command line.
fn as_key(name: &str) -> String {
    if name.contains(['.', '*']) { format!("'\"{name}\"'") } else { name.into() }
}

pub fn is_release_name(name: &str) -> bool {
    name.len() <= 53 && name.split('.').all(is_label)
}

fn is_label(name: &str) -> bool {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    (1..=63).contains(&name.len()) && name.bytes().all(is_allowed) && name.trim_matches('-') == name
}
