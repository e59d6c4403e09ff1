//! A home in a temporary folder, in which the plugin is installed and granted all that needs nothing real.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use bulkhead_engine::approvals::{ApproverKey, Approvers};
use bulkhead_engine::registry::{Purpose, Registry, Selection};
use bulkhead_manifest::Manifest;
use bulkhead_policy::admin::Admin;
use bulkhead_policy::advisor::as_typed;
use bulkhead_policy::environment::Environment;
use bulkhead_policy::home::Home;
use bulkhead_signing::{SecretKey, package};
use bulkhead_sys::{files, paths};
use tempfile::TempDir;

use super::backend::Backend;
use super::protocol::{ManifestSource, Start};
use crate::bundled;
use crate::commands::plugin::manifest_file;

const EMPTY_COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";

pub struct Stage {
    pub plugin: String,
    pub home: Home,
    /// It signs the package, and approves.
    pub key: SecretKey,
    pub folders: BTreeMap<String, PathBuf>,
    _root: TempDir,
}

pub fn manifest(start: &Start) -> Result<Manifest> {
    let (written, derived) = match &start.manifest {
        ManifestSource::Whole(json) => (Manifest::from_json(json.get().as_bytes())?, Default::default()),
        ManifestSource::Parts { file, derived } => (
            manifest_file::read(file)?,
            serde_json::from_str(derived.get()).context("what the code declares is not valid")?,
        ),
    };
    Ok(written.completed(derived)?)
}

impl Stage {
    pub fn set(manifest: &Manifest, start: &Start, backend: &Backend) -> Result<(Self, Registry)> {
        let (guard, key, plugin) = (TempDir::with_prefix("bulkhead-test-")?, SecretKey::generate(), &manifest.name);
        let root = paths::canonical(guard.path())?;
        let home = Home::at(root.join("home"));
        let signed = package::sign(EMPTY_COMPONENT, &serde_json::to_vec(manifest)?, &key)?;
        files::write_atomically(&home.package_file(plugin), &signed)?;
        Approvers::new(&home).add("test", &ApproverKey::Terminal(key.public()))?;

        let folders: BTreeMap<_, _> =
            manifest.dirs.keys().map(|slot| (slot.clone(), root.join("dirs").join(slot))).collect();
        folders.values().try_for_each(fs::create_dir_all)?;
        let mut grants: Vec<_> =
            folders.iter().map(|(slot, folder)| format!("dirs.{slot}={}", folder.display())).collect();
        let token = root.join("token");
        files::write_atomically(&token, b"the token of a test")?;
        for (slot, declared) in &manifest.endpoints {
            grants.push(format!("endpoints.{slot}={}", backend.origins[slot]));
            grants.extend(
                declared.bearer_env.as_ref().map(|_| format!("endpoints.{slot}.bearer.file={}", token.display())),
            );
        }
        let limits = manifest.limits.entries().into_iter().zip(bulkhead_manifest::Limits::default().entries());
        grants
            .extend(limits.filter(|(own, usual)| own > usual).map(|((key, value), _)| format!("limits.{key}={value}")));
        grants.extend(start.settings.iter().map(|(name, value)| format!("settings.{name}={}", as_typed(value))));
        grants.extend(start.grants.iter().cloned());

        let catalog = bundled::catalog(home.clone());
        let admin = Admin { catalog: &catalog, environment: Environment::default() };
        admin.edit(|_, editor| editor.set(&["trust", "test"], key.public().to_string().into()))?;
        admin.grant(plugin, &grants)?.plugin.package.check_schemas()?;
        let purpose = Purpose::Calls { audit_to_stderr: false };
        let registry =
            Registry::open(catalog, Selection { plugins: vec![plugin.clone()], purpose, ..Selection::default() })?;
        if let Some(failure) = registry.current().served.failures.first() {
            bail!("{plugin} cannot be served: {}", failure.reason);
        }
        Ok((Self { plugin: plugin.clone(), home, key, folders, _root: guard }, registry))
    }
}
