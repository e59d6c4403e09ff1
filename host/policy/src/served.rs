//! What is served: a function of the packages, the config, the flags, the environment and the machine's policy.

mod names;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::catalog::Installed;
use crate::ceiling::{Ceiling, Http};
use crate::config::{Assignment, AuditConfig, Config, ServerConfig};
use crate::environment::Environment;
use crate::home::Home;
use crate::plugin::Plugin;
use crate::protected::Protected;
use names::Names;

/// What one run of Bulkhead brings to the decision, besides the config.
#[derive(Clone, Default)]
pub struct Run {
    /// If empty, the configured plugins.
    pub selected: Vec<String>,
    pub flags: Vec<Assignment>,
    pub environment: Environment,
    /// A plugin's tools can be listed before it has its backend, but not called.
    pub makes_calls: bool,
    pub http: Http,
}

/// Where the decision gets its packages.
pub trait Packages {
    fn load(&self, name: &str, config: &Config) -> Result<Installed>;
    fn is_built_in(&self, name: &str) -> bool;
}

#[derive(Clone, Default)]
pub struct Served {
    /// By name.
    pub plugins: Vec<Arc<Plugin>>,
    /// The selected plugins that are not served.
    pub failures: Vec<Failure>,
    /// As spelled, for the credentials of all plugins, selected or not.
    pub protected: Arc<Protected>,
    pub audit: AuditConfig,
    pub server: ServerConfig,
    /// There has never been a config, so the bundled one applies.
    pub is_default: bool,
    /// Why nothing at all is served.
    pub fault: Option<String>,
}

#[derive(Clone, PartialEq)]
pub struct Failure {
    pub plugin: String,
    pub cause: Cause,
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    /// Its package or its config cannot be used.
    Broken,
    /// Another plugin has one of its names.
    Clash,
    /// It waits for the admin, or for an edit to settle.
    Withheld,
}

pub fn decide(
    file: &Config,
    run: &Run,
    packages: &impl Packages,
    home: &Home,
    ceiling: Option<&Ceiling>,
) -> Result<Served> {
    ceiling.iter().try_for_each(|ceiling| ceiling.check_http(run.http)).map_err(anyhow::Error::msg)?;
    let with_flags =
        (!run.flags.is_empty()).then(|| file.with_flags(&run.flags, home).context("--grant")).transpose()?;
    let config = with_flags.as_ref().unwrap_or(file);
    let mut protected = config.protected(home);
    if !run.flags.is_empty() {
        protected = protected.and(&file.protected(home)).and(&Config::protected_by_flags(&run.flags, home));
    }
    let (mut audit, mut server) = (config.audit, config.server);
    if let Some(ceiling) = ceiling {
        audit.system_log |= ceiling.audit.system_log;
        server = server.at_most(ceiling.server);
        protected = protected.with_fixed([ceiling.authority.file.clone()]);
    }
    let mut served = Served { audit, server, ..Served::default() };

    let mut names = Names::default();
    for name in in_order_of_precedence(config, run, packages) {
        match serve(name, config, run, packages, home, ceiling, &mut names) {
            Ok(plugin) => served.plugins.push(plugin.into()),
            Err((cause, reason)) => served.failures.push(Failure { plugin: name.into(), cause, reason }),
        }
    }
    served.plugins.sort_by(|one, other| one.name().cmp(other.name()));
    protected.written_by_programs.extend(served.plugins.iter().flat_map(|plugin| plugin.written_by_programs()));
    Ok(Served { protected: protected.into(), ..served })
}

/// The built-ins come first, and then the config's order, in which a newcomer is last.
fn in_order_of_precedence<'a>(config: &'a Config, run: &'a Run, packages: &impl Packages) -> Vec<&'a str> {
    let chosen: BTreeSet<&String> = match &run.selected[..] {
        [] => config.plugins.keys().chain(run.flags.iter().map(|flag| &flag.plugin)).collect(),
        selected => selected.iter().collect(),
    };
    let mut chosen: Vec<&str> = chosen.into_iter().map(String::as_str).collect();
    chosen.sort_by_key(|name| (!packages.is_built_in(name), config.plugins.get_index_of(*name).unwrap_or(usize::MAX)));
    chosen
}

fn serve(
    name: &str,
    config: &Config,
    run: &Run,
    packages: &impl Packages,
    home: &Home,
    ceiling: Option<&Ceiling>,
    names: &mut Names,
) -> Result<Plugin, (Cause, String)> {
    if config.has_revoked(name) {
        let command = home.command(&format!("grant {name}"));
        let reason = format!("it was revoked, and is no longer in the config. To serve it again, run: {command}");
        return Err((Cause::Withheld, reason));
    }
    let installed = packages.load(name, config).map_err(|error| (Cause::Broken, format!("{error:#}")))?;
    // A plugin that fails keeps its names, so that no other answers in its place.
    let mut plugin = Plugin::bind(&installed, config, &run.environment, home, ceiling).map_err(|fault| {
        names.reserve(&installed.package.manifest, config.plugins.get(name).map_or("", |own| &own.prefix));
        let is_sound = ceiling.is_some() && Plugin::bind(&installed, config, &run.environment, home, None).is_ok();
        (if is_sound { Cause::Withheld } else { Cause::Broken }, fault)
    })?;
    names.claim(&mut plugin, |name| packages.is_built_in(name)).map_err(|clash| (Cause::Clash, clash))?;
    if run.makes_calls {
        plugin.grants.endpoints.check_required(&run.environment, &plugin.advisor).map_err(|denial| {
            let is_withheld = !plugin.advisor.held.is_empty()
                || !config.revoked_keys(name).is_empty()
                || plugin.advisor.policy_cuts().next().is_some();
            (if is_withheld { Cause::Withheld } else { Cause::Broken }, denial.to_string())
        })?;
    }
    Ok(plugin)
}

impl Served {
    pub fn plugin(&self, name: &str) -> Option<&Arc<Plugin>> {
        self.plugins.iter().find(|plugin| plugin.name() == name)
    }

    pub(crate) fn nothing(fault: String) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }

    /// As much of this as `earlier` served too.
    pub(crate) fn meet(self, earlier: &Self) -> Self {
        let mut both = Self {
            plugins: Vec::new(),
            protected: Protected::clone(&self.protected).and(&earlier.protected).into(),
            audit: self.audit.fullest(earlier.audit),
            ..self.clone()
        };
        for plugin in self.plugins {
            let digest = plugin.package.verified.digest();
            match earlier.plugin(plugin.name()).filter(|earlier| earlier.package.verified.digest() == digest) {
                Some(earlier) => both.plugins.push(plugin.meet(earlier).into()),
                None => both.failures.push(Failure {
                    plugin: plugin.name().into(),
                    cause: Cause::Withheld,
                    reason: "the config or the policy has just been edited, and that counts once it is two seconds old"
                        .into(),
                }),
            }
        }
        both
    }
}

impl Packages for crate::catalog::Catalog {
    fn load(&self, name: &str, config: &Config) -> Result<Installed> {
        self.load(name, config)
    }

    fn is_built_in(&self, name: &str) -> bool {
        self.is_built_in(name)
    }
}
