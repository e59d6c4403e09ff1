//! `copperhead_doctor`, which answers whatever is missing.

use std::time::Duration;

use bulkhead_sdk::copies::{self, Source};
use bulkhead_sdk::programs::Exit;
use bulkhead_sdk::{ErrorKind, Finding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::check::{self, Checked};
use crate::design::Design;
use crate::envelope::{Envelope, View};
use crate::fault::{Fault, Kind};
use crate::inconsistencies::require_fitting_openspec;
use crate::model::Model;
use crate::{cli, git, repo, run};

/// A client must get the diagnosis before it gives up.
const TIME_TO_CHECK: Duration = Duration::from_secs(35);
/// Three of the five tools work without these.
const ONLY_FOR_RUNS: [&str; 5] = ["provider", "openspec", "kernel", "history", "design"];

/// Says whether a run can succeed here, and how to fix what is in the way: copperhead itself, Node, kicad-cli, git,
/// openspec, the model key, the kernel, the repository, and violations that the design has already. `data.lastRun` holds
/// the state or result of the latest copperhead_do or resolving copperhead_sync.
/// Uses no model and no network, and changes nothing.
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
    let mut checks = checks();
    if checks.iter().all(|check| check.status != Status::Fail || ["provider", "history"].contains(&check.name.as_str()))
    {
        checks.push(violations().unwrap_or_else(|fault| Check::new("design", Status::Fail, fault.message)));
    }
    let failed: Vec<&Check> = checks.iter().filter(|check| check.status == Status::Fail).collect();
    let names: Vec<&str> = failed.iter().map(|check| check.name.as_str()).collect();
    let ok = failed.is_empty();
    let summary = if ok { "ready".into() } else { format!("not ready: {}", names.join(", ")) };
    let causes: Vec<String> = failed.iter().map(|check| check.describe()).collect();
    let diagnosis = Diagnosis { ok, checks, last_run: run::last() };
    Ok(Envelope::new(View::Diagnostic, ok, summary, diagnosis).noting(causes).noting(run::news()))
}

/// The quick checks, for the admin.
pub fn findings() -> Vec<Finding> {
    let finding = |check: Check| match check.status {
        Status::Fail if !ONLY_FOR_RUNS.contains(&check.name.as_str()) => Finding::failed(check.describe()),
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
    let mut checks = match own_checks() {
        Ok(checks) => checks,
        Err(fault) => return vec![Check::new("copperhead", Status::Fail, fault.message), provider],
    };
    // copperhead holds no key here, and sees a proxy in place of the endpoint, so these two say nothing.
    checks.retain(|check| check.name != "privacy");
    match checks.iter_mut().find(|check| check.name == "provider") {
        Some(check) => *check = provider,
        None => checks.push(provider),
    }
    checks.extend(obstacles());
    checks
}

fn own_checks() -> Result<Vec<Check>, Fault> {
    let config = Source { commit: None, needed: vec![repo::CONFIG.into()], only_needed: true, replaced: Vec::new() };
    let (output, _) = copies::run(&[cli::command("doctor", &["--json", "doctor"])], &config)?;
    Ok(cli::Finished(output).report::<Probed>()?.known.checks)
}

/// What would stop or spoil a run, and copperhead's own doctor does not look for.
fn obstacles() -> Vec<Check> {
    let failed = |name, message| Check::new(name, Status::Fail, message);
    let kernel = cli::COPPERHEAD.check_kernel("do").err().map(|error| failed("kernel", error.message));
    let history = git::repository().and_then(git::clean_head).err().map(|fault| match fault.kind {
        // That is how a tree is while someone works in it.
        Kind::Refusal => Check::new("repository", Status::Warn, fault.message),
        _ => failed("history", fault.message),
    });
    let design = match Design::read() {
        Ok(design) => vec![
            design.project.missing_schematic().map(|cause| failed("design", cause)),
            require_fitting_openspec(&design).err().map(|fault| failed("openspec", fault.message)),
            design.project.sub_sheet_warning().map(|warning| Check::new("repository", Status::Warn, warning)),
        ],
        Err(fault) => vec![Some(failed("design", fault.message))],
    };
    [kernel, history].into_iter().chain(design).flatten().collect()
}

fn violations() -> Result<Check, Fault> {
    let finished = cli::run(check::command().timeout(TIME_TO_CHECK), &Design::read()?)?;
    if matches!(finished.0.exit, Exit::TimedOut) {
        return Ok(Check::new("design", Status::Warn, "too large to check here; call copperhead_check".into()));
    }
    let checked = finished.report::<Checked>()?.known;
    Ok(match checked.ok {
        true => Check::new("design", Status::Ok, checked.findings()),
        false => {
            Check { hint: Some(run::HOW_TO_MEND.into()), ..Check::new("design", Status::Fail, checked.findings()) }
        }
    })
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
