use std::process::ExitCode;

use anyhow::{Context, Error, Result, ensure};
use clap::Args;

use super::output;
use crate::config::{Assignment, Config, Editor, key_parts};
use crate::home::{self, Home};
use crate::package::Package;
use crate::plugin::Plugin;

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
}

/// Take a grant back. Running servers follow at once
#[derive(Args)]
pub struct Revoke {
    plugin: String,
    /// The key to remove, or KEY=VALUE for one item of a list. Without it, the plugin's whole config goes
    key: Option<String>,
}

impl Grant {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let was_default = !home.config_file().exists();
        let mut released = None;
        // The default config's grants are not carried over, as the admin never chose them.
        edit_config(
            &home,
            || Ok(Config::default()),
            |config, editor| {
                let mut package = Package::load(&home, config, &self.plugin)?;
                editor.add_plugin(&self.plugin)?;
                if package.file.is_some() {
                    editor.set(
                        &["plugins", &self.plugin, "publisher"],
                        package.verified.publisher().to_string().into(),
                    )?;
                }
                let held = package.held.clone();
                for assignment in &self.assignments {
                    let assignment = Assignment::parse(&package, assignment)?;
                    editor.grant(&assignment)?;
                    assignment.release_hold(&mut package);
                }
                released = (package.held != held).then(|| (package.held.clone(), package.verified.digest()));
                Plugin::new(package.into(), &home, &editor.config()?).map(drop).map_err(Error::msg)
            },
        )?;
        if let Some((held, digest)) = released {
            let still_held = || format!("the grant stays on hold: cannot write to {}", home.packages().display());
            held.write(&home, &self.plugin, digest).with_context(still_held)?;
        }
        output::line(format!("Updated {} in {}", self.plugin, home.config_file().display()))?;
        if was_default && !home.has_other_config() {
            output::line("This new file replaces the default config: only what it grants is served.")?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Revoke {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let (plugin, key) = (self.plugin.as_str(), self.key.as_deref());
        edit_config_in_force(&home, |config, editor| {
            let found = match key.and_then(|key| key.split_once('=')) {
                Some((key, item)) => {
                    let package = Package::load(&home, config, plugin)?;
                    editor.revoke_item(&Assignment::new(&package.manifest, key, item)?)?
                }
                // Without this key a built-in may read every variable that it names.
                None if key == Some("env") && config.plugins.contains_key(plugin) => {
                    editor.set(&["plugins", plugin, "env"], toml_edit::Array::new().into()).map(|()| true)?
                }
                None => {
                    let parts = key.map(key_parts).transpose()?.unwrap_or_default();
                    editor.remove(
                        &["plugins", plugin].into_iter().chain(parts.iter().map(String::as_str)).collect::<Vec<_>>(),
                    )
                }
            };
            let what = key.map_or_else(|| format!("the plugin `{plugin}`"), |key| format!("`{key}` for {plugin}"));
            ensure!(found, "{} does not have {what}, so nothing was revoked", home.config_file().display());
            Ok(())
        })?;
        output::line(format!(
            "Revoked {} of {plugin} in {}",
            key.unwrap_or("everything"),
            home.config_file().display()
        ))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Changes the config, and keeps whatever is served now.
pub fn edit_config_in_force(home: &Home, change: impl FnOnce(&Config, &mut Editor) -> Result<()>) -> Result<()> {
    edit_config(home, Config::bundled, change)
}

/// Changes the config file as one step: concurrent commands take turns, and a failure writes nothing.
/// `initial` is the config to start from if there is no file yet.
fn edit_config(
    home: &Home,
    initial: impl FnOnce() -> Result<Config>,
    change: impl FnOnce(&Config, &mut Editor) -> Result<()>,
) -> Result<()> {
    // A config that is a link, as dotfile managers make them, stays one.
    let file = home::real_path(&home.config_file());
    let cannot_write = || format!("cannot write {}", file.display());
    let _others_wait = home::lock_folder(&file.with_file_name("")).with_context(cannot_write)?;
    let config = match file.exists() {
        true => Config::read(home)?.unwrap_or_default(),
        false if home.has_other_config() => Config::default(),
        false => initial()?,
    };
    let mut editor = Editor::new(&config)?;
    change(&config, &mut editor)?;
    editor.config()?;
    // An upgrade is then in with its one rename, and cannot fail afterwards for want of room.
    if file.exists() && editor.text() == config.source.text() {
        return Ok(());
    }
    home::write_atomically(&file, editor.text().as_bytes()).with_context(cannot_write)
}
