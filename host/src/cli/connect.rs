//! Tells a client how to start Bulkhead.

mod client;
mod merge;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::output;
use crate::config::Config;
use crate::home::{self, Home};
use crate::package::Package;
use crate::text::report;
use client::Client;

/// Print a client's entry for Bulkhead, or write it into the client's config
#[derive(Args)]
pub struct Connect {
    client: Client,
    /// Merge the entry into the client's file, and keep all else there
    #[arg(long)]
    write: bool,
    /// Use the client's file in the current folder, not the user's own
    #[arg(long)]
    project: bool,
    /// What the client calls this server
    #[arg(long, default_value = "bulkhead")]
    name: String,
    /// Serve this plugin. Repeat it for several; without it, the configured plugins are served
    #[arg(long = "plugin", value_name = "NAME")]
    plugins: Vec<String>,
    /// Have the client pass this variable on. Its value is not written
    #[arg(long = "env", value_name = "NAME")]
    variables: Vec<String>,
}

#[derive(Default)]
struct Entry {
    transport: Option<&'static str>,
    command: String,
    args: Vec<String>,
    env_vars: Vec<String>,
    env: BTreeMap<String, String>,
}

impl Connect {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let entry = self.entry(&home)?;
        let file = self.client.file(self.project)?;
        let merged = |text: &str| match self.client {
            Client::Codex => merge::toml(text, &self.name, &entry),
            _ => merge::json(text, self.client.servers_key(), &self.name, &entry),
        };
        if self.write {
            rewrite(&file, merged).with_context(|| format!("{} was left as it is", file.display()))?;
            output::line(format!("Added `{}` to {}. Restart the client to use it.", self.name, file.display()))?;
        } else {
            merged("")?.lines().try_for_each(output::line)?;
            report(format!("this belongs in {}; --write puts it there", file.display()));
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Clients start servers in any folder and with few variables, so every path is absolute.
    fn entry(&self, home: &Home) -> Result<Entry> {
        let is_word = |name: &String| {
            !name.is_empty() && name.chars().all(|one| one.is_ascii_alphanumeric() || "_-".contains(one))
        };
        ensure!(is_word(&self.name), "--name takes letters, digits, - and _");
        ensure!(self.variables.iter().all(is_word), "--env takes a variable's name, without a value");
        let config = Config::in_force(home)?;
        self.plugins.iter().try_for_each(|plugin| Package::load(home, &config, plugin).map(drop))?;

        let text = |path: &Path| {
            path.to_str().map(String::from).with_context(|| format!("{} is not valid UTF-8", path.display()))
        };
        let mut entry =
            Entry { transport: self.client.transport(), command: text(&env::current_exe()?)?, ..Entry::default() };
        entry.args.push("serve".into());
        entry.args.extend(self.plugins.iter().flat_map(|plugin| ["--plugin".into(), plugin.clone()]));
        if home.has_other_config() {
            entry.args.extend(["--config".into(), text(&home.config_file())?]);
        }
        if let Some(root) = home.chosen_root() {
            entry.env.insert("BULKHEAD_HOME".into(), text(root)?);
        }
        for variable in &self.variables {
            match self.client.reference_to(variable)? {
                Some(reference) => _ = entry.env.insert(variable.clone(), reference),
                None => entry.env_vars.push(variable.clone()),
            }
        }
        Ok(entry)
    }
}

/// The file keeps its mode, its byte order mark and, if it is a link, its place.
fn rewrite(file: &Path, change: impl FnOnce(&str) -> Result<String>) -> Result<()> {
    let file = home::real_path(file);
    let (text, mode) = match fs::read_to_string(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => (String::new(), None),
        text => (text?, Some(fs::metadata(&file)?.permissions())),
    };
    let body = text.trim_start_matches('\u{feff}');
    home::write_atomically(&file, (text[..text.len() - body.len()].to_owned() + &change(body)?).as_bytes())?;
    Ok(mode.map_or(Ok(()), |mode| fs::set_permissions(&file, mode))?)
}
