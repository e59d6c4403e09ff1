//! The project's own `npm run build` makes the component. With the SDK, it also says what the code declares.

use std::fs;

use anyhow::{Context, Result};
use bulkhead_engine::imports;
use bulkhead_sys::files;

use super::{Built, Project, run, world};

const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };
const COMPONENT: &str = "build/component.wasm";
const DERIVED: &str = "build/derived.json";
/// The SDK takes the host's functions from here.
const HOST: &str = "build/host.js";

pub fn build(project: &Project) -> Result<Built> {
    world::provide(project)?;
    let export = |name| format!("export * as {name} from \"{}\";\n", imports::in_full(name));
    project.write(HOST, imports::allowed(project.manifest).map(export).collect::<String>())?;
    let [component, derived] = [COMPONENT, DERIVED].map(|path| project.folder.join(path));
    [&component, &derived].into_iter().try_for_each(|stale| files::remove(stale))?;

    run(&mut project.command(NPM, "install --no-audit --no-fund --loglevel=error"))?;
    run(&mut project.command(NPM, "run --silent build"))?;
    let derived = derived.exists().then(|| anyhow::Ok(serde_json::from_slice(&fs::read(&derived)?)?)).transpose();
    let derived = derived.context("what the code declares is not valid")?.unwrap_or_default();
    Ok(Built { derived, interpreter: Some("javascript"), ..Built::from_file(&component)? })
}
