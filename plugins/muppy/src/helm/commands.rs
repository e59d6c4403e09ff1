//! Every command line. Each matches a shape in plugin.toml.

use std::time::Duration;

use bulkhead_sdk::jobs::Step;
use bulkhead_sdk::programs::{Command, Program};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::complaint;
use super::package::{Package, Release};
use super::revision::{Deployed, Revision};
use crate::fault::{Code, Result};

pub const HELM: Program = Program("helm");
pub const KUBECTL: Program = Program("kubectl");

/// What each step of a sync is doing.
pub const SYNC_STAGES: [&str; 4] = [
    "Helm is checking the values and the templates",
    "Helm is rendering the chart",
    "The API server is checking the rendered objects",
    "Saving the parts config in the cluster",
];

/// What a dry run of `create` says about objects that are sound. `apply` would not do: it merges
/// with the live object, and so takes a changed port for a second one of the same name.
const NO_VERDICT: [&str; 11] = [
    "(AlreadyExists)",
    "already allocated",
    "(Forbidden)",
    "(NotFound)",
    "(MethodNotAllowed)",
    "does not match the namespace",
    "does not support dry run",
    "no objects passed",
    "no matches for kind",
    "ensure CRDs are installed",
    "Warning:",
];

impl Release {
    /// The last revisions, oldest first. There are none before the first install.
    pub fn history(&self, max: usize) -> Result<Vec<Revision>> {
        match self.read_json(self.helm("history").arg(format!("--max={max}")).arg("--output=json")) {
            Err(fault) if fault.code == Code::PackageNotFound => Ok(Vec::new()),
            history => Ok(history?.unwrap_or_default()),
        }
    }

    pub fn deployed(&self, revision: u32) -> Result<Deployed> {
        let command = self.helm("status").arg(format!("--revision={revision}")).arg("--output=json");
        self.read_json(command)?.ok_or_else(|| Code::HelmFailed.because("helm status printed nothing."))
    }

    /// The revision that a job made. Later ones inherit its label, so it is the lowest.
    pub fn revision_of(&self, job: &str) -> Result<Option<u32>> {
        let selector = format!("--selector=owner=helm,name={},m2p-job={job}", self.name);
        let arguments =
            ["get", "secrets", &selector, "--no-headers", "--output=custom-columns=:metadata.labels.version"];
        let versions = self.read(self.kubectl("find_revision", &arguments))?;
        Ok(String::from_utf8_lossy(&versions).split_whitespace().filter_map(|version| version.parse().ok()).min())
    }

    pub fn parts_secret(&self, name: &str) -> Result<Option<Value>> {
        self.read_json(self.kubectl("read_parts", &["get", "secret", name, "--ignore-not-found", "--output=json"]))
    }

    /// Those of the objects that exist, as they are now.
    pub fn live(&self, objects: &[Value]) -> Result<Vec<Value>> {
        let command = KUBECTL.command("workloads");
        let command = command.args(["get", "--filename=-", "--ignore-not-found", "--output=json", CONTEXT]);
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.read_list(command.stdin(list.to_string()))
    }

    pub fn events(&self) -> Result<Vec<Value>> {
        self.read_list(self.kubectl("events", &["get", "events", "--output=json"]))
    }

    fn helm(&self, shape: &str) -> Command {
        HELM.command(shape).args([shape, &self.name]).arg(self.namespace_flag())
    }

    fn kubectl(&self, shape: &str, arguments: &[&str]) -> Command {
        KUBECTL.command(shape).args(arguments.iter().copied()).arg(self.namespace_flag()).arg(CONTEXT)
    }

    fn namespace_flag(&self) -> String {
        format!("--namespace={}", self.namespace)
    }

    /// Only the exit code counts: a kubectl that was refused still prints an empty list.
    fn read(&self, command: Command) -> Result<Vec<u8>> {
        let program = command.slot.clone();
        let output = command.timeout(self.timeout).run()?;
        match output.is_success() {
            true => Ok(output.stdout),
            false => Err(complaint::of(&program, &output, str::to_owned)),
        }
    }

    fn read_json<T: DeserializeOwned>(&self, command: Command) -> Result<Option<T>> {
        let name = format!("{} {}", command.slot, command.arguments[0]);
        let json = self.read(command)?;
        let parsed = (!json.trim_ascii().is_empty()).then(|| serde_json::from_slice(&json)).transpose();
        // The parser's own words could quote a secret.
        parsed.map_err(|_| Code::HelmFailed.because(format!("{name} did not print the JSON that was expected.")))
    }

    fn read_list(&self, command: Command) -> Result<Vec<Value>> {
        let Some(mut list) = self.read_json::<Value>(command)? else { return Ok(Vec::new()) };
        Ok(match list.get_mut("items") {
            Some(Value::Array(items)) => std::mem::take(items),
            _ => vec![list],
        })
    }
}

/// The host fills it.
const CONTEXT: &str = "--context=${settings.context}";

impl Package<'_> {
    /// Helm's dry run checks only the schema and the templates, so the API server is asked too.
    pub fn sync_steps(&self, values: &Value, secret: &Value) -> Result<Vec<Step>> {
        let dry_run = self.with_chart("dry_run", "upgrade", values)?;
        let dry_run =
            dry_run.args(["--install", "--reset-values", "--dry-run=server", "--hide-secret", "--output=json"]);
        let template = self.with_chart("template", "template", values)?.args(["--validate", "--no-hooks"]);
        let validate = ["create", "--filename=-", "--dry-run=server", "--validate=false"];
        let validate = self.release.kubectl("dry_run", &validate);
        let save = [
            "apply",
            "--filename=-",
            "--server-side",
            "--force-conflicts",
            "--validate=false",
            "--field-manager=bulkhead",
        ];
        let save = self.release.kubectl("save_parts", &save).stdin(secret.to_string());
        // A short wait for workloads says nothing about how long rendering may take.
        let timeout = Duration::from_secs(self.settings.timeout_seconds).max(self.release.timeout);
        Ok(vec![
            dry_run.timeout(timeout).into(),
            template.timeout(timeout).into(),
            Step { command: validate.timeout(timeout), piped: true, tolerated: NO_VERDICT.map(Into::into).into() },
            save.timeout(timeout).into(),
        ])
    }

    pub fn install_step(&self, values: &Value, job: &str) -> Result<Step> {
        let seconds = self.settings.timeout_seconds;
        let command = self.with_chart("install", "upgrade", values)?.args(["--install", "--reset-values", "--wait"]);
        let command = command.arg(format!("--timeout={seconds}s")).arg("--history-max=50");
        let command = command.arg(format!("--labels=m2p-job={job}")).arg("--output=json");
        // Helm must be the one to give up. It allows its timeout to the hooks before, the workloads and the hooks after.
        Ok(command.timeout(Duration::from_secs(3 * seconds + 120)).into())
    }

    /// The values go as JSON, so that no second YAML parser has a say in them.
    fn with_chart(&self, shape: &str, verb: &str, values: &Value) -> Result<Command> {
        let command = HELM.command(shape).args([verb, &self.release.name, self.chart()?]);
        let command = command.args(self.settings.version.iter().map(|version| format!("--version={version}")));
        Ok(command.arg(self.release.namespace_flag()).arg("--values=-").stdin(values.to_string()))
    }
}
