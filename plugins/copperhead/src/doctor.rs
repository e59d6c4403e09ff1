//! `copperhead_doctor`, which answers whatever is missing.

use bulkhead_sdk::{ErrorKind, Finding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::dotenv::Dotenv;
use crate::envelope::{Envelope, View};
use crate::fault::Fault;
use crate::model::Model;
use crate::repo::{self, Project};
use crate::{cli, git, run};

/// Says whether copperhead can work here, and how to fix what is missing: copperhead itself, Node, kicad-cli, git,
/// openspec, the model key and the repository. `data.lastRun` holds the state or result of the latest copperhead_do or
/// resolving copperhead_sync. Uses no model and no network, and changes nothing.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Diagnosis {
    ok: bool,
    checks: Vec<Check>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_run: Option<run::LastRun>,
}

#[derive(Deserialize)]
struct Probed {
    checks: Vec<Check>,
}

#[derive(Serialize, Deserialize)]
struct Check {
    name: String,
    status: Status,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    #[serde(flatten)]
    newer_fields: Map<String, Value>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Fail,
    Warn,
    #[serde(other)]
    Info,
}

pub fn doctor(Arguments {}: Arguments) -> Result<Envelope, Fault> {
    let checks = checks();
    let failed: Vec<&Check> = checks.iter().filter(|check| check.status == Status::Fail).collect();
    let names: Vec<&str> = failed.iter().map(|check| check.name.as_str()).collect();
    let ok = failed.is_empty();
    let summary = if ok { "ready".into() } else { format!("not ready: {}", names.join(", ")) };
    let causes: Vec<String> = failed.iter().map(|check| check.describe()).collect();
    let diagnosis = Diagnosis { ok, checks, last_run: run::last() };
    Ok(Envelope::new(View::Diagnostic, ok, summary, diagnosis).noting(causes).noting(run::news()))
}

/// The same checks for the admin. Three of the five tools work without a model or openspec.
pub fn findings() -> Vec<Finding> {
    let finding = |check: Check| match check.status {
        Status::Fail if !["provider", "openspec"].contains(&check.name.as_str()) => Finding::failed(check.describe()),
        Status::Fail | Status::Warn => Finding::warning(check.describe()),
        Status::Ok | Status::Info => Finding::ok(check.describe()),
    };
    checks().into_iter().map(finding).collect()
}

fn checks() -> Vec<Check> {
    let provider = match Model::choose() {
        Ok(model) => {
            Check::new("provider", Status::Ok, format!("{} through endpoints.{}", model.name, model.provider.slot()))
        }
        Err(fault) => Check::new("provider", Status::Fail, fault.message),
    };
    let program = cli::COPPERHEAD.locate().err().map(|error| Check {
        // For a program that was granted, the host's message has the manifest's advice.
        hint: (error.kind == ErrorKind::NotGranted).then(|| "get it with `npm install --global copperhead`".into()),
        ..Check::new("copperhead", Status::Fail, error.message)
    });
    let repository = repo::root().err().map(|fault| Check::new("repository", Status::Fail, fault.message));
    if program.is_some() || repository.is_some() {
        return [program, repository, Some(provider)].into_iter().flatten().collect();
    }
    let mut checks = match cli::run("doctor", &["--json", "doctor"]).and_then(|finished| finished.report::<Probed>()) {
        Ok(report) => report.known.checks,
        Err(fault) => vec![Check::new("copperhead", Status::Fail, fault.message)],
    };
    // copperhead holds no key here, and sees a proxy in place of the endpoint, so these two say nothing.
    checks.retain(|check| check.name != "privacy");
    match checks.iter_mut().find(|check| check.name == "provider") {
        Some(check) => *check = provider,
        None => checks.push(provider),
    }
    checks.extend(warnings().into_iter().map(|warning| Check::new("repository", Status::Warn, warning)));
    checks
}

/// What would stop or spoil a run, and copperhead's own doctor does not look for.
fn warnings() -> Vec<String> {
    let dotenv = Dotenv::read();
    let secrets: Vec<&str> = dotenv.secrets().map(|(name, _)| name).collect();
    let exposed = (!secrets.is_empty()).then(|| {
        format!(
            "copperhead's model can read .env, and so send {} to its endpoint. Keep secrets outside the repository.",
            secrets.join(", ")
        )
    });
    let warnings = [
        git::require_top_level().and_then(|()| git::head()).err().map(|fault| fault.message),
        Project::read().map_or_else(|fault| Some(fault.message), |project| project.sub_sheet_warning()),
        dotenv.require_no_git_variable().err().map(|fault| fault.message),
        exposed,
    ];
    warnings.into_iter().flatten().collect()
}

impl Check {
    fn new(name: &str, status: Status, detail: String) -> Self {
        Self { name: name.into(), status, detail, hint: None, newer_fields: Map::new() }
    }

    fn describe(&self) -> String {
        let hint = self.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default();
        format!("{}: {}{hint}", self.name, self.detail)
    }
}
