use std::process::ExitCode;

use anyhow::{Result, ensure};
use bulkhead_engine::audit::{Entry, Event};
use bulkhead_engine::purge;
use bulkhead_engine::undo::{self, Choice};
use bulkhead_policy::home::Home;
use bulkhead_policy::text::unknown;
use clap::Args;

use crate::bundled;
use crate::commands::{admin, jobs, output};
use crate::recorder::Recorder;

/// Remove an installed plugin and its grants, and stop its jobs
#[derive(Args)]
pub struct Remove {
    plugin: String,
    /// Also delete its jobs' output and its store. Otherwise the next plugin of this name gets those
    #[arg(long)]
    purge: bool,
}

impl Remove {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let (name, catalog) = (&self.plugin, bundled::catalog(home.clone()));
        let has_leftovers = || bulkhead_manifest::is_name(name) && !purge::leftovers(&home, name).is_empty();
        let is_installed = catalog.names().contains(name);
        ensure!(is_installed || (self.purge && has_leftovers()), unknown("plugin", name, catalog.names()));

        let (recorder, running) = (Recorder::open(&home), bulkhead_engine::jobs::running(&home));
        let edited = admin(&catalog).remove(name)?;
        recorder
            .report(Entry::new(Event::Remove, "ok").of_plugin(name).with_details(self.purge.then(|| "--purge".into())));
        purge::erase_logins(&home, name)?;
        if is_installed {
            output::line(format!("Removed {name} and its grants"))?;
        }
        for file in edited.iter().filter(|file| **file != home.config_file()) {
            output::line(format!("Removed its grants in {} too", file.display()))?;
        }
        jobs::tell_fate(&home, running, std::slice::from_ref(name))?;
        if self.purge {
            purge::erase(&catalog, name)?;
            output::line(format!("Deleted all that {name} has stored"))?;
            if undo::changes(&home, Choice::All)?.iter().any(|change| change.is_copy() && change.plugin == *name) {
                let forget = home.command(&format!("undo forget --plugin {name}"));
                output::line(format!("Kept the copies of the files that it changed. To erase those, run: {forget}"))?;
            }
        } else if has_leftovers() {
            purge::leftovers(&home, name)
                .iter()
                .try_for_each(|kept| output::line(format!("Kept {}", kept.display())))?;
            output::line(format!("To delete that, run: {}", home.command(&format!("plugin remove {name} --purge"))))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
