use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Error, Result};
use bulkhead_manifest::Access;
use bulkhead_signing::PublicKey;
use clap::Args;
use serde::Serialize;

use super::config_in_force;
use crate::capabilities::programs;
use crate::cli::output;
use crate::home::Home;
use crate::package::Package;
use crate::plugin::Plugin;

/// Show what a plugin offers, what it asks for and what it was granted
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
    limits: BTreeMap<&'static str, u64>,
    tools: Vec<Tool<'a>>,
}

/// One thing that the manifest asks for.
#[derive(Serialize)]
struct Request {
    /// The config key that answers it.
    key: String,
    requested: String,
    granted: Vec<String>,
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
        let config = config_in_force(&home)?;
        let package = Package::load(&home, &config, &self.plugin)?;
        package.code()?;
        let plugin = Plugin::new(package.into(), &home, &config).map_err(Error::msg)?;
        let (package, manifest) = (&plugin.package, &plugin.package.manifest);
        let tools = manifest.tools.iter().map(|tool| Tool {
            name: plugin.public_name(&tool.name),
            description: &tool.description,
            withheld: plugin.withholds(tool),
        });
        let report = Report {
            name: &manifest.name,
            version: &manifest.version,
            description: &manifest.description,
            publisher: package.publisher_name(&config),
            key: package.verified.publisher(),
            digest: package.verified.digest().to_string(),
            requests: requests(&plugin),
            limits: plugin.limits.entries().into_iter().collect(),
            tools: tools.collect(),
        };
        if self.json { output::json(&report) } else { print(report) }?;
        Ok(ExitCode::SUCCESS)
    }
}

fn requests(plugin: &Plugin) -> Vec<Request> {
    let manifest = &plugin.package.manifest;
    let dirs = manifest.dirs.iter().map(|(name, slot)| {
        let access = if slot.access == Access::Write { "read and write" } else { "read" };
        let files =
            if slot.suffixes.is_empty() { "any file".into() } else { format!("{} files", slot.suffixes.join(" and ")) };
        let granted = plugin.dirs.granted(name).iter().map(|root| {
            format!("{}{}", root.path.display(), if root.access < slot.access { " (read-only)" } else { "" })
        });
        Request {
            key: format!("dirs.{name}"),
            requested: format!("{access} {files}: {}", slot.description),
            granted: granted.collect(),
        }
    });
    let endpoints = manifest.endpoints.iter().map(|(name, slot)| {
        let routes: Vec<_> =
            slot.routes.values().map(|route| format!("{} {}", route.method.as_str(), route.path)).collect();
        Request {
            key: format!("endpoints.{name}"),
            requested: format!("{}: {}", slot.description, routes.join(", ")),
            granted: plugin.endpoints.client(plugin, name).iter().map(|client| client.binding.to_string()).collect(),
        }
    });
    let variables = manifest.variables().into_iter().map(|variable| Request {
        key: "env".into(),
        requested: format!("read the variable {variable}"),
        granted: plugin.environment.allows(variable).then(|| variable.into()).into_iter().collect(),
    });
    let settings = manifest.settings.iter().map(|(name, setting)| Request {
        key: format!("settings.{name}"),
        requested: output::first_sentence(&setting.description),
        granted: plugin.settings.get(name).map(ToString::to_string).into_iter().collect(),
    });
    let programs = programs::requests(plugin).into_iter();
    let programs = programs.map(|programs::Request { key, requested, granted }| Request { key, requested, granted });
    dirs.chain(endpoints).chain(programs).chain(variables).chain(settings).collect()
}

fn print(report: Report) -> Result<()> {
    output::line(format!("{} {}: {}", report.name, report.version, report.description))?;
    output::line(format!("Publisher: {} ({})", report.publisher, report.key))?;
    output::line(format!("Digest:    {}", report.digest))?;
    let limits: Vec<String> = report.limits.iter().map(|(key, limit)| format!("{key}={limit}")).collect();
    output::line(format!("Limits:    {}", limits.join(" ")))?;
    output::line("")?;
    let requests = report.requests.into_iter().map(|request| {
        let granted = if request.granted.is_empty() { "nothing".into() } else { request.granted.join(", ") };
        [request.key, granted, request.requested]
    });
    output::table([["KEY", "GRANTED", "REQUESTED"].map(String::from)].into_iter().chain(requests))?;
    output::line("")?;
    let tools = report.tools.into_iter().map(|tool| match tool.withheld {
        Some(reason) => [tool.name, format!("Not offered: {reason}")],
        None => [tool.name, output::first_sentence(tool.description)],
    });
    output::table([["TOOL", ""].map(String::from)].into_iter().chain(tools))
}
