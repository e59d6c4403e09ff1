use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use bulkhead_engine::watched_log::Watcher;
use bulkhead_policy::admin::Replacing;
use bulkhead_policy::holds;
use bulkhead_policy::home::Home;
use bulkhead_signing::{Digest, SecretKey};
use bulkhead_sys::files::Stamp;
use bulkhead_sys::paths;
use clap::Args;

use super::pack::Pack;
use super::{build, install, manifest_file, summary};
use crate::bundled;
use crate::commands::grant::Grant;
use crate::commands::terminal::Terminal;
use crate::commands::{admin, block_on, output};

const INTERVAL: Duration = Duration::from_millis(200);

/// Pack and install a plugin after each change, and show its log
#[derive(Args)]
#[command(after_help = "The log is that of every server and `bulkhead call` on this home. Ctrl-C ends it.")]
pub struct Dev {
    /// The plugin's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Sign with this private key, not the one from `bulkhead key generate`
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

struct Session {
    name: String,
    pack: Pack,
    key: SecretKey,
    home: Home,
}

impl Dev {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let (folder, pack) = (paths::absolute(&self.folder)?, Pack::of(self.folder, self.key));
        let name = manifest_file::read(&pack.manifest_file()?)?.name;
        ensure!(bulkhead_manifest::is_name(&name), "a plugin's name starts with a letter, and uses a-z, 0-9 and _");
        let mut log = Watcher::start(&home, &name)?;
        let session = Session { key: pack.unlock_key(&home)?, name, pack, home };
        let (name, watching) = (session.name.clone(), thread::spawn(move || session.follow(&folder)));
        block_on(async |ended| {
            while !ended.is_cancelled() {
                while let Some(line) = log.next_line()? {
                    output::line(format!("{name}: {line}"))?;
                }
                ensure!(!watching.is_finished(), "it has stopped watching for changes");
                tokio::time::sleep(INTERVAL).await;
            }
            Ok(ExitCode::SUCCESS)
        })
    }
}

impl Session {
    fn follow(&self, folder: &Path) -> Result<()> {
        let (mut packed, mut seen) = (Vec::new(), versions(folder));
        loop {
            let earlier = std::mem::replace(&mut seen, versions(folder));
            // An editor or git may be in the middle of saving.
            if seen == earlier && seen != packed {
                packed.clone_from(&seen);
                if let Err(fault) = self.renew() {
                    log::error!("{fault:#}");
                }
                output::line(format!("Watching {} for changes.", folder.display()))?;
            }
            thread::sleep(INTERVAL);
        }
    }

    fn renew(&self) -> Result<()> {
        let (catalog, package) = (bundled::catalog(self.home.clone()), self.pack.pack(&self.key, &self.home)?);
        ensure!(package.name() == self.name, "it is now called {}; start this command again", package.name());
        let package = catalog.open(package.verified.bytes().to_vec().into(), &catalog.config()?)?;
        // The author may have gone back to an earlier commit.
        let replacing = Replacing { newer_version: true, ..Replacing::default() };
        let installation = admin(&catalog).prepare_install(package, replacing)?;
        let (package, held) = (installation.plugin.package.clone(), installation.plugin.advisor.held.clone());
        install::carry_out(&catalog, &installation)?;
        let Some(old) = installation.replaced() else {
            summary::requests(&package.manifest)?;
            return install::outcome(&installation).iter().try_for_each(output::line);
        };
        let changes = holds::changes(old, &package.manifest);
        output::line(format!("Installed {}{}", self.name, if changes.is_empty() { "." } else { ", which differs:" }))?;
        changes.iter().try_for_each(|change| output::line(format!("  {change}")))?;
        installation.clash.iter().try_for_each(|clash| output::line(format!("It is not served: {clash}")))?;
        // Other commands wait for as long as that lives, and a person may be slow to answer.
        drop(installation);
        if held.is_empty() { Ok(()) } else { self.offer_to_lift(package.verified.digest()) }
    }

    fn offer_to_lift(&self, shown: Digest) -> Result<()> {
        let catalog = bundled::catalog(self.home.clone());
        let installed = catalog.describe(&self.name)?;
        let held = installed.holds.of(&installed.package.manifest);
        for key in &held {
            output::line(format!("{key} is on hold, as this version may use it for more:"))?;
            let new = installed.holds.what_is_new(key, &installed.package.manifest);
            new.iter().try_for_each(|new| output::line(format!("  + {new}")))?;
        }
        if !Terminal::open("").and_then(|terminal| terminal.ask_for_consent("Lift the hold?")).unwrap_or(false) {
            let command = self.home.command(&format!("grant {} --held", self.name));
            return output::line(format!("The hold stays. To lift it, run: {command}"));
        }
        let is_same = catalog.describe(&self.name)?.package.verified.digest() == shown;
        ensure!(is_same, "another version was installed meanwhile, so the hold stays");
        Grant::lifting(&self.name, held.iter().map(ToString::to_string).collect()).apply(&self.home)?;
        output::line("Lifted.")
    }
}

fn versions(folder: &Path) -> Vec<(PathBuf, Option<Stamp>)> {
    // The tools write these themselves.
    let is_lock = |file: &PathBuf| matches!(paths::name(file), "Cargo.lock" | "package-lock.json");
    let files = build::sources(folder).map(walkdir::DirEntry::into_path).filter(|file| !is_lock(file));
    files.map(|file| (file.clone(), Stamp::of(&file))).collect()
}
