use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use bulkhead_engine::approvals::Approvers;
use bulkhead_policy::ceiling::{Ceiling, Http};
use bulkhead_policy::environment::Environment;
use bulkhead_policy::home::Home;
use bulkhead_policy::served::{self, Run};
use bulkhead_sys::paths;
use clap::Subcommand;
use serde::Serialize;

use super::output;
use crate::bundled;

/// Try out a policy, with which an administrator limits every user of a machine
#[derive(Subcommand)]
pub enum Policy {
    /// Show what a policy would take away from this home. Nothing is changed
    Check {
        /// Without it, this machine's own policy
        file: Option<PathBuf>,
        #[arg(long)]
        json: bool,
    },
}

#[derive(Serialize)]
struct Report {
    file: PathBuf,
    losses: Vec<Loss>,
    http: Http,
    system_log: bool,
    /// They have a table in the policy, and are not installed here. A misspelled name shows so.
    unknown_plugins: Vec<String>,
}

#[derive(Serialize)]
struct Loss {
    subject: String,
    /// To follow "the policy".
    effect: String,
}

impl Policy {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let Self::Check { file, json } = self;
        let ceiling = match file {
            Some(file) => Ceiling::from_file(&paths::absolute(&file)?)?,
            None => Ceiling::of(&home)?.with_context(|| {
                let place = home.policy_file().map(|file| file.display().to_string()).unwrap_or_default();
                format!("this machine has no policy at {place}; name a file to try")
            })?,
        };
        let report = Report::new(&ceiling, home)?;
        if json { output::json(&report) } else { report.print() }?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Report {
    fn new(ceiling: &Ceiling, home: Home) -> Result<Self> {
        let catalog = bundled::catalog(home.clone());
        let (config, run) = (catalog.config()?, Run { environment: Environment::of_process(), ..Run::default() });
        let free = served::decide(&config, &run, &catalog, &home, None)?;
        let bound = served::decide(&config, &run, &catalog, &home, Some(ceiling))?;

        let stopped = bound.failures.iter().filter(|failure| free.plugin(&failure.plugin).is_some());
        let mut losses: Vec<_> = stopped
            .map(|failure| Loss { subject: failure.plugin.clone(), effect: format!("stops it: {}", failure.reason) })
            .collect();
        for plugin in &bound.plugins {
            let cuts = plugin.advisor.policy.iter().flat_map(|policy| &policy.cuts);
            losses.extend(cuts.map(|cut| Loss { subject: plugin.name().into(), effect: cut.effect.clone() }));
        }
        for (name, key) in Approvers::new(&home).all()? {
            if ceiling.check_approver(&key.to_string()).is_err() {
                losses.push(Loss { subject: "approvers".into(), effect: format!("does not let {name} approve") });
            }
        }
        if bound.server.memory_bytes() < free.server.memory_bytes() {
            let effect = format!("allows at most {} for `memory_mb`", bound.server.memory_bytes() >> 20);
            losses.push(Loss { subject: "server".into(), effect });
        }
        let known = catalog.names();
        Ok(Self {
            file: ceiling.authority.file.clone(),
            losses,
            http: ceiling.http,
            system_log: ceiling.audit.system_log,
            unknown_plugins: ceiling.named_plugins().filter(|name| !known.contains(name)).cloned().collect(),
        })
    }

    fn print(&self) -> Result<()> {
        output::line(match self.losses.is_empty() {
            true => format!("The policy in {} takes nothing from this home's config.", self.file.display()),
            false => format!("In this home, the policy in {}:", self.file.display()),
        })?;
        output::table(self.losses.iter().map(|loss| [format!("  {}", loss.subject), loss.effect.clone()]))?;
        output::line(match self.http {
            Http::Never => "It does not allow serving HTTP.",
            Http::Loopback => "It allows serving HTTP to this machine only.",
            Http::Anywhere => "It allows serving HTTP to other machines.",
        })?;
        if self.system_log {
            output::line("It has the audit sent to the system's log, and nothing runs while that fails.")?;
        }
        self.unknown_plugins
            .iter()
            .for_each(|name| log::warn!("it names the plugin {name}, which is not installed here"));
        Ok(())
    }
}
