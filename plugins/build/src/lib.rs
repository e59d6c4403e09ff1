//! Builds this workspace's plugins into components, from a build script.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const TARGET: &str = "wasm32-unknown-unknown";

/// Builds the crate `name` as a component, and has cargo run the build script again when one of
/// its sources changes.
pub fn component(name: &str) -> Result<Vec<u8>> {
    ensure_target_installed()?;
    let profile = if env::var("PROFILE")? == "release" { "plugin" } else { "plugin-dev" };
    let target_folder = target_folder()?;
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["rustc", "--locked", "--lib", "--crate-type=cdylib", "--package", name, "--target", TARGET]);
    cargo.args(["--profile", profile, "--target-dir"]).arg(&target_folder);
    // These are meant for the native build.
    for variable in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET"] {
        cargo.env_remove(variable);
    }
    ensure!(cargo.status()?.success(), "the plugin `{name}` did not build for {TARGET}");

    let module = target_folder.join(TARGET).join(profile).join(name.replace('-', "_")).with_extension("wasm");
    watch_sources(&module.with_extension("d"))?;
    let mut encoder = wit_component::ComponentEncoder::default();
    encoder
        .module(&fs::read(&module)?)?
        .validate(true)
        .encode()
        .with_context(|| format!("`{name}` is not a valid plugin"))
}

/// Clippy only looks at the code that embeds a component, so it can do without one.
pub fn is_lint_run() -> bool {
    env::var_os("CLIPPY_ARGS").is_some()
}

pub fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").expect("cargo sets OUT_DIR for build scripts").into()
}

/// One folder for all build scripts, apart from the outer build's, which cargo keeps locked.
fn target_folder() -> Result<PathBuf> {
    let out_dir = out_dir();
    let build =
        out_dir.ancestors().find(|folder| folder.ends_with("build")).context("OUT_DIR is not in a build folder")?;
    Ok(build.with_file_name("components"))
}

fn ensure_target_installed() -> Result<()> {
    let printed = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    ensure!(
        Path::new(String::from_utf8(printed.stdout)?.trim()).is_dir(),
        "Rust's {TARGET} target is not installed. Run `rustup target add {TARGET}`, or build with ./x"
    );
    Ok(())
}

fn watch_sources(dependency_file: &Path) -> Result<()> {
    let rule = fs::read_to_string(dependency_file)?.replace("\\ ", "\0");
    for source in rule.split_whitespace().skip(1) {
        println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
    }
    Ok(())
}
