//! Where Bulkhead keeps its config and state.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bulkhead_sys::managed;
use bulkhead_sys::paths::{absolute, as_on_disk, expand_tilde, plain, without_dots};
use bulkhead_sys::terminal::{shell_assignment, shell_word};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Home {
    root: PathBuf,
    /// Named by `$BULKHEAD_HOME`.
    is_chosen: bool,
    /// Given with `--config`.
    other_config: Option<PathBuf>,
    /// Given with `--token-file`.
    token_file: Option<PathBuf>,
    /// The plugin and the slot of `dirs` given with `--folders`.
    clients_slot: Option<(String, String)>,
    /// Where the machine's policy would be. A home that only stages a test has none.
    policy_file: Option<PathBuf>,
}

impl Home {
    /// `$BULKHEAD_HOME`, else `~/.bulkhead`. Clients strip `XDG_*`, so a home found through those
    /// would differ between the admin's shell and the server.
    pub fn locate(config: Option<PathBuf>) -> Result<Self> {
        let chosen = std::env::var_os("BULKHEAD_HOME").filter(|root| !root.is_empty());
        let root = match &chosen {
            Some(root) => absolute(root.as_ref())?,
            None => std::env::home_dir().context("cannot find your home folder; set BULKHEAD_HOME")?.join(".bulkhead"),
        };
        let other_config = config.as_deref().map(absolute).transpose()?;
        Ok(Self { is_chosen: chosen.is_some(), other_config, ..Self::at(root).under_policy(managed::policy_file()) })
    }

    pub fn at(root: PathBuf) -> Self {
        Self { root, is_chosen: false, other_config: None, token_file: None, clients_slot: None, policy_file: None }
    }

    pub(crate) fn under_policy(self, file: PathBuf) -> Self {
        Self { policy_file: Some(file), ..self }
    }

    pub fn policy_file(&self) -> Option<&Path> {
        self.policy_file.as_deref()
    }

    /// The same home under another of its configs.
    pub(crate) fn with_config(&self, file: PathBuf) -> Self {
        Self { other_config: Some(file).filter(|file| *file != self.root.join("config.toml")), ..self.clone() }
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// Puts the HTTP transport's token out of every grant's reach.
    pub fn protect_token_file(&mut self, file: PathBuf) {
        self.token_file = Some(file);
    }

    /// The client's own settings decide on this slot's folders, so no `grant` would help.
    pub fn leave_to_client(&mut self, plugin: &str, slot: &str) {
        self.clients_slot = Some((plugin.into(), slot.into()));
    }

    pub(crate) fn is_left_to_client(&self, plugin: &str, slot: &str) -> bool {
        self.clients_slot.as_ref().is_some_and(|own| own.0 == plugin && own.1 == slot)
    }

    /// The home, unless it is the usual one.
    pub fn chosen_root(&self) -> Option<&Path> {
        self.is_chosen.then_some(&self.root)
    }

    pub fn config_file(&self) -> PathBuf {
        self.other_config.clone().unwrap_or_else(|| self.root.join("config.toml"))
    }

    /// A path as written in the config. A relative one starts from the config's own folder.
    pub fn config_path(&self, path: &Path) -> PathBuf {
        as_on_disk(&without_dots(&self.config_file().with_file_name("").join(plain(&expand_tilde(path)))))
    }

    pub fn has_other_config(&self) -> bool {
        self.other_config.is_some()
    }

    pub fn packages(&self) -> PathBuf {
        self.root.join("plugins")
    }

    pub fn package_file(&self, plugin: &str) -> PathBuf {
        self.packages().join(format!("{plugin}.wasm"))
    }

    /// The package that the installed one replaced.
    pub fn earlier_package_file(&self, plugin: &str) -> PathBuf {
        self.packages().join(format!("{plugin}.earlier"))
    }

    /// Remembers which configs, installs and logs there have been, so that a missing file is not taken for a new home.
    pub fn seen(&self) -> PathBuf {
        self.root.join("seen")
    }

    pub fn code_cache(&self) -> PathBuf {
        self.root.join("cache")
    }

    pub fn stores(&self) -> PathBuf {
        self.root.join("store")
    }

    pub fn jobs(&self) -> PathBuf {
        self.root.join("jobs")
    }

    /// What `bulkhead login` has stored for a plugin.
    pub fn logins(&self, plugin: &str) -> PathBuf {
        self.root.join("logins").join(plugin)
    }

    /// When a plugin's latest requests were sent, for each endpoint that has a rate.
    pub fn rates(&self, plugin: &str) -> PathBuf {
        self.root.join("rates").join(plugin)
    }

    /// A file without a name. It is not in the system's temporary folder, which may be memory.
    pub fn scratch_file(&self) -> std::io::Result<std::fs::File> {
        bulkhead_sys::files::nameless_in(&self.root)
    }

    pub fn approvals(&self) -> PathBuf {
        self.root.join("approvals")
    }

    pub fn approvers(&self) -> PathBuf {
        self.root.join("approvers")
    }

    /// Only `bulkhead approve` reads this, never a server.
    pub fn approver_key(&self) -> PathBuf {
        self.root.join("keys").join("approver.pem")
    }

    /// Only `bulkhead plugin pack` reads this.
    pub fn publisher_key(&self) -> PathBuf {
        self.root.join("keys").join("publisher.pem")
    }

    pub fn audit(&self) -> PathBuf {
        self.root.join("audit")
    }

    pub fn undo(&self) -> PathBuf {
        self.root.join("undo")
    }

    /// Exists while `bulkhead plugin dev` shows the plugin's log.
    pub fn watched_log(&self, plugin: &str) -> PathBuf {
        self.root.join("dev").join(format!("{plugin}.log"))
    }

    /// The home, and Bulkhead's own files outside it.
    pub(crate) fn protected_paths(&self) -> Vec<PathBuf> {
        let others = self.other_config.iter().chain(&self.token_file).cloned();
        [self.root.clone()].into_iter().chain(others).chain(std::env::current_exe()).collect()
    }

    /// Those parts of the home that a link may have put elsewhere, as paths from its root.
    pub(crate) fn movable_parts() -> [PathBuf; 9] {
        let home = Self::at(PathBuf::new());
        [
            home.config_file(),
            home.packages(),
            home.code_cache(),
            home.stores(),
            home.jobs(),
            home.seen(),
            home.logins(""),
            home.publisher_key(),
            home.approver_key(),
        ]
    }

    /// A command for the admin to paste, which acts on this home and config.
    pub fn command(&self, arguments: &str) -> String {
        let quoted = |path: &Path| shell_word(&path.to_string_lossy());
        let home = self
            .chosen_root()
            .map(|root| shell_assignment("BULKHEAD_HOME", &root.to_string_lossy()))
            .unwrap_or_default();
        let config = self.other_config.as_deref().map(|file| format!(" --config {}", quoted(file))).unwrap_or_default();
        format!("{home}bulkhead {arguments}{config}")
    }
}
