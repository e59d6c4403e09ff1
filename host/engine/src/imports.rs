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

fn check_import(import: &str, manifest: &Manifest) -> Result<()> {
    const LINKED_WASI: [&str; 6] = ["cli", "clocks", "filesystem", "io", "random", "sockets"];

    let (name, version) = import.split_once('@').unwrap_or((import, ""));
    let (package, interface) = name.split_once('/').unwrap_or((name, ""));
    if package.strip_prefix("wasi:").is_some_and(|wasi| LINKED_WASI.contains(&wasi)) && version.starts_with("0.2.") {
        return Ok(());
    }
    let (table, is_declared) = match (package, interface) {
        ("bulkhead:plugin", "types" | "call" | "store") => ("", true),
        ("bulkhead:plugin", "sql") => ("databases", !manifest.databases.is_empty()),
        ("bulkhead:plugin", "files") => ("dirs", !manifest.dirs.is_empty()),
        ("bulkhead:plugin", "http") => ("endpoints", !manifest.endpoints.is_empty()),
        ("bulkhead:plugin", "programs" | "jobs" | "copies") => ("programs", !manifest.programs.is_empty()),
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
