use std::process::ExitCode;

use anyhow::Result;
use bulkhead_engine::audit::{Entry, Event};
use bulkhead_policy::admin::{Installation, Replacing};
use bulkhead_policy::catalog::Catalog;
use bulkhead_policy::home::Home;
use bulkhead_policy::{grants, holds};
use clap::Args;

use super::source::Source;
use super::summary;
use crate::bundled;
use crate::commands::recorder::Recorder;
use crate::commands::{admin, compile, output};

/// Install or upgrade a plugin. This grants nothing
#[derive(Args)]
pub struct Install {
    #[command(flatten)]
    source: Source,
    /// Replace the installed version with an older one
    #[arg(long)]
    allow_downgrade: bool,
    /// Replace it with another publisher's. Its grants must then be given again
    #[arg(long)]
    allow_new_publisher: bool,
}

impl Install {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let catalog = bundled::catalog(home);
        let config = catalog.config()?;
        let package = self.source.open(&catalog, &config)?;
        summary::identity(&package, &config)?;
        let replacing = Replacing { newer_version: self.allow_downgrade, other_publisher: self.allow_new_publisher };
        let installation = admin(&catalog).prepare_install(package, replacing)?;

        let package = &installation.plugin.package;
        summary::requests(&package.manifest)?;
        if let Some(old) = installation.replaced() {
            let changes = holds::changes(old, &package.manifest);
            let same = if changes.is_empty() { " it asks for the same." } else { "" };
            output::line(format!("Since {}:{same}", old.version))?;
            changes.iter().try_for_each(|change| output::line(format!("  {change}")))?;
        }
        compile::and_check(package, &catalog.home, None)?;
        carry_out(&catalog, &installation)?;
        outcome(&installation).iter().try_for_each(output::line)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Installs, and records that.
pub fn carry_out(catalog: &Catalog, installation: &Installation) -> Result<()> {
    let (package, recorder) = (&installation.plugin.package, Recorder::require(&catalog.home)?);
    admin(catalog).install(installation)?;
    let identity = [
        package.manifest.version.clone(),
        package.verified.digest().to_string(),
        package.verified.publisher().to_string(),
    ];
    recorder.report(Entry::new(Event::Install, "ok").of_plugin(package.name()).with_details(identity));
    Ok(())
}

pub fn outcome(Installation { plugin, clash, is_configured, .. }: &Installation) -> Vec<String> {
    let (name, advisor) = (plugin.name(), &plugin.advisor);
    let mut lines = vec![format!("Installed {name} {}. Nothing was granted.", plugin.manifest().version)];
    if !advisor.held.is_empty() {
        let keys: Vec<_> = advisor.held.iter().map(ToString::to_string).collect();
        lines.push(format!("On hold, as this version may use them for more: {}", keys.join(", ")));
        lines.push(format!("To lift the hold, with the config as it is, run: {}", advisor.lift_command()));
    }
    match clash {
        Some(clash) => lines.push(format!("It is not served: {clash}")),
        None if !is_configured => {
            lines.push(format!(
                "It is not in the config. To serve it, run: {}",
                advisor.home.command(&format!("grant {name}"))
            ));
        }
        None => {}
    }
    if !grants::requests(plugin.manifest()).is_empty() {
        lines.push(format!("See what it lacks with: {}", advisor.home.command(&format!("plugin inspect {name}"))));
    }
    lines
}
