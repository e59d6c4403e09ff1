use std::process::ExitCode;

use anyhow::{Result, ensure};
use bulkhead_signing::PublicKey;
use clap::Subcommand;
use serde::Serialize;

use super::grant::edit_config_in_force;
use super::{key_file, output};
use crate::config::Config;
use crate::home::Home;
use crate::package::Package;
use crate::text::unknown;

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
        match self {
            Self::Add { name, key } => add(&home, &name, key_file::public_key(&key)?),
            Self::List { json } => list(&home, json),
            Self::Remove { name } => remove(&home, &name),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

pub fn add(home: &Home, name: &str, key: PublicKey) -> Result<()> {
    edit_config_in_force(home, |config, editor| {
        ensure!(
            name != Package::BUILT_IN_PUBLISHER && !name.trim().is_empty(),
            "choose another name for this publisher"
        );
        ensure!(
            config.trust.get(name).is_none_or(|trusted| *trusted == key),
            "`{name}` stands for another key. Choose another name, or first run: {}",
            home.command(&format!("trust remove {}", crate::text::shell_word(name)))
        );
        editor.set(&["trust", name], key.to_string().into())
    })?;
    output::line(format!("Plugins signed by {name} ({key}) can now be installed"))
}

fn list(home: &Home, json: bool) -> Result<()> {
    let trusted = Config::in_force(home)?.trust.into_iter();
    let publishers: Vec<_> =
        trusted.map(|(name, key)| Publisher { name, key, plugins: signed_by(home, key) }).collect();
    match (json, &publishers[..]) {
        (true, _) => output::json(&publishers),
        (_, []) => output::line("No publisher is trusted, so only the built-in plugins run."),
        _ => output::table(publishers.into_iter().map(|one| [one.name, one.key.to_string(), one.plugins.join(", ")])),
    }
}

fn remove(home: &Home, name: &str) -> Result<()> {
    let mut stopped = Vec::new();
    edit_config_in_force(home, |config, editor| {
        ensure!(config.trust.contains_key(name), unknown("publisher", name, config.trust.keys()));
        let key = config.trust[name];
        // The key is what is no longer trusted, under whichever names it stands.
        for (alias, _) in config.trust.iter().filter(|(_, trusted)| **trusted == key) {
            editor.remove(&["trust", alias]);
        }
        stopped = signed_by(home, key);
        Ok(())
    })?;
    output::line(format!("{name} is no longer trusted"))?;
    stopped.iter().try_for_each(|plugin| output::line(format!("{plugin} has stopped")))
}

fn signed_by(home: &Home, key: PublicKey) -> Vec<String> {
    let is_theirs =
        |name: &String| Package::installed(home, name).is_ok_and(|package| package.verified.publisher() == key);
    Package::names(home).into_iter().filter(is_theirs).collect()
}
