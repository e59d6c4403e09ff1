//! An install deploys what a sync has checked, or says what has changed since.

use bulkhead_sdk::programs::Command;
use bulkhead_sdk::text::listed;
use bulkhead_sdk::{Preview, call, store};
use serde::{Deserialize, Serialize};

use super::drafts::Draft;
use super::jobs::{self, Jobs, Note, Ticket};
use super::package::{Created, Package};
use super::plan::{self, Plan, Sources};
use super::release::{Mark, State};
use super::revision::Revision;
use super::synced::{Checked, Synced};
use super::transition;
use crate::fault::{Code, Fault, Result};
use crate::model::{JobKind, Started};
use crate::values;

/// The diff that an approver is shown. A chart may render a little differently each time, and that must not void
/// their approval.
#[derive(Serialize, Deserialize)]
struct Review {
    /// The sync, and the revision that it goes over.
    of: (String, Option<Mark>),
    diff: String,
}

pub fn start(package: &Package) -> Result<Started> {
    let (spec, release) = (&package.spec, &package.release);
    let jobs = Jobs::of(release)?;
    jobs.require_idle()?;
    let (sources, state) = (Sources::of(spec)?, release.state()?);
    plan::require_unblocked(package, &state)?;
    let synced = Synced::read(release)?;
    let (synced, checked, plan) = plan(package, &sources, &state, &jobs, synced.as_ref())?;
    let (kind, transition) = (if state.last.is_some() { JobKind::Upgrade } else { JobKind::Install }, &plan.transition);

    let of = (synced.job.clone(), state.mark());
    let review = match store::get::<Review>(&release.key("review"))?.filter(|review| review.of == of) {
        Some(review) => review,
        None => Review { of, diff: transition.review_diff(package)? },
    };
    store::set_lightly(&release.key("review"), &review)?;
    let preview = Preview::new(format!("{} of {}", kind.title(), spec.id)).fact("Chart", plan.chart());
    let preview = preview.fact("Revision", state.next_revision());
    let bound = (&checked.values_digest, &checked.chart_digest, state.mark());
    transition::review(package, preview, &review.diff, &transition.hazards, &bound)?;

    require_unmoved(package, &state)?;
    let mut note = Note::new(release, Ticket::of(release)?.id, kind);
    (note.errand.draft, note.errand.sync) = (checked.draft.clone(), synced.job.clone());
    (note.sources, note.revision) = (Some(sources.digest()), Some(state.next_revision()));
    note.summary = transition.outline().lines().join("\n");
    let label = format!("--labels=m2p-job={}", note.id);
    let words = ["upgrade", "--install", "--reset-values", &label, "--output=json", &release.name];
    let forces = plan.rendering.is_server_side && transition.takes_fields;
    let command = waiting(package, plan.order.add_to(release.place.helm("install", &words)), forces);
    let started = jobs::start(package, &note, vec![command.into()])?;
    if let Some(created) = &spec.created {
        store::set(&Created::key(&spec.id), &Created { has_release: true, ..created.clone() })?;
    }
    Ok(match Draft::own(spec)?.is_some_and(|draft| draft.id != checked.draft) {
        true => started.warning("It uses the synced config, which is not the draft that was last saved."),
        false => started,
    })
}

/// Fails unless all is as the sync found it.
pub fn plan<'a, 'b>(
    package: &Package,
    sources: &'a Sources<'a>,
    state: &State,
    jobs: &Jobs,
    synced: Option<&'b Synced>,
) -> Result<(&'b Synced, &'b Checked, Plan<'a>)> {
    let synced = synced.ok_or_else(|| {
        Code::NoPartsConfig
            .because(format!("{package} has no synced config. Update it and call sync_parts_config first."))
    })?;
    let outdated = |what: &str| -> Fault {
        Code::Conflict.because(format!("{package} was synced at {:.0}. {what} Sync it again.", synced.at))
    };
    let checked = synced.checked.as_ref().ok_or_else(|| outdated("That sync did not record what it checked."))?;
    let is_own_sync = jobs.ended.iter().any(|job| job.id == synced.job && job.errand.client == call::client_id());
    if !is_own_sync && Draft::own(&package.spec)?.is_some_and(|own| own.id != checked.draft && own.is_recent()) {
        return Err(outdated("That was another client's change, and not yours."));
    }
    if let Some(happened) = happened_since(checked.base, &synced.job, state, jobs) {
        let advice =
            "Installing would undo that. Look at the package as it is now, and update it if you still want to.";
        return Err(outdated(&format!("{happened} {advice}")));
    }
    let mut plan = sources.plan(package, state, &synced.change, &checked.origins, Some(&checked.version))?;
    if plan.rendering.digest != checked.chart_digest {
        return Err(outdated("Its chart has changed since."));
    }
    if values::digest(&plan.transition.values) != checked.values_digest {
        return Err(outdated("The admin's values or the config file have changed since."));
    }
    plan.transition.hazards.extend(checked.hazard.clone());
    Ok((synced, checked, plan))
}

/// What others have done to the release. Our own tries at installing this sync do not count.
fn happened_since(base: Option<Mark>, sync: &str, state: &State, jobs: &Jobs) -> Option<String> {
    let position = state.history.iter().position(|row| Some(Mark::of(row)) == base);
    let was_installed =
        base.is_some() || jobs.ended.iter().any(|job| job.errand.sync == sync && job.revision.is_some());
    if state.history.is_empty() {
        return was_installed.then(|| "Since then the release was uninstalled.".into());
    }
    let since = state.history[position.map_or(0, |base| base + 1)..].iter();
    let foreign = since.filter(|row| jobs.maker_of(row).is_none_or(|job| job.errand.sync != sync));
    let foreign: Vec<_> = foreign.map(Revision::told).collect();
    (!foreign.is_empty()).then(|| format!("Since then it has had {}.", listed(&foreign, 5)))
}

/// Helm cannot be told which revision to go over, so this is asked last.
pub fn require_unmoved(package: &Package, state: &State) -> Result<()> {
    match package.release.history(1)?.last() {
        last if last.map(Mark::of) == state.mark() => Ok(()),
        last => {
            let happened = last.map_or_else(|| "an uninstall".into(), Revision::told);
            Err(Code::Conflict.because(format!("{package} has just had {happened}. Look at it, and try again.")))
        }
    }
}

/// The flags that an install and a rollback share.
pub fn waiting(package: &Package, command: Command, forces_conflicts: bool) -> Command {
    let seconds = package.spec.settings.timeout_seconds;
    let command = command.args(["--wait", &format!("--timeout={seconds}s"), "--history-max=50"]);
    command.args(forces_conflicts.then_some("--force-conflicts")).timeout(package.spec.settings.job_deadline())
}
