use std::process::ExitCode;

use anyhow::{Result, ensure};
use bulkhead_engine::audit::{Entry, Event};
use bulkhead_policy::catalog::{BUILT_IN_PUBLISHER, Catalog};
use bulkhead_policy::home::Home;
use bulkhead_policy::text::unknown;
use bulkhead_signing::PublicKey;
use bulkhead_sys::terminal::shell_word;
use clap::Subcommand;
use serde::Serialize;

use super::{admin, key_file, output};
use crate::bundled;
use crate::recorder::Recorder;

/// Manage the publishers whose plugins may run
#[derive(Subcommand)]
pub enum Trust {
    /// Trust a publisher. Get their key from them, not from a package
    Add {
        /// What you call them
        name: String,
        /// `ed25519:…`, or a file with the public key
        key: String,
    },
    /// List the trusted publishers, and their installed plugins
    List {
        #[arg(long)]
        json: bool,
    },
    /// Stop trusting a publisher. Their plugins stop at once, in running servers too
    Remove { name: String },
}

#[derive(Serialize)]
struct Publisher {
    name: String,
    key: PublicKey,
    plugins: Vec<String>,
}

impl Trust {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let catalog = bundled::catalog(home);
        match self {
            Self::Add { name, key } => add(&catalog, &name, key_file::public_key(&key)?),
            Self::List { json } => list(&catalog, json),
            Self::Remove { name } => remove(&catalog, &name),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

pub fn add(catalog: &Catalog, name: &str, key: PublicKey) -> Result<()> {
    let recorder = Recorder::require(&catalog.home)?;
    admin(catalog).edit(|config, editor| {
        ensure!(name != BUILT_IN_PUBLISHER && !name.trim().is_empty(), "choose another name for this publisher");
        ensure!(
            config.trust.get(name).is_none_or(|trusted| *trusted == key),
            "`{name}` stands for another key. Choose another name, or first run: {}",
            catalog.home.command(&format!("trust remove {}", shell_word(name)))
        );
        editor.set(&["trust", name], key.to_string().into())
    })?;
    recorder.report(Entry::new(Event::Trust, "added").with_details([name.into(), key.to_string()]));
    output::line(format!("Plugins signed by {name} ({key}) can now be installed"))
}

fn list(catalog: &Catalog, json: bool) -> Result<()> {
    let trusted = catalog.config()?.trust.into_iter();
    let publishers: Vec<_> =
        trusted.map(|(name, key)| Publisher { name, key, plugins: signed_by(catalog, key) }).collect();
    match (json, &publishers[..]) {
        (true, _) => output::json(&publishers),
        (_, []) => output::line("No publisher is trusted, so only the built-in plugins run."),
        _ => output::table(publishers.into_iter().map(|one| [one.name, one.key.to_string(), one.plugins.join(", ")])),
    }
}

fn remove(catalog: &Catalog, name: &str) -> Result<()> {
    let (recorder, running) = (Recorder::open(&catalog.home), bulkhead_engine::jobs::running(&catalog.home));
    let (key, stopped) = admin(catalog).edit(|config, editor| {
        ensure!(config.trust.contains_key(name), unknown("publisher", name, config.trust.keys()));
        let key = config.trust[name];
        // The key is what is no longer trusted, under whichever names it stands.
        for (alias, _) in config.trust.iter().filter(|(_, trusted)| **trusted == key) {
            editor.remove(&["trust", alias]);
        }
        Ok((key, signed_by(catalog, key)))
    })?;
    recorder.report(Entry::new(Event::Trust, "removed").with_details([name.into(), key.to_string()]));
    output::line(format!("{name} is no longer trusted"))?;
    stopped.iter().try_for_each(|plugin| output::line(format!("{plugin} has stopped")))?;
    super::jobs::tell_fate(&catalog.home, running, &stopped)
}

fn signed_by(catalog: &Catalog, key: PublicKey) -> Vec<String> {
    let is_theirs =
        |name: &String| catalog.describe(name).is_ok_and(|installed| installed.package.verified.publisher() == key);
    catalog.names().into_iter().filter(is_theirs).collect()
}
