//! Builds and signs the built-in plugins, as Linux signs its in-tree modules: with the key that
//! `BULKHEAD_SIGNING_KEY` names, or else with a fresh one that is thrown away.

use std::fmt::Write;
use std::{env, fs};

use anyhow::{Context, Error, Result};
use bulkhead_signing::{SecretKey, package};

fn main() -> Result<()> {
    let manifests = [
        changex::manifest(), //
        copperhead::manifest(),
        papio::manifest(),
        muppy::manifest(),
        parampilot::manifest(),
    ];

    let key = signing_key()?;
    let out_dir = bulkhead_build::out_dir();
    let mut packages = String::new();
    let manifests = manifests.into_iter().collect::<Result<Vec<_>, _>>().map_err(Error::msg)?;
    for manifest in manifests.into_iter().filter(|manifest| is_wanted(&manifest.name)) {
        let name = &manifest.name;
        let signed = package::sign(&bulkhead_build::component(name)?, &serde_json::to_vec(&manifest)?, &key)?;
        fs::write(out_dir.join(format!("{name}.wasm")), signed)?;
        let schemas = manifest.tools.iter().map(|tool| Ok(serde_json::to_string(&tool.published_schemas()?)?));
        let schemas = schemas.collect::<Result<Vec<_>>>()?;
        writeln!(
            packages,
            "BuiltIn {{ name: {name:?}, package: include_bytes!(\"{name}.wasm\"), published_schemas: &{schemas:?} }},"
        )?;
    }
    let general =
        if bulkhead_build::is_lint_run() { Vec::new() } else { bulkhead_build::component("bulkhead-general")? };
    fs::write(out_dir.join("general.wasm"), general)?;
    fs::write(out_dir.join("packages.rs"), format!("&[{packages}]"))?;
    println!("cargo::rustc-env=BULKHEAD_BUILD_KEY={}", key.public());
    Ok(())
}

/// `BULKHEAD_BUILT_INS` can list fewer than all, for a smaller binary or a quicker build.
fn is_wanted(plugin: &str) -> bool {
    println!("cargo::rerun-if-env-changed=BULKHEAD_BUILT_INS");
    let is_listed = env::var("BULKHEAD_BUILT_INS").map_or(true, |names| names.split(',').any(|name| name == plugin));
    is_listed && !bulkhead_build::is_lint_run()
}

fn signing_key() -> Result<SecretKey> {
    println!("cargo::rerun-if-env-changed=BULKHEAD_SIGNING_KEY");
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    let Ok(path) = env::var("BULKHEAD_SIGNING_KEY") else { return Ok(SecretKey::generate()) };
    println!("cargo::rerun-if-changed={path}");
    let read = || anyhow::Ok(SecretKey::from_pem(&fs::read_to_string(&path)?, None)?);
    read().with_context(|| {
        format!("cannot use BULKHEAD_SIGNING_KEY={path}; give the absolute path of a key without a passphrase")
    })
}
