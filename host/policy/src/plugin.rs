//! A package with its config: the manifest's request, cut by the admin's grant.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use bulkhead_manifest::programs::{Placeholder, ProgramSlot, Template};
use bulkhead_manifest::{Limits, Manifest, Resource, Tool};
use bulkhead_sys::paths::real_path;

use crate::advisor::Advisor;
use crate::catalog::Installed;
use crate::ceiling::Ceiling;
use crate::config::Config;
use crate::denial::Denial;
use crate::environment::Environment;
use crate::grants::{Grants, PluginConfig};
use crate::home::Home;
use crate::key::Kind;
use crate::kinds::{Context, Request};
use crate::package::Package;
use crate::restrictions::{Cut, Restrictions};
use crate::source::KeyFault;

/// Cursor drops a tool whose name, with the server's, is longer than 60 characters.
const MAX_PREFIXED_NAME_LENGTH: usize = 52;

#[derive(Clone)]
pub struct Plugin {
    pub package: Arc<Package>,
    pub grants: Grants,
    pub limits: Limits,
    pub advisor: Advisor,
    pub(crate) prefix: String,
    /// The declared URIs that clients see with the prefix, as they would be another plugin's without it.
    pub(crate) prefixed_resources: BTreeSet<String>,
}

impl PartialEq for Plugin {
    fn eq(&self, other: &Self) -> bool {
        let Self { package, grants, limits, advisor, prefix, prefixed_resources } = self;
        package.verified.digest() == other.package.verified.digest()
            && package.verified.publisher() == other.package.verified.publisher()
            && (grants, limits, advisor) == (&other.grants, &other.limits, &other.advisor)
            && (prefix, prefixed_resources) == (&other.prefix, &other.prefixed_resources)
    }
}

impl Plugin {
    pub fn bind(
        installed: &Installed,
        config: &Config,
        environment: &Environment,
        home: &Home,
        ceiling: Option<&Ceiling>,
    ) -> Result<Self, String> {
        let Installed { package, holds } = installed;
        ceiling.iter().try_for_each(|ceiling| ceiling.admit(package))?;
        let (name, manifest, unconfigured) = (package.name(), &package.manifest, PluginConfig::default());
        let explain = |fault: KeyFault| config.source.explain(&fault.in_plugin(name));
        let own = config.plugins.get(name).unwrap_or(&unconfigured);
        check_prefix(manifest, &own.prefix).map_err(explain)?;
        let context = Context {
            manifest,
            is_from_build: package.is_from_build,
            publisher: holds.first_key().unwrap_or(package.verified.publisher()),
            home,
            environment,
            listed_variables: own.env.as_deref(),
            forbidden_variables: &[],
            held: &holds.held(),
            revoked: config.revoked_keys(name),
        };
        let bind = |context: &Context| Grants::bind(own, context).map_err(explain);
        let (grants, mut policy) = match ceiling {
            Some(ceiling) => ceiling.cut(context, bind).map(|(grants, restrictions)| (grants, Some(restrictions)))?,
            None => (bind(&context)?, None),
        };
        let mut held = holds.of(manifest);
        held.retain(|key| key.kind != Kind::Approval || grants.approval.closes(&key.slot, None));
        // A manifest can ask for more than the default, but only the build's own packages get it unasked.
        let requested = if package.is_from_build { manifest.limits } else { manifest.limits.within_defaults() };
        let wanted = own.limits.or(config.limits).or(requested);
        Ok(Self {
            package: package.clone(),
            grants,
            limits: policy.as_mut().map_or(wanted, |policy| cut_limits(wanted, own.limits, policy)),
            advisor: Advisor { plugin: name.into(), home: home.clone(), held, policy },
            prefix: own.prefix.clone(),
            prefixed_resources: BTreeSet::new(),
        })
    }

    pub fn name(&self) -> &str {
        self.package.name()
    }

    pub fn manifest(&self) -> &Manifest {
        &self.package.manifest
    }

    /// The name under which clients see one of the plugin's tools or prompts.
    pub fn public_name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// What goes in front of a resource's URI for clients. A scheme has no `_`.
    pub fn uri_prefix(&self, resource: &Resource) -> String {
        match self.prefixed_resources.contains(&resource.uri) {
            true => self.prefix.replace('_', "-"),
            false => String::new(),
        }
    }

    pub fn offers(&self, tool: &Tool) -> bool {
        self.grants.tools.allows(&tool.name) && self.grants.settings.unmet(&tool.when).is_none()
    }

    /// Why a tool is not offered, if it is not.
    pub fn withholds(&self, tool: &Tool) -> Option<String> {
        let unmet =
            || self.grants.settings.check(&tool.when, "it", &self.advisor).err().map(|denial| denial.to_string());
        self.grants.tools.withholds(&tool.name, &self.advisor).or_else(unmet)
    }

    /// Fails if the admin has closed a route, or has not given the settings that it needs.
    pub fn check_route(&self, slot: &str, name: &str) -> Result<(), Denial> {
        let binding = self.grants.endpoints.binding(slot, &self.advisor)?;
        binding.restraints.check(slot, name, &self.advisor)?;
        self.grants.settings.check(&binding.declared.routes[name].when, &format!("`{name}`"), &self.advisor)
    }

    /// It is closed although its endpoint is granted.
    pub(crate) fn has_closed_route(&self, slot: &str, name: &str) -> bool {
        let binding = self.grants.endpoints.bound().get(slot);
        binding.is_some_and(|binding| binding.declared.routes.contains_key(name))
            && self.check_route(slot, name).is_err()
    }

    /// The gates that need approval, of those that an offered tool can reach.
    pub fn closed_gates(&self) -> Vec<String> {
        let manifest = self.manifest();
        let is_offered = |name: &String| manifest.tools.iter().any(|tool| tool.name == *name && self.offers(tool));
        let gates =
            manifest.gates().into_iter().filter(|gate| gate.tools.is_empty() || gate.tools.iter().any(is_offered));
        let gates = gates
            .filter(|gate| !gate.name.split_once('.').is_some_and(|(slot, name)| self.has_closed_route(slot, name)));
        gates.filter(|gate| self.grants.approval.closes(&gate.name, gate.consequence)).map(|gate| gate.name).collect()
    }

    /// What it acts on, for an approver to read.
    pub fn targets(&self) -> Vec<String> {
        let Grants { endpoints, dirs, programs, paths, .. } = &self.grants;
        let programs = programs.all().keys().filter_map(|slot| programs.locate(slot, &self.advisor).ok());
        let paths =
            self.manifest().paths.keys().filter_map(|slot| paths.of(slot).cloned()).filter(|path| path.exists());
        let places = dirs.all().map(|root| root.path.clone()).chain(programs).chain(paths);
        endpoints
            .bound()
            .values()
            .map(ToString::to_string)
            .chain(places.map(|path| path.display().to_string()))
            .collect()
    }

    /// Its grants and limits as JSON with sorted keys, which is the same wherever they are.
    pub fn authority(&self) -> serde_json::Result<Vec<u8>> {
        let mut authority = serde_json::to_value((&self.grants, self.limits.entries()))?;
        authority.sort_all_objects();
        serde_json::to_vec(&authority)
    }

    pub fn granted(&self, request: &Request) -> Vec<String> {
        self.grants.granted(&request.key, &self.advisor)
    }

    /// The command that grants what a request still lacks.
    pub fn missing(&self, request: &Request) -> Option<String> {
        if self.advisor.held.contains(&request.key) {
            return Some(self.advisor.lift_command());
        }
        let lacking = match request.key.kind {
            Kind::Env => {
                self.manifest().variables().into_iter().find(|name| !self.grants.env.allowed().contains(*name))
            }
            _ => self.granted(request).is_empty().then_some(request.example.as_str()),
        };
        lacking.map(|value| self.advisor.grant_command(&request.key, value))
    }

    /// All that any of its programs might write to, as the config spells it.
    pub(crate) fn written_by_programs(&self) -> Vec<PathBuf> {
        let (programs, Grants { dirs, paths, .. }) = (&self.manifest().programs, &self.grants);
        if programs.is_empty() {
            return Vec::new();
        }
        let written = programs.values().flat_map(ProgramSlot::confinements).flat_map(|part| &part.write);
        let paths = written.filter_map(Template::as_place).filter_map(|(place, _)| match place {
            Placeholder::Path(slot) => paths.of(slot),
            _ => None,
        });
        let added = self.grants.programs.all().values().flat_map(|program| program.write.iter());
        dirs.writable().chain(paths).chain(added).cloned().collect()
    }

    /// What both allow. They have the same package.
    pub(crate) fn meet(&self, other: &Self) -> Self {
        Self { grants: self.grants.meet(&other.grants), limits: self.limits.safest(other.limits), ..self.clone() }
    }

    pub(crate) fn exceeds(&self, other: &Self) -> bool {
        let (own, others) = (&self.grants, &other.grants);
        let lies_in = |path: &PathBuf, places: &[PathBuf]| {
            places.iter().map(|place| real_path(place)).any(|place| real_path(path).starts_with(&place))
        };
        let dormant = || own.dirs.dormant().iter().cloned();
        let written: Vec<_> = dormant().chain(self.written_by_programs()).collect();
        let roots: Vec<_> = dormant().chain(own.dirs.all().map(|root| root.path.clone())).collect();
        own.exceeds(others)
            || self.limits.safest(other.limits) != self.limits
            || others.dirs.sealed().difference(own.dirs.sealed()).any(|unsealed| lies_in(unsealed, &written))
            || others
                .paths
                .for_programs_only()
                .difference(own.paths.for_programs_only())
                .any(|open| lies_in(open, &roots))
    }
}

fn cut_limits(wanted: Limits, granted: Limits, policy: &mut Restrictions) -> Limits {
    let allowed = wanted.at_most(policy.largest);
    for ((key, most), _) in allowed.entries().into_iter().zip(wanted.entries()).filter(|(one, other)| one != other) {
        let is_whole = granted.chosen().iter().any(|(name, _)| *name == key);
        let key = format!("limits.{key}");
        policy.cuts.push(Cut { effect: format!("allows at most {most} for `{key}`"), key, is_whole });
    }
    allowed
}

fn check_prefix(manifest: &Manifest, prefix: &str) -> Result<(), KeyFault> {
    let room = MAX_PREFIXED_NAME_LENGTH - manifest.tools.iter().map(|tool| tool.name.len()).max().unwrap_or(0);
    if prefix.is_empty() || (bulkhead_manifest::is_name(prefix) && prefix.len() <= room) {
        return Ok(());
    }
    let rule = format!("it must start with a letter, use only a-z, 0-9 and _, and have at most {room} characters");
    Err(KeyFault::new(["prefix"], rule))
}
