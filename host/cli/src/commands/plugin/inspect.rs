mod page;

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Error, Result};
use bulkhead_policy::catalog::{Catalog, Installed, publisher_name};
use bulkhead_policy::ceiling::Ceiling;
use bulkhead_policy::config::Config;
use bulkhead_policy::environment::Environment;
use bulkhead_policy::grants;
use bulkhead_policy::holds::Holds;
use bulkhead_policy::home::Home;
use bulkhead_policy::key::{Key, Kind};
use bulkhead_policy::plugin::Plugin;
use bulkhead_policy::served::{self, Run};
use bulkhead_policy::text::capitalised;
use bulkhead_signing::PublicKey;
use clap::Args;
use serde::Serialize;
use serde_json::Value;

use super::summary;
use crate::bundled;
use crate::commands::output;
use crate::commands::screen::Screen;

/// Show what a plugin can read, change, reach and run, what else it asks for, and its tools
#[derive(Args)]
pub struct Inspect {
    plugin: String,
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    name: &'a str,
    version: &'a str,
    description: &'a str,
    publisher: String,
    key: PublicKey,
    digest: String,
    requests: Vec<Request>,
    settings: Vec<Setting<'a>>,
    limits: BTreeMap<&'static str, u64>,
    tools: Vec<Tool<'a>>,
    /// The gates that need a person's approval.
    approval: Vec<String>,
    held: Vec<Held>,
    /// Why a server would leave it out.
    not_served: Option<String>,
    notes: Vec<String>,
}

/// A grant that an upgrade has put on hold.
#[derive(Serialize)]
struct Held {
    key: Key,
    /// What this version may do beyond what the grant was given for.
    new: Vec<String>,
    /// The command that lifts the hold.
    lift: String,
    /// Why the record of holds cannot be used, so that everything is held.
    fault: Option<String>,
}

#[derive(Serialize)]
struct Request {
    /// The config key that answers it.
    key: Key,
    requested: String,
    rights: Vec<String>,
    granted: Vec<String>,
    /// The command that grants what is lacking.
    missing: Option<String>,
}

#[derive(Serialize)]
struct Setting<'a> {
    key: Key,
    description: &'a str,
    value: Option<&'a Value>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: String,
    description: &'a str,
    /// Why it is not offered.
    withheld: Option<String>,
}

impl Inspect {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let catalog = bundled::catalog(home);
        let config = catalog.config()?;
        let installed = catalog.load(&self.plugin, &config)?;
        let Installed { package, holds } = &installed;
        package.verified.code()?;
        let environment =
            if config.has_revoked(&self.plugin) { Environment::default() } else { Environment::of_process() };
        let ceiling = Ceiling::of(&catalog.home)?;
        let plugin =
            Plugin::bind(&installed, &config, &environment, &catalog.home, ceiling.as_ref()).map_err(Error::msg)?;
        let report =
            Report::new(&plugin, holds, &config, why_not_served(&self.plugin, &catalog, &config, ceiling.as_ref())?);
        match self.json {
            true => output::json(&report),
            false => page::lines(&report, &plugin, Screen::of_stdout().columns).iter().try_for_each(output::line),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

impl<'a> Report<'a> {
    fn new(plugin: &'a Plugin, holds: &Holds, config: &Config, not_served: Option<String>) -> Self {
        let (package, manifest) = (&plugin.package, plugin.manifest());
        let requests = grants::requests(manifest).into_iter().map(|request| {
            let (granted, missing) = (plugin.granted(&request), plugin.missing(&request));
            Request { key: request.key, requested: request.summary, rights: request.rights, granted, missing }
        });
        let held = plugin.advisor.held.iter().map(|key| Held {
            key: key.clone(),
            new: holds.what_is_new(key, manifest),
            lift: plugin.advisor.lift_command(),
            fault: holds.fault.clone(),
        });
        let settings = manifest.settings.iter().map(|(name, setting)| Setting {
            key: Kind::Settings.key(name),
            description: &setting.description,
            value: plugin.grants.settings.values.get(name),
        });
        let tools = manifest.tools.iter().map(|tool| Tool {
            name: plugin.public_name(&tool.name),
            description: &tool.description,
            withheld: plugin.withholds(tool),
        });
        Self {
            name: &manifest.name,
            version: &manifest.version,
            description: &manifest.description,
            publisher: publisher_name(package, config),
            key: package.verified.publisher(),
            digest: package.verified.digest().to_string(),
            requests: requests.collect(),
            settings: settings.collect(),
            limits: plugin.limits.entries().into_iter().collect(),
            tools: tools.collect(),
            approval: plugin.closed_gates(),
            held: held.collect(),
            not_served,
            notes: plugin
                .advisor
                .policy_cuts()
                .map(|cut| capitalised(&cut) + ".")
                .chain(summary::notes(manifest))
                .collect(),
        }
    }
}

/// As it would be beside the configured plugins.
fn why_not_served(name: &str, catalog: &Catalog, config: &Config, ceiling: Option<&Ceiling>) -> Result<Option<String>> {
    let selected = config.plugins.keys().cloned().chain([name.into()]).collect();
    let run = Run { selected, environment: Environment::of_process(), ..Run::default() };
    let mut failures = served::decide(config, &run, catalog, &catalog.home, ceiling)?.failures.into_iter();
    Ok(failures.find(|failure| failure.plugin == name).map(|failure| failure.reason))
}
