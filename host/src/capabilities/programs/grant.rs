//! What the admin binds to the manifest's `programs`, `paths` and `ports`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use bulkhead_manifest::programs::{Placeholder, ProgramSlot, Template};
use bulkhead_manifest::{Access, Manifest};
use serde::{Deserialize, Serialize};

use super::install::Search;
use super::kernel::Gap;
use crate::capabilities::{Error, ErrorKind};
use crate::config::{KeyFault, List, PluginConfig};
use crate::home::{Home, real_path};
use crate::links::Trail;
use crate::plugin::Plugin;
use crate::secrets::SecretSource;

/// The config's `programs.SLOT`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProgramGrant {
    /// A path, or a name to look for. Without it, nothing is granted.
    pub(super) path: Option<String>,
    pub(super) search: List<PathBuf>,
    pub(super) helpers: List<String>,
    pub(super) read: List<PathBuf>,
    pub(super) write: List<PathBuf>,
    pub(super) execute: List<PathBuf>,
    env: BTreeMap<String, Variable>,
    pub(super) timeout_seconds: Option<NonZeroU32>,
    pub accept: List<Gap>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected text, or a secret's source such as { file = \"PATH\" }")]
pub enum Variable {
    Text(String),
    Secret(SecretSource),
}

impl From<String> for ProgramGrant {
    fn from(path: String) -> Self {
        Self { path: Some(path), ..Self::default() }
    }
}

impl ProgramGrant {
    pub(super) fn variables(&self, home: &Home) -> BTreeMap<String, Variable> {
        let located = |variable: &Variable| match variable {
            Variable::Secret(source) => Variable::Secret(source.located(home)),
            text => text.clone(),
        };
        self.env.iter().map(|(name, variable)| (name.clone(), located(variable))).collect()
    }

    pub fn secrets(&self, home: &Home) -> Vec<SecretSource> {
        let sources = self.variables(home).into_values().filter_map(|variable| match variable {
            Variable::Secret(source) => Some(source),
            Variable::Text(_) => None,
        });
        sources.collect()
    }

    /// The program's own folder comes early, as npm, nvm and conda keep the right runtime beside it.
    pub(super) fn search(&self, home: &Home) -> Search {
        let chosen: Vec<_> = self.search.iter().map(|folder| home.config_path(folder)).collect();
        let program = self.path.as_ref().and_then(|path| find(&Search::new(chosen.clone()), home, path));
        let beside = program.map(|program| program.with_file_name(""));
        Search::new(chosen.into_iter().chain(beside).collect())
    }
}

/// A program as the config names it: by a path, or by a name alone.
pub(super) fn find(search: &Search, home: &Home, named: &str) -> Option<PathBuf> {
    match named.contains('/') {
        true => Some(home.config_path(named.as_ref())).filter(|path| super::install::is_executable(path)),
        false => search.find(named),
    }
}

pub fn check_grants(manifest: &Manifest, config: &PluginConfig) -> Result<(), KeyFault> {
    KeyFault::check_keys("programs", config.programs.keys(), manifest.programs.keys())?;
    KeyFault::check_keys("paths", config.paths.keys(), manifest.paths.keys())?;
    KeyFault::check_keys("ports", config.ports.keys(), manifest.ports.keys())?;
    let is_empty = |path: &PathBuf| path.as_os_str().is_empty();
    if let Some((slot, _)) = config.paths.iter().find(|(_, path)| is_empty(path)) {
        return Err(KeyFault::new(["paths", slot], "the path is empty"));
    }
    for (slot, grant) in &config.programs {
        let mut paths =
            [&grant.search, &grant.read, &grant.write, &grant.execute].into_iter().flat_map(|list| list.iter());
        if grant.path.as_deref() == Some("") || paths.any(is_empty) {
            return Err(KeyFault::new(["programs", slot], "a path is empty"));
        }
        if let Some(name) = grant.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(KeyFault::new(["programs", slot, "env"], format!("{name:?} is not a variable's name")));
        }
    }
    Ok(())
}

pub(super) fn granted<'a>(plugin: &'a Plugin, slot: &str) -> Result<&'a ProgramGrant, Error> {
    let declared = plugin.package.manifest.programs.get(slot).ok_or_else(|| Error::undeclared("programs", slot))?;
    plugin.config.programs.get(slot).map(|grant| &grant.0).filter(|grant| grant.path.is_some()).ok_or_else(|| {
        let command = plugin.grant_command(&format!("programs.{slot}"), &declared.command);
        let message = format!("{} may not run {}. To allow it, run: {command}", plugin.name(), declared.command);
        Error::new(ErrorKind::NotGranted, message)
    })
}

/// The executable that is bound to a slot. It is looked up on each use, as it can be installed
/// or upgraded while the server runs.
pub fn locate(plugin: &Plugin, slot: &str) -> Result<PathBuf, Error> {
    let grant = granted(plugin, slot)?;
    let named = grant.path.as_deref().unwrap_or_default();
    find(&grant.search(&plugin.home), &plugin.home, named).ok_or_else(|| {
        let install = plugin.package.manifest.programs[slot].install.as_deref().unwrap_or("Install it.");
        let command = plugin.grant_command(&format!("programs.{slot}"), "PATH");
        let message = format!("the program {named} was not found. {install} If it is installed, run: {command}");
        Error::new(ErrorKind::NotFound, message)
    })
}

/// What a slot of `paths` is bound to, whether or not it exists.
pub fn bound_path(plugin: &Plugin, slot: &str) -> Option<PathBuf> {
    let declared = plugin.package.manifest.paths.get(slot)?;
    let from_variable = || plugin.environment.get(declared.env.as_deref()?).map(PathBuf::from);
    let default = || declared.default.as_ref().filter(|_| plugin.package.is_from_build()).map(PathBuf::from);
    let path = plugin.config.paths.get(slot).cloned().or_else(from_variable).or_else(default)?;
    Some(plugin.home.config_path(&path))
}

/// Where a granted path leads. One grant may lie in another, where a program could put a link in its place.
pub fn follow(plugin: &Plugin, granted: &Path) -> Result<PathBuf, Error> {
    let Trail { links, end } = Trail::of(granted);
    match links.iter().find(|link| writable_places(plugin).iter().any(|place| link.starts_with(real_path(place)))) {
        Some(link) => {
            let (link, name) = (link.display(), plugin.name());
            let message = format!(
                "{link} is a link that a program of {name} could have made, so no grant leads through it. \
                 If it is your own, grant the place itself"
            );
            Err(Error::new(ErrorKind::Forbidden, message))
        }
        None => Ok(end),
    }
}

/// All that any of the plugin's programs might write to.
fn writable_places(plugin: &Plugin) -> Vec<PathBuf> {
    let manifest = &plugin.package.manifest;
    if manifest.programs.is_empty() {
        return Vec::new();
    }
    let roots = manifest.dirs.keys().flat_map(|slot| plugin.dirs.granted(slot));
    let dirs = roots.filter(|root| root.access == Access::Write).map(|root| root.path.clone());
    let written = manifest.programs.values().flat_map(ProgramSlot::confinements).flat_map(|part| &part.write);
    let paths = written.filter_map(Template::as_place).filter_map(|(place, _)| match place {
        Placeholder::Path(slot) => bound_path(plugin, slot),
        _ => None,
    });
    let added = plugin.config.programs.values().flat_map(|grant| grant.write.iter());
    dirs.chain(paths).chain(added.map(|path| plugin.home.config_path(path))).collect()
}

/// Whether a file in the granted folder `root` belongs to a slot of `paths` that lies in that folder.
pub fn is_for_programs_only(plugin: &Plugin, root: &Path, real: &Path) -> bool {
    let bound = plugin.package.manifest.paths.keys().filter_map(|slot| bound_path(plugin, slot));
    bound.map(|path| real_path(&path)).any(|path| real.starts_with(&path) && !root.starts_with(&path))
}
