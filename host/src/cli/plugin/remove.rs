use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::cli::grant::edit_config_in_force;
use crate::cli::output;
use crate::home::{self, Home};
use crate::package::{Held, Package};
use crate::text::unknown;

/// Remove an installed plugin and its grants
#[derive(Args)]
pub struct Remove {
    plugin: String,
    /// Also delete what it has stored. Otherwise the next plugin of this name gets that
    #[arg(long)]
    purge: bool,
}

impl Remove {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let name = &self.plugin;
        ensure!(
            !Package::is_built_in(name),
            "{name} is built in. To stop serving it, run: {}",
            home.command(&format!("revoke {name}"))
        );
        let _other_installs_wait = home::lock_folder(&home.packages())?;
        let file = home.package_file(name);
        ensure!(bulkhead_manifest::is_name(name) && file.exists(), unknown("plugin", name, Package::names(&home)));

        // The grants go first, so that an interruption leaves none for a later plugin of this name.
        edit_config_in_force(&home, |_, editor| {
            editor.remove(&["plugins", name]);
            Ok(())
        })?;
        fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
        Held::forget_all_but(&home, name, None)?;
        output::line(format!("Removed {name} and its grants"))?;
        for stored in home::files_named(&home.stores(), &format!("{name}.")) {
            match self.purge {
                true => fs::remove_file(&stored)?,
                false => output::line(format!("Kept {}", stored.display()))?,
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
