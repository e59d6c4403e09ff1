use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Error, Result};
use bulkhead_signing::PublicKey;
use clap::Args;
use serde::Serialize;
use serde_json::Value;

use super::summary;
use crate::cli::output;
use crate::config::Config;
use crate::home::Home;
use crate::package::Package;
use crate::plugin::Plugin;
use crate::requests::{self, Standing};

/// Show what a plugin offers, what it asks for, what it was granted and what it lacks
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
}

#[derive(Serialize)]
struct Request {
    /// The config key that answers it.
    key: String,
    requested: String,
    rights: Vec<String>,
    granted: Vec<String>,
    /// The command that grants what is lacking.
    missing: Option<String>,
}

#[derive(Serialize)]
struct Setting<'a> {
    key: String,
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
        let config = Config::in_force(&home)?;
        let package = Package::load(&home, &config, &self.plugin)?;
        package.code()?;
        let plugin = Plugin::new(package.into(), &home, &config).map_err(Error::msg)?;
        let report = Report::new(&plugin, &config);
        match self.json {
            true => output::json(&report),
            false => summary::identity(&plugin.package, &config).and_then(|()| report.print()),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

impl<'a> Report<'a> {
    fn new(plugin: &'a Plugin, config: &Config) -> Self {
        let (package, manifest) = (&plugin.package, &plugin.package.manifest);
        let requests = requests::of(manifest).into_iter().map(|request| {
            let Standing { granted, missing } = request.standing(plugin);
            let rights = request.rights.iter().map(ToString::to_string).collect();
            Request { key: request.key, requested: request.summary, rights, granted, missing }
        });
        let settings = manifest.settings.iter().map(|(name, setting)| Setting {
            key: format!("settings.{name}"),
            description: &setting.description,
            value: plugin.settings.get(name),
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
            publisher: package.publisher_name(config),
            key: package.verified.publisher(),
            digest: package.verified.digest().to_string(),
            requests: requests.collect(),
            settings: settings.collect(),
            limits: plugin.limits.entries().into_iter().collect(),
            tools: tools.collect(),
            approval: plugin.closed_gates(),
        }
    }

    fn print(self) -> Result<()> {
        let limits: Vec<String> = self.limits.iter().map(|(key, limit)| format!("{key}={limit}")).collect();
        output::line(format!("Limits:    {}", limits.join(" ")))?;
        if !self.approval.is_empty() {
            output::line(format!("Approval:  {}", self.approval.join(", ")))?;
        }
        let requests = self.requests.iter().map(|request| {
            let granted = if request.granted.is_empty() { "nothing".into() } else { request.granted.join(", ") };
            [request.key.clone(), request.requested.clone(), granted, request.missing.clone().unwrap_or("-".into())]
        });
        section(["KEY", "REQUESTED", "GRANTED", "MISSING"], requests)?;
        let rights = self
            .requests
            .iter()
            .flat_map(|request| request.rights.iter().map(|right| [request.key.clone(), right.clone()]));
        section(["KEY", "ALLOWS"], rights)?;
        let settings = self.settings.into_iter().map(|setting| {
            [
                setting.key,
                setting.value.map_or("-".into(), Value::to_string),
                output::first_sentence(setting.description),
            ]
        });
        section(["SETTING", "VALUE", ""], settings)?;
        let tools = self.tools.into_iter().map(|tool| match tool.withheld {
            Some(reason) => [tool.name, format!("Not offered: {reason}")],
            None => [tool.name, output::first_sentence(tool.description)],
        });
        section(["TOOL", ""], tools)
    }
}

fn section<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Result<()> {
    let mut rows = rows.peekable();
    if rows.peek().is_some() {
        output::line("")?;
        output::table([heading.map(String::from)].into_iter().chain(rows))?;
    }
    Ok(())
}
