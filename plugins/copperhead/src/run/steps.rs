//! The commands of a run. What would fail its commit is looked for first, before the model is paid.

use std::time::Duration;

use bulkhead_sdk::call;
use bulkhead_sdk::jobs::Job;
use bulkhead_sdk::programs::Command;

use super::Work;
use crate::cli::{self, Finished};
use crate::design::Design;
use crate::fault::{Fault, Kind};
use crate::model::Model;
use crate::repo::{self, Project};
use crate::settings::Settings;

pub const HOW_TO_MEND: &str = "Mend that first: by hand, with copperhead_sync and `resolve` for documents, or with a \
                               copperhead_do that asks for it and has `fix_existing`. Warnings count too, unless the \
                               project's settings in KiCad ignore them";
/// With which kicad-cli says that it has found some.
const VIOLATIONS_CODE: i32 = 5;

pub fn of(work: &Work, project: &Project, model: Model) -> Result<Vec<Command>, Fault> {
    let (mut steps, agent) = match work {
        Work::Change { request, fix_existing, .. } => (
            Vec::from_iter((!fix_existing).then(cli::check_in_words)),
            cli::command("do", &["--json", "do", "--", request]),
        ),
        // The whole check would fail over the very documents that are to be mended.
        Work::Resolve => {
            let checks = [("erc", "sch", &project.schematic), ("drc", "pcb", &project.board)];
            let checks = checks.into_iter().filter_map(|(rules, kind, file)| {
                let file = format!("./{}", file.as_ref().filter(|file| repo::kind_of(file).is_some())?);
                Some(cli::command(rules, &[kind, rules, "--exit-code-violations", "--output=${scratch}/report", &file]))
            });
            (checks.collect(), cli::command("resolve", &["--json", "sync"]))
        }
    };
    let time = Duration::from_secs(call::settings::<Settings>()?.run_seconds.into());
    steps.push(agent.variable("COPPERHEAD_MODEL", model.name).timeout(time));
    steps[0].exclusive = Some(repo::root()?);
    Ok(steps)
}

/// Why a job has ended before it came to the model, if it has.
pub fn early_end(job: &Job, finished: &Finished) -> Option<Fault> {
    let findings = match (job.shape.as_str(), finished.0.exit.code()) {
        ("do" | "resolve", _) => return None,
        ("check_text", Some(1)) => finished.findings(),
        (rules, Some(VIOLATIONS_CODE)) => {
            Some(format!("{} has violations, which copperhead_check names.", rules.to_uppercase()))
        }
        _ => None,
    };
    let refusal = |findings: String| {
        let libraries = Design::read().ok().and_then(|design| design.library_advice(&findings)).unwrap_or_default();
        let message = format!(
            "No model was asked, because the design already fails the check that each commit must pass.\n{findings}\n\
             {HOW_TO_MEND}. {libraries}"
        );
        Kind::Refusal.because(message.trim_end())
    };
    Some(findings.map_or_else(|| finished.fault(), refusal))
}
