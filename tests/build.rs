//! Builds the test plugins. The tests sign them, with whatever manifest each needs.

use std::fs;

use anyhow::{Error, Result};

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    let manifests = [changex::manifest(), conformance::manifest(), echo::manifest(), probe::manifest()];
    for manifest in manifests {
        let manifest = manifest.map_err(Error::msg)?;
        let component =
            if bulkhead_build::is_lint_run() { Vec::new() } else { bulkhead_build::component(&manifest.name)? };
        let stem = bulkhead_build::out_dir().join(&manifest.name);
        fs::write(stem.with_extension("wasm"), component)?;
        fs::write(stem.with_extension("json"), serde_json::to_vec(&manifest)?)?;
    }
    Ok(())
}
