//! What a plugin can ask of the host. Each module holds one capability's grant, checks and functions.

pub mod call;
pub mod files;
pub mod http;
pub mod programs;
pub mod sql;
pub mod store;

use anyhow::{Result, bail, ensure};
use bulkhead_manifest::Manifest;
use wasmparser::{Parser, Payload};
use wasmtime::component::{HasSelf, Linker};

use crate::runtime::State;
pub use bindings::bulkhead::plugin as wit;
pub use bindings::exports::bulkhead::plugin::handler;
pub use wit::types::{Error, ErrorKind};

pub mod bindings {
    wasmtime::component::bindgen!({
        path: "../wit",
        imports: {
            "bulkhead:plugin/call.sleep": async,
            "bulkhead:plugin/call.require-approval": trappable,
            "bulkhead:plugin/files.lock": async,
            "bulkhead:plugin/http.send": async | trappable,
            "bulkhead:plugin/programs.run": async | trappable,
            "bulkhead:plugin/jobs.start": async | trappable,
            "bulkhead:plugin/jobs.poll": async,
        },
        exports: { default: async },
    });
}

/// Any release with this major version links. Later minor ones may only add to it.
const WIT_VERSION: (u64, u64) = (1, 0);

pub fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    wit::types::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    wit::call::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    wit::files::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    wit::http::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    wit::programs::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    wit::jobs::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    wit::sql::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    wit::store::add_to_linker::<_, HasSelf<State>>(linker, |state| state)
}

/// Refuses a component that imports more than its manifest declares, or than this host has.
pub fn check_imports(component: &[u8], manifest: &Manifest) -> Result<()> {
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
        ("bulkhead:plugin", "programs" | "jobs") => ("programs", !manifest.programs.is_empty()),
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

impl wit::types::Host for State {}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn undeclared(table: &str, slot: &str) -> Self {
        Self::new(
            ErrorKind::Forbidden,
            format!("the plugin's manifest declares no `{table}.{}`", crate::text::shortened(slot, 100)),
        )
    }
}
