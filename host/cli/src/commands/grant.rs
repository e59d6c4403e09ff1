use std::process::ExitCode;

use anyhow::Result;
use bulkhead_engine::audit::{Entry, Event};
use bulkhead_policy::admin::{Granted, Lifted};
use bulkhead_policy::config::loggable;
use bulkhead_policy::gaps::Gaps;
use bulkhead_policy::home::Home;
use bulkhead_policy::text::capitalised;
use clap::Args;

use super::{admin, compile, jobs, output};
use crate::recorder::Recorder;
use crate::{bundled, mcp};

/// Grant something to a plugin, and serve it from now on
#[derive(Args)]
#[command(
    after_help = "A value for a list, such as a folder, is added to it. A value in [brackets] replaces the list.\n\
    `bulkhead plugin inspect PLUGIN` shows the keys."
)]
pub struct Grant {
    plugin: String,
    /// A key of the plugin's config and its value, such as dirs.SLOT=FOLDER
    #[arg(value_name = "KEY=VALUE")]
    assignments: Vec<String>,
    /// Show what an upgrade has added under these keys, or under all, and lift their hold. The config stays as it is
    #[arg(long, value_name = "KEY", num_args = 0.., conflicts_with = "assignments")]
    held: Option<Vec<String>>,
}

/// Take a grant back. Running servers follow at once, and jobs that depend on it are stopped
#[derive(Args)]
#[command(after_help = "No flag, variable or default brings back what was revoked. Only `bulkhead grant` does.")]
pub struct Revoke {
    plugin: String,
    /// The key to remove, or KEY=VALUE for one item of a list. Without it, the plugin is no longer served
    key: Option<String>,
}

impl Grant {
    pub fn of(plugin: &str, assignment: String) -> Self {
        Self { plugin: plugin.into(), assignments: vec![assignment], held: None }
    }

    pub fn lifting(plugin: &str, keys: Vec<String>) -> Self {
        Self { plugin: plugin.into(), assignments: Vec::new(), held: Some(keys) }
    }

    /// Grants, records that, and compiles the plugin.
    pub fn apply(&self, home: &Home) -> Result<Granted> {
        let (name, catalog, recorder) = (&self.plugin, bundled::catalog(home.clone()), Recorder::require(home)?);
        let granted = match &self.held {
            Some(keys) => admin(&catalog).lift(name, keys)?,
            None => admin(&catalog).grant(name, &self.assignments)?,
        };
        let keys = self.assignments.iter().map(|assignment| loggable(assignment));
        let keys = keys.chain(granted.lifted.keys().map(|key| format!("--held {key}")));
        recorder.report(Entry::new(Event::Grant, "ok").of_plugin(name).with_details(keys));
        compile::ahead(&granted.plugin.package, home);
        Ok(granted)
    }

    pub fn run(self, home: Home) -> Result<ExitCode> {
        let (name, was_default) = (&self.plugin, !home.config_file().exists() && !home.has_other_config());
        let Granted { plugin, lifted, clash, served_tools, remarks } = self.apply(&home)?;
        show_lifted(&lifted)?;
        let mut lines = remarks;
        if self.held.is_none() {
            lines.push(format!("Updated {name} in {}", home.config_file().display()));
            lines.extend(
                was_default.then(|| "This new file replaces the default config: only what it grants is served.".into()),
            );
        } else if lifted.is_empty() {
            lines.push(format!("Nothing of {name} is on hold."));
        }
        lines.extend(plugin.advisor.held.iter().filter_map(|key| plugin.advisor.hold_on(key)));
        lines.extend(plugin.advisor.policy_cuts().map(|cut| capitalised(&cut)));
        lines.extend(clash.map(|clash| format!("It is not served: {clash}")));
        let kernel = (!plugin.grants.programs.all().is_empty()).then(bulkhead_confine::kernel);
        let gaps =
            kernel.and_then(|kernel| kernel.map_or_else(Some, |kernel| Gaps { plugin: &plugin, kernel }.unaccepted()));
        lines.extend(gaps.map(|gaps| format!("Its programs do not run yet: {gaps}")));
        lines.iter().try_for_each(output::line)?;
        mcp::too_many_tools(served_tools).inspect(|warning| log::warn!("{warning}"));
        Ok(ExitCode::SUCCESS)
    }
}

fn show_lifted(lifted: &Lifted) -> Result<()> {
    for (key, new) in lifted {
        output::line(format!("Granted {key} for what is new in this version:"))?;
        new.iter().try_for_each(|new| output::line(format!("  + {new}")))?;
    }
    Ok(())
}

impl Revoke {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let (recorder, running) = (Recorder::open(&home), bulkhead_engine::jobs::running(&home));
        let (plugin, file, catalog) = (&self.plugin, home.config_file(), bundled::catalog(home));
        let (verb, what) = match &self.key {
            Some(key) => (if admin(&catalog).revoke(plugin, key)? { "Lifted" } else { "Revoked" }, key.as_str()),
            None => admin(&catalog).revoke_plugin(plugin).map(|()| ("Revoked", "everything"))?,
        };
        let outcome = if verb == "Lifted" { "lifted" } else { "ok" };
        recorder.report(
            Entry::new(Event::Revoke, outcome).of_plugin(plugin).with_details(self.key.as_deref().map(loggable)),
        );
        output::line(format!("{verb} {what} of {plugin} in {}", file.display()))?;
        jobs::tell_fate(&catalog.home, running, std::slice::from_ref(plugin))?;
        Ok(ExitCode::SUCCESS)
    }
}
