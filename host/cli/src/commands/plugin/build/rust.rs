use anyhow::{Context, Result};
use bulkhead_manifest::Manifest;
use cargo_metadata::Message;

use super::{Built, Project, run};

const TARGET: &str = "wasm32-unknown-unknown";

pub fn build(project: &Project) -> Result<Built> {
    let manifest = Manifest::from_json(&run(&mut project.command("cargo", "run --example manifest"))?)?;
    let arguments =
        format!("rustc --release --lib --crate-type=cdylib --target {TARGET} --message-format=json-render-diagnostics");
    let messages = run(&mut project.command("cargo", &arguments))?;
    let files = Message::parse_stream(&messages[..]).flatten().flat_map(|message| match message {
        Message::CompilerArtifact(artifact) => artifact.filenames,
        _ => Vec::new(),
    });
    let wasm = files.filter(|file| file.extension() == Some("wasm")).last().context("cargo built no .wasm file")?;
    Ok(Built { manifest: Some(manifest), ..Built::from_file(wasm.as_ref())? })
}
