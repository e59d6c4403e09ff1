//! Goes back to an earlier revision, which also unblocks a release that a killed Helm has left pending.

use bulkhead_sdk::Preview;

use super::jobs::{self, Jobs, Note, Ticket};
use super::package::Package;
use super::release::State;
use super::revision::Revision;
use super::transition::{self, Transition};
use super::{install, sync};
use crate::fault::{Code, Result};
use crate::model::{JobKind, Started};

pub fn start(package: &Package, revision: Option<u32>) -> Result<Started> {
    let release = &package.release;
    let jobs = Jobs::of(release)?;
    jobs.require_idle()?;
    let state = release.state()?;
    let row = match revision {
        Some(revision) => state.row(revision)?,
        None => last_good(&state).ok_or_else(|| {
            Code::EntryNotFound.because(format!("{package} has no earlier revision that succeeded. Name a revision."))
        })?,
    };
    let target = release.deployed(row.revision)?;
    let origins = sync::origins(package, &state, &jobs)?;
    let mut transition = Transition::new(package, &state, target.values.clone(), target.objects()?, &origins)?;
    if let Some(pending) = state.history.last().filter(|last| last.is_pending() && jobs.maker_of(last).is_none()) {
        transition
            .hazards
            .push(format!("It goes over {}, on which someone's Helm may still be at work.", pending.told()));
    }
    let title = format!("Rollback of {} to revision {}", package.spec.id, row.revision);
    let diff = transition.review_diff(package)?;
    let preview = Preview::new(&title).fact("Chart", &row.chart);
    transition::review(package, preview, &diff, &transition.hazards, &(state.mark(), row.revision))?;

    install::require_unmoved(package, &state)?;
    let mut note = Note::new(release, Ticket::of(release)?.id, JobKind::Rollback);
    note.revision = Some(state.next_revision());
    note.summary = format!("{title} on {}.\n{}", release.place.cluster, transition.outline().lines().join("\n"));
    let command = release.place.helm("rollback", &["rollback", &release.name, &row.revision.to_string()]);
    let command = install::waiting(package, command, target.is_server_side && transition.takes_fields);
    jobs::start(package, &note, vec![command.into()])
}

/// A first install that was killed has nothing before it, and going back to it finishes it.
fn last_good(state: &State) -> Option<&Revision> {
    let (last, earlier) = state.history.split_last()?;
    earlier.iter().rfind(|row| !row.has_failed() && !row.is_pending()).or(last.is_pending().then_some(last))
}
