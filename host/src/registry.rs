//! What is served right now. Every call and every use of a capability asks here, and a changed
//! config is read again first, so a revoked grant stops working at once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use bulkhead_manifest::Tool;

use crate::audit::{Audit, AuditConfig, Entry};
use crate::config::{Assignment, Config, Editor};
use crate::home::{Home, Stamp};
use crate::package::Package;
use crate::plugin::Plugin;
use crate::refusal::{Code, Refusal};
use crate::text::report;

/// What the command line asks for, for one run.
#[derive(Default)]
pub struct Selection {
    /// If empty, the configured plugins.
    pub plugins: Vec<String>,
    /// Each is `PLUGIN.KEY=VALUE`.
    pub grants: Vec<String>,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Purpose {
    /// A plugin's tools can be listed before it has its backend.
    #[default]
    Listing,
    Calls {
        audit_to_stderr: bool,
    },
}

pub struct Registry {
    pub home: Home,
    audit: Audit,
    purpose: Purpose,
    selected: Vec<String>,
    grants: Vec<Assignment>,
    current: Mutex<(Stamps, Arc<Served>)>,
}

type Stamps = [Option<Stamp>; 2];

#[derive(Default)]
pub struct Served {
    pub config: Config,
    /// There is no config file, so the bundled one applies.
    pub is_default: bool,
    pub plugins: Vec<Arc<Plugin>>,
    /// The selected plugins that cannot be served, each with the reason.
    pub failures: Vec<(String, String)>,
    /// In the order in which they are listed.
    pub tools: Vec<ServedTool>,
    /// Tools that were offered earlier. Clients keep old lists, and still call them.
    withheld: HashMap<String, Withheld>,
}

#[derive(Clone)]
pub struct ServedTool {
    pub name: String,
    pub plugin: Arc<Plugin>,
    /// Its place in the manifest.
    pub index: usize,
}

#[derive(Clone)]
pub struct Withheld {
    pub package: Arc<Package>,
    pub reason: String,
}

impl Registry {
    /// Fails on a bad config or command line. A plugin that cannot be served is only a failure in
    /// [`Served`], as the others can do without it.
    pub fn open(home: Home, selection: Selection) -> Result<Self> {
        let stamps = stamps(&home);
        let file = Config::read(&home)?;
        let grants = selection.grants.iter().map(|grant| {
            let parse = || {
                let (plugin, assignment) = grant.split_once('.').context("it must have the form PLUGIN.KEY=VALUE")?;
                ensure!(
                    selection.plugins.is_empty() || selection.plugins.iter().any(|selected| selected == plugin),
                    "`{plugin}` is not selected; add --plugin {plugin}"
                );
                let package = Package::load(&home, file.as_ref().unwrap_or(&Config::default()), plugin)?;
                Assignment::parse(&package, assignment)
            };
            parse().with_context(|| format!("--grant {grant}"))
        });
        let grants = grants.collect::<Result<Vec<_>>>()?;
        let is_default = file.is_none() && grants.is_empty();
        let registry = Self {
            audit: Audit::new(&home),
            purpose: selection.purpose,
            home,
            selected: selection.plugins,
            grants,
            current: Mutex::default(),
        };
        let served = registry.serve(file, is_default, &Served::default())?;
        Ok(Self { current: Mutex::new((stamps, served.into())), ..registry })
    }

    pub fn served(&self) -> Arc<Served> {
        let stamps = stamps(&self.home);
        let mut current = self.current.lock().unwrap();
        if current.0 != stamps {
            *current = (stamps, self.reload(&current.1).into());
        }
        current.1.clone()
    }

    /// Whether `plugin` still has the package and the grants that it had.
    pub fn still_serves(&self, plugin: &Arc<Plugin>) -> bool {
        self.served().plugins.iter().any(|served| Arc::ptr_eq(served, plugin))
    }

    pub fn audit(&self, entry: Entry) {
        self.audit.record(entry, self.audit_config());
    }

    pub fn audit_is_ready(&self) -> Result<(), Refusal> {
        let refusal = |fault| Refusal::new(Code::AuditUnavailable, format!("nothing was done, because {fault:#}"));
        self.audit.ready(self.audit_config()).map_err(refusal)
    }

    fn audit_config(&self) -> AuditConfig {
        let mut config = self.current.lock().unwrap().1.config.audit;
        config.stderr |= self.purpose == Purpose::Calls { audit_to_stderr: true };
        config
    }

    /// A config that no longer parses grants nothing, as the admin may have meant to revoke.
    fn reload(&self, previous: &Served) -> Served {
        let reloaded = Config::read(&self.home).and_then(|file| {
            let is_default = previous.is_default && file.is_none();
            self.serve(file, is_default, previous)
        });
        let (mut served, fallback_reason) = match reloaded {
            Ok(served) => (served, "its plugin is no longer in the config".into()),
            Err(error) => {
                let reason = format!("nothing is served until the config is mended: {error:#}");
                report(&reason);
                (Served::default(), reason)
            }
        };
        served.report_failures();
        let earlier = previous.tools.iter().map(|tool| (&tool.name, &tool.plugin.package));
        for (name, package) in earlier.chain(previous.withheld.iter().map(|(name, tool)| (name, &tool.package))) {
            let failure = served.failures.iter().find(|(plugin, _)| plugin == package.name());
            let reason = failure.map_or(&fallback_reason, |(_, reason)| reason).clone();
            served.withheld.entry(name.clone()).or_insert(Withheld { package: package.clone(), reason });
        }
        served
    }

    fn serve(&self, file: Option<Config>, is_default: bool, previous: &Served) -> Result<Served> {
        let mut config = if is_default { Config::bundled()? } else { file.unwrap_or_default() };
        if !self.grants.is_empty() {
            let mut editor = Editor::new(&config)?;
            config = self
                .grants
                .iter()
                .try_for_each(|grant| editor.grant(grant))
                .and_then(|()| editor.config())
                .context("--grant")?;
        }
        let mut names =
            if self.selected.is_empty() { config.plugins.keys().cloned().collect() } else { self.selected.clone() };
        names.sort();
        names.dedup();
        let mut served = Served { config, is_default, ..Served::default() };
        for name in names {
            if let Err(reason) = self.plugin(&name, &served.config, previous).and_then(|plugin| served.add(plugin)) {
                served.failures.push((name, reason));
            }
        }
        Ok(served)
    }

    fn plugin(&self, name: &str, config: &Config, previous: &Served) -> Result<Arc<Plugin>, String> {
        let package = match previous.plugins.iter().find(|plugin| plugin.name() == name) {
            Some(known) if known.is_current(config) => return Ok(known.clone()),
            Some(known) if known.package.is_current(&self.home, config) => known.package.clone(),
            _ => {
                let mut package = Package::load(&self.home, config, name).map_err(|error| format!("{error:#}"))?;
                self.grants.iter().for_each(|grant| grant.release_hold(&mut package));
                package.into()
            }
        };
        let plugin = Plugin::new(package, &self.home, config)?;
        if self.purpose != Purpose::Listing {
            plugin.endpoints.check_required(&plugin).map_err(|fault| format!("{fault:#}"))?;
        }
        Ok(plugin.into())
    }
}

impl Served {
    pub fn tool(&self, name: &str) -> Result<&ServedTool, Option<Withheld>> {
        let declared = |plugin: &Arc<Plugin>| {
            let tool = plugin.package.manifest.tools.iter().find(|tool| plugin.public_name(&tool.name) == name)?;
            Some(Withheld { package: plugin.package.clone(), reason: plugin.withholds(tool)? })
        };
        self.offered(name)
            .ok_or_else(|| self.plugins.iter().find_map(declared).or_else(|| self.withheld.get(name).cloned()))
    }

    fn offered(&self, name: &str) -> Option<&ServedTool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    pub fn report_failures(&self) {
        for (plugin, reason) in &self.failures {
            report(format!("{plugin} is not served: {reason}"));
        }
    }

    fn add(&mut self, plugin: Arc<Plugin>) -> Result<(), String> {
        let tools = plugin.package.manifest.tools.iter().enumerate().filter(|(_, tool)| plugin.offers(tool));
        let offered: Vec<_> = tools
            .map(|(index, tool)| ServedTool { name: plugin.public_name(&tool.name), plugin: plugin.clone(), index })
            .collect();
        let prompts = |plugin: &Plugin| -> Vec<String> {
            plugin.package.manifest.prompts.iter().map(|prompt| plugin.public_name(&prompt.name)).collect()
        };
        let tool_clash = offered.iter().find_map(|tool| Some((tool.name.clone(), &self.offered(&tool.name)?.plugin)));
        let prompt_clash = || {
            prompts(&plugin).into_iter().find_map(|name| {
                self.plugins.iter().find(|other| prompts(other).contains(&name)).map(|other| (name, other))
            })
        };
        if let Some((name, other)) = tool_clash.or_else(prompt_clash) {
            let command = plugin.grant_command("prefix", &format!("{}_", plugin.name()));
            return Err(format!(
                "`{name}` is also offered by {}. Set `prefix` for one of them, for instance: {command}",
                other.name()
            ));
        }
        self.tools.extend(offered);
        self.plugins.push(plugin);
        Ok(())
    }
}

impl ServedTool {
    pub fn declared(&self) -> &Tool {
        &self.plugin.package.manifest.tools[self.index]
    }
}

fn stamps(home: &Home) -> Stamps {
    [Stamp::of(&home.config_file()), Stamp::of(&home.packages())]
}
