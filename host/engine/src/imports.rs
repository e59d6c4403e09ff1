//! What a component may import.

use anyhow::{Result, bail, ensure};
use bulkhead_manifest::Manifest;
use wasmparser::{Parser, Payload};

/// Any release with this major version links. Later minor ones may only add to it.
const WIT_VERSION: (u64, u64) = (1, 1);

/// Refuses a component that imports more than its manifest declares, or than this host has.
pub fn check(component: &[u8], manifest: &Manifest) -> Result<()> {
    let mut depth = 0;
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(imports) if depth == 1 => {
                for import in imports {
                    check_import(import?.name.name, manifest)?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// The interfaces of the contract that a plugin with this manifest may import.
pub fn allowed(manifest: &Manifest) -> impl Iterator<Item = &'static str> + use<> {
    interfaces(manifest).into_iter().filter_map(|(name, _, is_declared)| is_declared.then_some(name))
}

pub fn in_full(interface: &str) -> String {
    format!("bulkhead:plugin/{interface}@{}.{}.0", WIT_VERSION.0, WIT_VERSION.1)
}

/// Each with the table of the manifest that declares it, and whether this one does.
fn interfaces(manifest: &Manifest) -> [(&'static str, &'static str, bool); 8] {
    let has_programs = !manifest.programs.is_empty();
    [
        ("call", "", true),
        ("store", "", true),
        ("files", "dirs", !manifest.dirs.is_empty()),
        ("http", "endpoints", !manifest.endpoints.is_empty()),
        ("sql", "databases", !manifest.databases.is_empty()),
        ("programs", "programs", has_programs),
        ("jobs", "programs", has_programs),
        ("copies", "programs", has_programs),
    ]
}

fn check_import(import: &str, manifest: &Manifest) -> Result<()> {
    const LINKED_WASI: [&str; 7] = ["cli", "clocks", "filesystem", "http", "io", "random", "sockets"];

    let (name, version) = import.split_once('@').unwrap_or((import, ""));
    let (package, interface) = name.split_once('/').unwrap_or((name, ""));
    if package.strip_prefix("wasi:").is_some_and(|wasi| LINKED_WASI.contains(&wasi)) && version.starts_with("0.2.") {
        return Ok(());
    }
    let known = interfaces(manifest).into_iter().find(|(known, ..)| *known == interface);
    let (table, is_declared) = match (package, known) {
        ("bulkhead:plugin", Some((_, table, is_declared))) => (table, is_declared),
        ("bulkhead:plugin", None) if interface == "types" => ("", true),
        _ => bail!("it imports `{import}`, which this host does not provide; build it without that import"),
    };
    let (major, minor) = WIT_VERSION;
    let mut numbers = version.split('.').map(str::parse::<u64>);
    ensure!(
        numbers.next() == Some(Ok(major)) && matches!(numbers.next(), Some(Ok(wanted)) if wanted <= minor),
        "it imports `{import}`, and this host has version {major}.{minor} of that contract; \
         upgrade Bulkhead, or build against this version's WIT"
    );
    ensure!(
        is_declared,
        "it imports `{interface}`, but its manifest declares no `{table}`; declare a slot there, or drop the import"
    );
    Ok(())
}
