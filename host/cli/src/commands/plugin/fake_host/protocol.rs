//! What an SDK and the fake host say to each other, as lines of JSON on stdin and stdout. Each line has one answer.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use bulkhead_engine::approvals::Preview;
use bulkhead_manifest::JsonObject;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::commands::output;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromTest {
    Start(Box<Start>),
    Reply(Canned),
    Ask(Question),
    /// During an export, the plugin calls the host.
    Import(String, Value),
    /// The export has returned.
    Returned(Value),
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ToTest {
    /// The folder of each slot in `dirs`.
    Ready(BTreeMap<String, PathBuf>),
    Export(String, Value),
    /// An import has returned.
    Returned(Value),
    /// The question has its answer. In the place of an import's result, this ends the export.
    Outcome(Box<Outcome>),
    Fault(String),
}

#[derive(Deserialize)]
pub struct Start {
    pub manifest: ManifestSource,
    /// The SDK has the contract's types in Rust, and spells values as serde does.
    #[serde(default)]
    pub is_rust: bool,
    pub settings: JsonObject,
    /// Each is `KEY=VALUE`, as for `bulkhead grant`.
    pub grants: Vec<String>,
    /// The origin that a slot has in life, for code that spells it out.
    pub origins: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ManifestSource {
    Whole(Box<RawValue>),
    Parts { file: PathBuf, derived: Box<RawValue> },
}

#[derive(Deserialize)]
pub struct Canned {
    /// `None` is any.
    pub slot: Option<String>,
    pub method: String,
    /// With a query, that must match too.
    pub target: String,
    pub status: u16,
    pub headers: BTreeMap<String, String>,
    /// In base64.
    pub body: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Tool { name: String, arguments: JsonObject, approve: bool },
    Resource { uri: String },
    Prompt { name: String, arguments: JsonObject },
    Check {},
}

#[derive(Serialize)]
pub struct Outcome {
    pub value: Value,
    pub failure: Option<Failure>,
    pub requests: Vec<Sent>,
    pub progress: Vec<Progress>,
}

#[derive(Serialize)]
pub struct Failure {
    pub code: &'static str,
    pub message: String,
    pub preview: Option<Preview>,
}

#[derive(Serialize)]
pub struct Sent {
    pub slot: String,
    pub method: String,
    pub target: String,
    pub headers: BTreeMap<String, String>,
    /// In base64.
    pub body: String,
}

#[derive(Serialize)]
pub struct Progress {
    pub done: f64,
    pub total: Option<f64>,
    pub message: Option<String>,
}

/// `None` once the test has ended.
pub fn receive() -> Result<Option<FromTest>> {
    let line = io::stdin().lines().next().transpose()?;
    let message = line.map(|line| serde_json::from_str(&line)).transpose();
    message.context("the SDK has sent what this Bulkhead cannot read; copy the SDK from a new `plugin new`")
}

pub fn send(message: &ToTest) -> Result<()> {
    output::bytes((serde_json::to_string(message)? + "\n").as_bytes())
}
