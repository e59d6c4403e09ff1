use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use semver::Version;

use super::source::Source;
use super::{compile, summary};
use crate::cli::grant::edit_config_in_force;
use crate::cli::output;
use crate::config::Config;
use crate::home::{self, Home};
use crate::package::{Held, Package};
use crate::plugin::Plugin;
use crate::requests::{self, Changes};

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
        let config = Config::in_force(&home)?;
        let mut package = self.source.open(&home, &config)?;
        let name = package.name().to_owned();
        ensure!(!Package::is_built_in(&name), "`{name}` is a built-in plugin, and cannot be replaced");
        summary::identity(&package, &config)?;

        let _other_installs_wait = home::lock_folder(&home.packages())?;
        let old = Package::installed(&home, &name).ok();
        let pinned = config.plugins.get(&name).and_then(|plugin| plugin.publisher);
        let publisher = package.verified.publisher();
        let other_publisher =
            pinned.into_iter().chain(old.as_ref().map(|old| old.verified.publisher())).find(|key| *key != publisher);
        self.check_replacement(old.as_ref(), &package, other_publisher.map(|key| key.to_string()))?;

        summary::requests(&package.manifest)?;
        let mut held = old.as_ref().map(|old| old.held.keys.clone()).unwrap_or_default();
        if let Some(old) = &old {
            let changes = Changes::between(&old.manifest, &package.manifest);
            output::line(format!(
                "Since {}:{}",
                old.manifest.version,
                if changes.lines.is_empty() { " it asks for the same." } else { "" }
            ))?;
            changes.lines.iter().try_for_each(|change| output::line(format!("  {change}")))?;
            held.extend(changes.held);
        }
        held.retain(|key| {
            key.strip_prefix("approval.").is_none_or(|name| package.manifest.tools.iter().any(|tool| tool.name == name))
        });
        // Without the old package, nobody can say what the config's grants were given for.
        if other_publisher.is_some() || (old.is_none() && home.package_file(&name).exists()) {
            held.extend(requests::of(&package.manifest).into_iter().map(|request| request.key));
        }
        package.held = Held { keys: held };
        let plugin = Plugin::new(package.into(), &home, &config)
            .map_err(|fault| anyhow!("the config does not fit this version, so nothing was installed: {fault}"))?;
        compile(&plugin.package, &home)?;

        // The rename is the one step that switches versions. What is held goes first, under the new version's digest.
        let cannot_write = || format!("cannot write to {}", home.packages().display());
        let digest = plugin.package.verified.digest();
        plugin.package.held.write(&home, &name, digest).with_context(cannot_write)?;
        home::write_atomically(&home.package_file(&name), plugin.package.verified.bytes())
            .with_context(cannot_write)?;
        edit_config_in_force(&home, |_, editor| {
            editor.set(&["plugins", &name, "publisher"], publisher.to_string().into())
        })?;
        Held::forget_all_but(&home, &name, Some(digest))?;
        report_outcome(&plugin, &plugin.package.held.keys)?;
        Ok(ExitCode::SUCCESS)
    }

    fn check_replacement(&self, old: Option<&Package>, new: &Package, other_publisher: Option<String>) -> Result<()> {
        let name = new.name();
        if let Some(key) = other_publisher {
            ensure!(
                self.allow_new_publisher,
                "{name} belongs to another publisher here, {key}. To replace it all the same, pass --allow-new-publisher"
            );
        }
        if let Some(installed) = old.map(|old| &old.manifest.version) {
            let is_older = Version::parse(&new.manifest.version)?.cmp_precedence(&Version::parse(installed)?).is_lt();
            ensure!(
                !is_older || self.allow_downgrade,
                "{name} {installed} is installed, and this is older. To go back to it, pass --allow-downgrade"
            );
        }
        Ok(())
    }
}

fn report_outcome(plugin: &Plugin, held: &BTreeSet<String>) -> Result<()> {
    let manifest = &plugin.package.manifest;
    output::line(format!("Installed {} {}. Nothing was granted.", manifest.name, manifest.version))?;
    let requests = requests::of(manifest);
    for request in requests.iter().filter(|request| held.contains(&request.key)) {
        output::line(format!(
            "{} needs a new grant: {}",
            request.key,
            plugin.grant_command(&request.key, &request.example)
        ))?;
    }
    for tool in held.iter().filter_map(|key| key.strip_prefix("approval.")) {
        output::line(format!(
            "{tool} still needs approval. To lift that: {}",
            plugin.grant_command("approval.waive", tool)
        ))?;
    }
    if !requests.is_empty() {
        output::line(format!(
            "See what it lacks with: {}",
            plugin.home.command(&format!("plugin inspect {}", manifest.name))
        ))?;
    }
    Ok(())
}
