//! Tells a client how to start Bulkhead.

mod binary;
mod client;
mod entry;
mod file;
mod json;
mod toml;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bulkhead_engine::registry::{Registry, Selection};
use bulkhead_policy::home::Home;
use bulkhead_sys::paths;
use clap::Args;

use super::{compile, output};
use crate::bundled;
pub use client::Client;
use entry::{Entry, Wanted};

const USUAL_NAME: &str = "bulkhead";

/// Print a client's entry for Bulkhead, or write it into the client's config
#[derive(Args)]
pub struct Connect {
    client: Client,
    /// Merge the entry into the client's file, and keep all else there
    #[arg(long)]
    write: bool,
    /// Overwrite the entry's arguments and home, or another server's entry of this name
    #[arg(long, requires = "write")]
    replace: bool,
    /// Use the client's file in the current folder, not the user's own. It gets no path of this machine
    #[arg(long)]
    project: bool,
    /// What the client calls this server
    #[arg(long, default_value = USUAL_NAME)]
    name: String,
    /// Serve this plugin. Repeat it for several; without it, the configured plugins are served
    #[arg(long = "plugin", value_name = "NAME")]
    plugins: Vec<String>,
    /// Have the client pass this variable on. Its value is not written
    #[arg(long = "env", value_name = "NAME")]
    variables: Vec<String>,
}

impl Connect {
    /// As `connect CLIENT --write`.
    pub fn writing(client: Client) -> Self {
        let (plugins, variables) = Default::default();
        Self { client, write: true, replace: false, project: false, name: USUAL_NAME.into(), plugins, variables }
    }

    pub fn run(self, home: Home) -> Result<ExitCode> {
        let (wanted, file) = (self.wanted(&home)?, self.client.file(self.project)?);
        let fresh = wanted.over(None, false)?;
        if !self.write {
            self.edit("", |_| Ok(fresh))?.lines().try_for_each(output::line)?;
            log::info!("this belongs in {}; --write puts it there", file.display());
            return Ok(ExitCode::SUCCESS);
        }
        let (mut old, mut new) = (None, Entry::new());
        file::rewrite(&file, |text| {
            self.edit(text, |present| {
                new = wanted.over(present.as_ref(), self.replace)?;
                old = present;
                Ok(new.clone())
            })
        })
        .with_context(|| format!("{} was left as it is", file.display()))?;
        self.summary(&file, old.as_ref(), &new, &fresh).iter().try_for_each(output::line)?;
        let registry =
            Registry::open(bundled::catalog(home), Selection { plugins: self.plugins, ..Selection::default() })?;
        registry.current().served.plugins.iter().for_each(|plugin| compile::ahead(&plugin.package, &registry.home));
        Ok(ExitCode::SUCCESS)
    }

    fn edit(&self, text: &str, change: impl FnOnce(Option<Entry>) -> Result<Entry>) -> Result<String> {
        match self.client {
            Client::Codex => toml::edit(text, self.client.servers_key(), &self.name, change),
            _ => json::edit(text, self.client.servers_key(), &self.name, change),
        }
    }

    fn summary(&self, file: &Path, old: Option<&Entry>, new: &Entry, fresh: &Entry) -> Vec<String> {
        const RESTART: &str = "Restart the client to use it.";
        let (name, file) = (&self.name, file.display());
        let Some(old) = old else { return vec![format!("Added `{name}` to {file}. {RESTART}")] };
        let mut lines = vec![match old == new {
            true => format!("Nothing changed: `{name}` in {file} is up to date."),
            false => format!("Updated `{name}` in {file}. {RESTART}"),
        }];
        lines.extend(entry::changes(old, new).iter().map(|change| format!("  {change}")));
        let kept = entry::kept(new, fresh);
        lines.extend((!kept.is_empty()).then(|| format!("It keeps {}; --replace drops that.", kept.join(" and "))));
        lines
    }

    /// Clients start servers in any folder and with few variables, so every path in a user's own file is absolute.
    fn wanted(&self, home: &Home) -> Result<Wanted> {
        let is_word = |name: &String| {
            !name.is_empty() && name.chars().all(|one| one.is_ascii_alphanumeric() || "_-".contains(one))
        };
        ensure!(is_word(&self.name), "--name takes letters, digits, - and _");
        ensure!(self.variables.iter().all(is_word), "--env takes a variable's name, without a value");
        let catalog = bundled::catalog(home.clone());
        let config = catalog.config()?;
        self.plugins.iter().try_for_each(|plugin| catalog.load(plugin, &config).map(drop))?;
        if self.project {
            return self.wanted_in_project(home);
        }

        let text = |path: &Path| {
            path.to_str().map(String::from).with_context(|| format!("{} is not valid UTF-8", path.display()))
        };
        Ok(Wanted {
            client: self.client,
            command: text(&binary::lasting(self.write)?)?,
            plugins: self.plugins.clone(),
            config: home.has_other_config().then(|| text(&home.config_file())).transpose()?,
            home: home.chosen_root().map(text).transpose()?,
            variables: self.variables.clone(),
        })
    }

    /// A project's file is shared, so it must mean the same on every machine.
    fn wanted_in_project(&self, home: &Home) -> Result<Wanted> {
        let (file, project) = (home.config_file(), paths::real_path(&std::env::current_dir()?));
        let real = paths::real_path(&file.with_file_name("")).join(paths::name(&file));
        let inside = real.strip_prefix(project).ok().map(|inside| self.client.in_project(&paths::with_slashes(inside)));
        let config = home.has_other_config().then(|| {
            inside.or(paths::with_tilde(&file)).with_context(|| {
                format!("{} is a path of this machine alone; put the config in the project", file.display())
            })
        });
        if !client::is_on_path(USUAL_NAME) {
            let folder = binary::lasting(self.write)?.with_file_name("");
            log::warn!("a project's entry starts `{USUAL_NAME}` by its name, so add {} to PATH", folder.display());
        }
        let home_variable = home.chosen_root().map(|_| entry::HOME_VARIABLE.to_owned());
        Ok(Wanted {
            client: self.client,
            command: USUAL_NAME.into(),
            plugins: self.plugins.clone(),
            config: config.transpose()?,
            home: None,
            variables: self.variables.iter().cloned().chain(home_variable).collect(),
        })
    }
}
