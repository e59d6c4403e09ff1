//! A package with its config: the manifest's request, cut by the admin's grant.

use std::sync::{Arc, OnceLock};

use bulkhead_manifest::{JsonObject, Limits, Tool};

use crate::capabilities::call::Memory;
use crate::capabilities::files::{Dirs, Locks};
use crate::capabilities::http::Endpoints;
use crate::capabilities::programs;
use crate::capabilities::store::Store;
use crate::config::{Config, KeyFault, PluginConfig};
use crate::home::Home;
use crate::package::Package;
use crate::protected::Protected;
use crate::runtime::Instances;
use crate::{settings, text};

/// Cursor drops a tool whose name, with the server's, is longer than 60 characters.
const MAX_PREFIXED_NAME_LENGTH: usize = 52;

/// Lives as long as its package and config stay the same. A change makes a new one, and so ends
/// the shared instance and whatever else was built on the old grants.
pub struct Plugin {
    pub package: Arc<Package>,
    pub config: PluginConfig,
    pub home: Home,
    pub limits: Limits,
    pub settings: JsonObject,
    pub environment: Environment,
    pub endpoints: Endpoints,
    pub dirs: Dirs,
    pub locks: Locks,
    pub store: Store,
    pub memory: Memory,
    pub instances: Instances,
    credentials: Protected,
    protected: OnceLock<Protected>,
}

enum Obstacle<'a> {
    Denied,
    NotAllowed,
    Setting(&'a str, &'a serde_json::Value),
}

impl Plugin {
    pub fn new(package: Arc<Package>, home: &Home, config: &Config) -> Result<Self, String> {
        let name = package.name().to_owned();
        Self::bind(package, home, config).map_err(|fault| config.source.explain(&fault.in_plugin(&name)))
    }

    fn bind(package: Arc<Package>, home: &Home, whole: &Config) -> Result<Self, KeyFault> {
        let manifest = &package.manifest;
        let config = own_config(&package, whole);
        check_tool_names(&package, &config)?;
        config.approval.check(manifest)?;
        programs::check_grants(manifest, &config)?;
        let environment = Environment::new(&package, &config)?;
        let limits = limits(&package, &config, whole);
        Ok(Self {
            settings: settings::resolve(manifest, &config, &environment)?,
            endpoints: Endpoints::bind(&package, &config, &environment, home, limits.response_kb())?,
            dirs: Dirs::bind(manifest, &config, home)?,
            locks: Locks::default(),
            store: Store::new(home, package.name(), limits.store_mb()),
            memory: Memory::default(),
            instances: Instances::new(manifest.instance),
            credentials: Protected::of(whole, home),
            protected: OnceLock::new(),
            home: home.clone(),
            environment,
            limits,
            config,
            package,
        })
    }

    pub fn name(&self) -> &str {
        self.package.name()
    }

    pub fn is_current(&self, config: &Config) -> bool {
        let own = own_config(&self.package, config);
        self.config == own
            && self.credentials == Protected::of(config, &self.home)
            && self.limits == limits(&self.package, &own, config)
            && self.package.is_current(&self.home, config)
    }

    /// The name under which clients see one of the plugin's tools or prompts.
    pub fn public_name(&self, name: &str) -> String {
        format!("{}{name}", self.config.prefix)
    }

    pub fn offers(&self, tool: &Tool) -> bool {
        self.obstacle(tool).is_none()
    }

    /// Why a tool is not offered, if it is not.
    pub fn withholds(&self, tool: &Tool) -> Option<String> {
        let (reason, command) = match self.obstacle(tool)? {
            Obstacle::Denied => (
                "it is in tools.deny".into(),
                self.home.command(&format!("revoke {} tools.deny={}", self.name(), tool.name)),
            ),
            Obstacle::NotAllowed => ("it is not in tools.allow".into(), self.grant_command("tools.allow", &tool.name)),
            Obstacle::Setting(setting, wanted) => {
                let (key, value) =
                    (format!("settings.{setting}"), wanted.as_str().map_or_else(|| wanted.to_string(), Into::into));
                (format!("it needs {key} = {wanted}"), self.grant_command(&key, &value))
            }
        };
        Some(format!("{reason}. To allow it, run: {command}"))
    }

    fn obstacle<'a>(&self, tool: &'a Tool) -> Option<Obstacle<'a>> {
        let rules = &self.config.tools;
        if rules.deny.contains(&tool.name) {
            Some(Obstacle::Denied)
        } else if rules.allow.as_ref().is_some_and(|allowed| !allowed.contains(&tool.name)) {
            Some(Obstacle::NotAllowed)
        } else {
            let unmet = tool.when.iter().find(|(setting, wanted)| self.settings.get(*setting) != Some(wanted));
            unmet.map(|(setting, wanted)| Obstacle::Setting(setting, wanted))
        }
    }

    pub fn protected(&self) -> &Protected {
        self.protected.get_or_init(|| self.credentials.located(&self.home))
    }

    /// The gates that need approval, of those that an offered tool can reach.
    pub fn closed_gates(&self) -> Vec<String> {
        let manifest = &self.package.manifest;
        let is_offered = |name: &String| manifest.tools.iter().any(|tool| tool.name == *name && self.offers(tool));
        let gates =
            manifest.gates().into_iter().filter(|gate| gate.tools.is_empty() || gate.tools.iter().any(is_offered));
        gates.filter(|gate| self.config.approval.closes(&gate.name, gate.consequence)).map(|gate| gate.name).collect()
    }

    /// What it acts on, for an approver to read.
    pub fn targets(&self) -> Vec<String> {
        let endpoints = self.endpoints.bound().map(|(_, binding)| binding.to_string());
        let roots = self.package.manifest.dirs.keys().flat_map(|slot| self.dirs.granted(slot));
        endpoints.chain(roots.map(|root| root.path.display().to_string())).chain(programs::targets(self)).collect()
    }

    pub fn grant_command(&self, key: &str, value: &str) -> String {
        self.home.grant_command(self.name(), key, value)
    }

    /// Says that a limit was passed, and how to raise it.
    pub fn over_limit(&self, what: &str, key: &str, limit: u64) -> String {
        let command = self.grant_command(&format!("limits.{key}"), &(limit * 2).to_string());
        format!("{what} (limits.{key} = {limit}). To allow more, run: {command}")
    }
}

fn own_config(package: &Package, whole: &Config) -> PluginConfig {
    package.held.apply(whole.plugins.get(package.name()).cloned().unwrap_or_default())
}

/// A manifest can ask for more than the default, but only the build's own packages get it unasked.
fn limits(package: &Package, config: &PluginConfig, whole: &Config) -> Limits {
    let requested = package.manifest.limits;
    config.limits.or(whole.limits).or(if package.is_from_build() { requested } else { requested.within_defaults() })
}

fn check_tool_names(package: &Package, config: &PluginConfig) -> Result<(), KeyFault> {
    let tools = package.manifest.tools.iter().map(|tool| &tool.name);
    for (key, names) in [("allow", config.tools.allow.as_ref()), ("deny", Some(&config.tools.deny))] {
        if let Some(name) =
            names.into_iter().flat_map(|names| names.iter()).find(|name| !tools.clone().any(|tool| tool == *name))
        {
            return Err(KeyFault::new(["tools", key], text::unknown("tool", name, tools)));
        }
    }
    let longest = tools.map(String::len).max().unwrap_or(0);
    let prefix = &config.prefix;
    if !prefix.is_empty() && (!bulkhead_manifest::is_name(prefix) || prefix.len() + longest > MAX_PREFIXED_NAME_LENGTH)
    {
        let room = MAX_PREFIXED_NAME_LENGTH - longest;
        let rule = format!("it must start with a letter, use only a-z, 0-9 and _, and have at most {room} characters");
        return Err(KeyFault::new(["prefix"], rule));
    }
    Ok(())
}

/// The variables that the host may read on a plugin's behalf. Reading one is a grant, as any
/// manifest could otherwise name someone else's secret.
pub struct Environment {
    granted: Vec<String>,
}

impl Environment {
    pub fn new(package: &Package, config: &PluginConfig) -> Result<Self, KeyFault> {
        let declared = package.manifest.variables();
        let granted = match &config.env {
            Some(granted) => granted.to_vec(),
            None if package.is_from_build() => declared.iter().map(|variable| (*variable).into()).collect(),
            None => Vec::new(),
        };
        match granted.iter().find(|variable| !declared.contains(&variable.as_str())) {
            Some(variable) => Err(KeyFault::new(["env"], text::unknown("variable", variable, declared))),
            None => Ok(Self { granted }),
        }
    }

    pub fn allows(&self, variable: &str) -> bool {
        self.granted.iter().any(|granted| granted == variable)
    }

    /// The trimmed value of a granted variable. A blank one counts as unset.
    pub fn get(&self, variable: &str) -> Option<String> {
        let value = std::env::var(variable).ok().filter(|_| self.allows(variable))?;
        Some(value.trim().to_owned()).filter(|value| !value.is_empty())
    }
}
