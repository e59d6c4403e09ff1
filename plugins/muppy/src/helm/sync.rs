//! A sync checks a draft against the chart, the release and the API server, and leaves it ready to install.

use std::time::Duration;

use bulkhead_sdk::text::listed;
use bulkhead_sdk::{call, system};

use super::drafts::Draft;
use super::jobs::{self, Jobs, Note, Ticket};
use super::layers::Origins;
use super::package::Package;
use super::plan::{Plan, Sources};
use super::release::State;
use super::revision::Revision;
use super::synced::{Checked, Synced, secret_name};
use super::transition::hazard;
use super::trial::Trial;
use crate::fault::{Code, Result};
use crate::model::{JobKind, Started};
use crate::values::{self, Change};

pub fn start(package: &Package) -> Result<Started> {
    let (started, release) = (system::now(), &package.release);
    let jobs = Jobs::of(release)?;
    jobs.require_idle()?;
    let sources = Sources::of(&package.spec)?;
    let draft = draft(package, &sources)?;
    let state = match release.state() {
        Ok(state) => state,
        Err(fault) => return jobs::failed_sync(package, started, fault),
    };
    let plan = match plan(package, &sources, &state, &jobs, &draft) {
        Ok(plan) => plan,
        Err(fault) if matches!(fault.code, Code::Conflict | Code::InvalidArgument) => return Err(fault),
        Err(fault) => return jobs::failed_sync(package, started, fault),
    };
    release.keep_cluster()?;
    // Whoever syncs a draft has made it their own.
    if Draft::own(&package.spec)?.is_none_or(|own| own.id != draft.id) {
        Draft { client: call::client_id(), cluster: Some(release.place.cluster.clone()), ..draft.clone() }
            .save(&package.spec)?;
    }

    let ticket = Ticket::of(release)?;
    let trial = Trial::of(release, &plan);
    let mut note = Note::new(release, ticket.id.clone(), JobKind::Sync);
    (note.errand.draft, note.sources, note.summary) =
        (draft.id.clone(), Some(sources.digest()), summary(package, &state, &plan, &trial));
    let checked = Checked {
        draft: draft.id,
        base: state.mark(),
        version: plan.rendering.version.clone(),
        chart_digest: plan.rendering.digest.clone(),
        values_digest: values::digest(&plan.transition.values),
        hazard: hazard(UNDOES, &plan.reverted),
        origins: plan.origins,
    };
    let secret =
        Synced { change: draft.change, at: ticket.issued, job: ticket.id, checked: Some(checked) }.secret(release)?;
    let save =
        ["apply", "--filename=-", "--server-side", "--force-conflicts", "--validate=false", "--field-manager=bulkhead"];
    let mut steps = trial.steps;
    steps.push(release.place.kubectl("save_parts", &save).stdin(secret.to_string()).into());
    let timeout = Duration::from_secs(package.spec.settings.timeout_seconds).max(release.place.timeout);
    for step in &mut steps {
        step.command = step.command.clone().timeout(timeout);
    }
    jobs::start(package, &note, steps)
}

const UNDOES: &str = "puts back the config file's value, where the release has been given another, at";

/// What a sync would check now.
pub fn draft(package: &Package, sources: &Sources) -> Result<Draft> {
    let spec = &package.spec;
    let draft = match (Draft::to_sync(spec)?, &sources.file) {
        (Some(draft), None) => draft,
        (Some(draft), Some(file)) if !draft.is_closed && draft.file.is_some() => {
            file.require_as_seen(draft.file.as_deref())
                .or_else(|fault| Draft::close(&spec.key("drafts"), &draft.id).and(Err(fault)))?;
            draft
        }
        (_, Some(file)) => {
            file.require_existing().map(|()| Draft { is_closed: true, ..Draft::new(Change::default()) })?
        }
        (None, None) => {
            let tools =
                if spec.all.extended { "update_parts_config or update_package_values" } else { "update_parts_config" };
            return Err(Code::NoPartsConfig.because(format!("{package} has nothing to sync. Call {tools} first.")));
        }
    };
    match &draft.cluster {
        Some(meant) if meant.id != package.release.place.cluster.id => Err(Code::Conflict.because(format!(
            "The draft was saved for the cluster {meant}, and the package is now {package}. If the change is meant \
             for that, send the update again."
        ))),
        _ => Ok(draft),
    }
}

pub fn plan<'a>(
    package: &Package,
    sources: &'a Sources<'a>,
    state: &State,
    jobs: &Jobs,
    draft: &Draft,
) -> Result<Plan<'a>> {
    let mut plan = sources.plan(package, state, &draft.change, &origins(package, state, jobs)?, None)?;
    if state.history.last().and_then(|last| jobs.maker_of(last)).is_some_and(|job| job.kind != JobKind::Rollback) {
        plan.reverted.clear();
    }
    let base = state.history.iter().rposition(|row| was_known(row, jobs, draft));
    let since = &state.history[base.map_or(0, |base| base + 1)..];
    if since.is_empty() {
        return Ok(plan);
    }
    let before = base.map(|base| package.release.deployed(state.history[base].revision)).transpose()?;
    let now = &plan.transition.old_values;
    let (ours, touched) = (values::differences(now, &plan.transition.values), draft.change.paths());
    let mut both = values::differences(&before.map_or_else(values::empty, |before| before.values), now);
    both.retain(|path| ours.binary_search(path).is_ok() && touched.iter().any(|touched| path.is_within(touched)));
    if both.is_empty() {
        return Ok(plan);
    }
    Draft::close(&package.spec.key("drafts"), &draft.id)?;
    Err(Code::Conflict.because(format!(
        "{package} has had {} since this draft was made, and the draft would undo that at {}. Look at the package as \
         it is now, and send the update again if you still want it.",
        listed(&since.iter().map(Revision::told).collect::<Vec<_>>(), 5),
        listed(&both, 20)
    )))
}

pub fn origins(package: &Package, state: &State, jobs: &Jobs) -> Result<Origins> {
    let maker = state.history.last().and_then(|last| jobs.maker_of(last));
    Ok(match Synced::read(&package.release)?.and_then(|synced| synced.checked) {
        Some(checked) => checked.origins,
        None if maker.is_some_and(|job| job.errand.cluster.is_none()) => Origins::all_own(&state.values()),
        None => Origins::default(),
    })
}

/// Whether the draft's author can have known of a revision.
fn was_known(row: &Revision, jobs: &Jobs, draft: &Draft) -> bool {
    let maker = jobs.maker_of(row);
    let is_own = maker.is_some_and(|job| {
        job.errand.draft == draft.id
            || (job.errand.client == draft.client && (job.kind != JobKind::Rollback || job.started <= draft.begun))
    });
    is_own || draft.revision.map_or(row.updated <= draft.begun, |read| row.revision <= read)
}

fn summary(package: &Package, state: &State, plan: &Plan, trial: &Trial) -> String {
    let had = state
        .history
        .last()
        .filter(|last| last.chart != plan.chart())
        .map(|last| format!(", in place of {}", last.chart));
    let mut lines = vec![format!(
        "The config of {package} is in the Secret {}, with the chart {}{}. No workload changes until install_package.",
        secret_name(&package.release),
        plan.chart(),
        had.unwrap_or_default()
    )];
    lines.extend(plan.transition.outline().lines());
    let hazards: Vec<_> = plan.transition.hazards.iter().cloned().chain(hazard(UNDOES, &plan.reverted)).collect();
    lines.extend((!hazards.is_empty()).then(|| format!("The install will need approval. {}", hazards.join(" "))));
    if !plan.shadowed.is_empty() {
        lines.push(format!("The admin's base values give way to the release's own at {}.", listed(&plan.shadowed, 20)));
    }
    if !trial.untried.is_empty() {
        let untried = listed(&trial.untried, 20);
        lines.push(format!("The API server cannot check {untried} before the install has made what they need."));
    }
    lines.join("\n")
}
