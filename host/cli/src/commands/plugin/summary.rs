//! Tells an admin what a package is, and what it wants.

use anyhow::Result;
use bulkhead_manifest::Manifest;
use bulkhead_policy::catalog::publisher_name;
use bulkhead_policy::config::Config;
use bulkhead_policy::grants;
use bulkhead_policy::package::Package;

use crate::commands::output::line;

pub fn identity(package: &Package, config: &Config) -> Result<()> {
    let manifest = &package.manifest;
    line(format!("{} {}: {}", manifest.name, manifest.version, manifest.description))?;
    line(format!("Publisher: {} ({})", publisher_name(package, config), package.verified.publisher()))?;
    package.next_key().iter().try_for_each(|key| line(format!("Next key:  {key}")))?;
    line(format!("Digest:    {}", package.verified.digest()))
}

pub fn requests(manifest: &Manifest) -> Result<()> {
    let tools: Vec<&str> = manifest.tools.iter().map(|tool| tool.name.as_str()).collect();
    line(format!("Tools:     {}", if tools.is_empty() { "none".into() } else { tools.join(", ") }))?;
    let requests = grants::requests(manifest);
    line(if requests.is_empty() { "It asks for no file, network, program or variable." } else { "It asks to:" })?;
    for request in requests {
        line(format!("  {} ({})", request.summary, request.key))?;
        request.rights.iter().try_for_each(|right| line(format!("      {right}")))?;
    }
    for ((key, wanted), (_, default)) in
        manifest.limits.entries().into_iter().zip(bulkhead_manifest::Limits::default().entries())
    {
        if wanted > default {
            line(format!("  go beyond a default limit of {default}, to {wanted} (limits.{key})"))?;
        }
    }
    notes(manifest).iter().try_for_each(line)
}

/// What an approver, the audit log and `undo` will not see.
pub fn notes(manifest: &Manifest) -> Vec<String> {
    let secrets = manifest.tools.iter().filter(|tool| !tool.secret.is_empty());
    let secrets =
        secrets.map(|tool| format!("No approver sees these arguments of {}: {}.", tool.name, tool.secret.join(", ")));
    let previews = manifest.tools.iter().filter(|tool| tool.preview);
    let previews = previews.map(|tool| format!("{} can read before it is approved, to make a preview.", tool.name));
    let mut shapes = manifest.programs.values().flat_map(|slot| slot.shapes.values());
    let programs = shapes.any(|shape| !shape.read_only).then(|| {
        "Bulkhead does not see what its programs write: the audit log names no such file, and `undo` keeps no copy."
            .into()
    });
    secrets.chain(previews).chain(programs).collect()
}
