//! Turns a path, as a user spelled it, into a place inside a granted folder, or refuses it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bulkhead_manifest::{Access, DirSlot, Manifest};
use serde::Deserialize;

use super::target::Target;
use crate::capabilities::{Error, ErrorKind, programs};
use crate::config::{KeyFault, PluginConfig};
use crate::home::{Home, expand_tilde, real_path, without_dots};
use crate::plugin::Plugin;

/// `PATH_MAX` on Linux.
const MAX_PATH_BYTES: usize = 4096;

/// One folder in the config's `dirs.SLOT`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DirGrant {
    path: PathBuf,
    /// Cuts a slot that asks to write down to reading.
    #[serde(default)]
    read_only: bool,
}

impl From<String> for DirGrant {
    fn from(path: String) -> Self {
        Self { path: path.into(), read_only: false }
    }
}

/// The folders of each of the manifest's slots.
pub struct Dirs(BTreeMap<String, Vec<Root>>);

#[derive(Debug, Clone)]
pub struct Root {
    pub path: PathBuf,
    pub access: Access,
}

impl Dirs {
    /// A relative path in the config starts from the config's own folder.
    pub fn bind(manifest: &Manifest, config: &PluginConfig, home: &Home) -> Result<Self, KeyFault> {
        KeyFault::check_keys("dirs", config.dirs.keys(), manifest.dirs.keys())?;
        let slots = manifest.dirs.iter().map(|(name, slot)| {
            let grants = config.dirs.get(name).map_or(&[][..], |grants| grants);
            if slot.single && grants.len() > 1 {
                return Err(KeyFault::new(["dirs", name], "this slot takes one folder"));
            }
            if grants.iter().any(|grant| grant.path.as_os_str().is_empty()) {
                return Err(KeyFault::new(["dirs", name], "the path is empty"));
            }
            let roots = grants.iter().map(|grant| Root {
                path: home.config_path(&grant.path),
                access: if grant.read_only { Access::Read } else { slot.access },
            });
            Ok((name.clone(), roots.collect()))
        });
        slots.collect::<Result<_, _>>().map(Self)
    }

    /// A slot's folders as the config spells them, whether or not they exist.
    pub fn granted(&self, slot: &str) -> &[Root] {
        self.0.get(slot).map_or(&[], Vec::as_slice)
    }
}

/// What a path is wanted for, which decides how the slot's suffixes apply to it.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    File,
    FileOrFolder,
    /// Only its spelling is wanted.
    Name,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LastLink {
    Follow,
    Keep,
}

/// A slot's folders that exist, free of links. They are looked up on each use, as a folder can be
/// made, or a drive mounted, while the server runs.
pub fn roots(plugin: &Plugin, slot: &str) -> Result<Vec<Root>, Error> {
    declared(plugin, slot)?;
    let granted = plugin.dirs.granted(slot);
    let real = granted.iter().map(|root| Ok(Root { path: programs::follow(plugin, &root.path)?, ..*root }));
    let mut existing = real.collect::<Result<Vec<_>, Error>>()?;
    existing.retain(|root| root.path.exists());
    match granted.first() {
        _ if !existing.is_empty() => Ok(existing),
        Some(missing) => Err(Error::new(
            ErrorKind::NotFound,
            format!("the granted folder {} does not exist; create it, or grant another", missing.path.display()),
        )),
        None => Err(not_granted(plugin, slot, &format!("{} has no folder for `{slot}`", plugin.name()), None)),
    }
}

pub fn locate(
    plugin: &Plugin,
    slot: &str,
    spelled: &str,
    access: Access,
    intent: Intent,
    last: LastLink,
) -> Result<Target, Error> {
    let declared = declared(plugin, slot)?;
    if spelled.len() > MAX_PATH_BYTES || spelled.contains('\0') {
        return Err(Error::new(
            ErrorKind::InvalidArgument,
            format!("a path has at most {MAX_PATH_BYTES} bytes, and no NUL"),
        ));
    }
    if access > declared.access {
        return Err(Error::new(ErrorKind::Forbidden, format!("the plugin's manifest asks only to read `dirs.{slot}`")));
    }
    let path = expand_tilde(Path::new(spelled));
    let roots = match roots(plugin, slot) {
        // The refusal below can then name the folder to grant.
        Err(error) if error.kind == ErrorKind::NotGranted && path.is_absolute() => Vec::new(),
        roots => roots?,
    };
    let absolute = make_absolute(&path, &roots);
    let real = match (last, absolute.parent(), absolute.file_name()) {
        (LastLink::Keep, Some(parent), Some(name)) => real_path(parent).join(name),
        _ => real_path(&absolute),
    };
    if plugin.protected().private.iter().any(|protected| real.starts_with(protected)) {
        return Err(Error::new(
            ErrorKind::Forbidden,
            format!("{spelled} belongs to Bulkhead itself or holds a credential, and no grant reaches it"),
        ));
    }
    if access == Access::Write && plugin.protected().unchangeable().any(|fixed| real.starts_with(fixed)) {
        let message = format!("Bulkhead relies on {spelled} for its own files or a credential, so no grant changes it");
        return Err(Error::new(ErrorKind::Forbidden, message));
    }

    let mut containing = roots.iter().filter(|root| real.starts_with(&root.path));
    let Some(root) = containing.clone().find(|root| root.access >= access) else {
        let (fault, folder) = match containing.next() {
            Some(read_only) => ("is in a folder that was granted read-only", Some(read_only.path.as_path())),
            None if roots.iter().any(|root| absolute.starts_with(&root.path)) => {
                ("is a link that leaves the folders granted", real.parent())
            }
            None if intent == Intent::File => ("is outside the folders granted", absolute.parent()),
            None => (
                "is outside the folders granted",
                if absolute.extension().is_some() { absolute.parent() } else { Some(absolute.as_path()) },
            ),
        };
        return Err(not_granted(plugin, slot, &format!("{spelled} {fault} to {}", plugin.name()), folder));
    };

    if programs::is_for_programs_only(plugin, &root.path, &real) {
        let message =
            format!("{spelled} is granted to the programs of {}, and not to the plugin itself", plugin.name());
        return Err(Error::new(ErrorKind::Forbidden, message));
    }

    let is_covered = real.file_name().is_some_and(|name| declared.covers_file(&name.to_string_lossy()));
    if !(is_covered
        || intent == Intent::Name
        || (intent == Intent::FileOrFolder && real.symlink_metadata().is_ok_and(|entry| entry.is_dir())))
    {
        let message = format!(
            "{} may only use files that end in {}, and {spelled} does not",
            plugin.name(),
            declared.suffixes.join(" or ")
        );
        return Err(Error::new(ErrorKind::Forbidden, message));
    }
    Ok(Target::new(root.path.clone(), real))
}

/// A path that a program is to be handed: the granted folder that holds it, and its real spelling.
pub fn confine(plugin: &Plugin, slot: &str, spelled: &str, access: Access) -> Result<(PathBuf, PathBuf), Error> {
    let target = locate(plugin, slot, spelled, access, Intent::FileOrFolder, LastLink::Follow)?;
    Ok((target.root().into(), target.path().into()))
}

/// A relative path is taken from the first granted folder that has it, or else from the first.
fn make_absolute(path: &Path, roots: &[Root]) -> PathBuf {
    let mut candidates = roots.iter().map(|root| without_dots(&root.path.join(path)));
    match candidates.clone().next() {
        Some(first) if path.is_relative() => candidates.find(|candidate| candidate.exists()).unwrap_or(first),
        _ => without_dots(path),
    }
}

fn declared<'a>(plugin: &'a Plugin, slot: &str) -> Result<&'a DirSlot, Error> {
    plugin.package.manifest.dirs.get(slot).ok_or_else(|| Error::undeclared("dirs", slot))
}

fn not_granted(plugin: &Plugin, slot: &str, fault: &str, folder: Option<&Path>) -> Error {
    let folder = folder.map_or("FOLDER".into(), Path::to_string_lossy);
    let command = plugin.grant_command(&format!("dirs.{slot}"), &folder);
    Error::new(ErrorKind::NotGranted, format!("{fault}. To allow it, run: {command}"))
}
