use std::process::ExitCode;

use anyhow::{Result, ensure};
use bulkhead_engine::audit::{Entry, Event};
use bulkhead_policy::admin::{Installation, Replacing};
use bulkhead_policy::catalog::Catalog;
use bulkhead_policy::config::Config;
use bulkhead_policy::home::Home;
use bulkhead_policy::package::Package;
use bulkhead_policy::{grants, holds};
use clap::Args;
use toml_edit::InlineTable;
use url::Url;

use super::source::Source;
use super::summary;
use crate::bundled;
use crate::commands::{admin, compile, output};
use crate::recorder::Recorder;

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
    /// Write its URL, version and digest into the config, for `plugin sync` on other machines
    #[arg(long)]
    save: bool,
}

impl Install {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let is_shareable = Url::parse(&self.source.place)
            .is_ok_and(|url| url.has_host() && url.query().is_none() && !url.authority().contains('@'));
        ensure!(!self.save || is_shareable, "--save needs a URL, with no login or query, which could hold a secret");
        let catalog = bundled::catalog(home);
        let config = catalog.config()?;
        let package = self.source.open(&catalog, &config)?;
        let replacing = Replacing {
            newer_version: self.allow_downgrade,
            other_publisher: self.allow_new_publisher,
            later_key: false,
        };
        let (name, version) = (package.name().to_owned(), package.manifest.version.clone());
        let named =
            [("url", self.source.place), ("version", version), ("digest", package.verified.digest().to_string())];
        show_and_install(&catalog, &config, package, replacing)?;
        if self.save {
            admin(&catalog).edit(|config, editor| {
                ensure!(config.plugins.contains_key(&name), "{name} is not in the config, so its source was not saved");
                editor.set(&["plugins", &name, "source"], InlineTable::from_iter(named).into())
            })?;
            output::line(format!("The config names this package now, for `{}`.", catalog.home.command("plugin sync")))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub fn show_and_install(catalog: &Catalog, config: &Config, package: Package, replacing: Replacing) -> Result<()> {
    summary::identity(&package, config)?;
    let installation = admin(catalog).prepare_install(package, replacing)?;
    let package = &installation.plugin.package;
    summary::requests(&package.manifest)?;
    if let Some(old) = installation.replaced() {
        let changes = holds::changes(old, &package.manifest);
        let same = if changes.is_empty() { " it asks for the same." } else { "" };
        output::line(format!("Since {}:{same}", old.version))?;
        changes.iter().try_for_each(|change| output::line(format!("  {change}")))?;
    }
    compile::and_check(package, &catalog.home, None)?;
    carry_out(catalog, &installation)?;
    outcome(&installation).iter().try_for_each(output::line)?;
    match package.next_key().filter(|next| !config.trusts(next)) {
        Some(next) => output::line(format!(
            "Its publisher names their next key. If they tell you so too, run: {}",
            catalog.home.command(&format!("trust add NAME {next}"))
        )),
        None => Ok(()),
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
