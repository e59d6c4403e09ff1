//! Turns a job's raw output into its record. No secret is stored for this: they are read again where they came from.

use std::collections::BTreeSet;

use bulkhead_sdk::jobs::{self, Job};
use bulkhead_sdk::programs::{Exit, Output};
use bulkhead_sdk::text::listed;
use bulkhead_sdk::{Error, ErrorKind, call, store, system};

use super::record::{self, Ended, Note};
use crate::fault::{Code, Fault, Result};
use crate::helm::drafts::Draft;
use crate::helm::mask::Mask;
use crate::helm::package::{self, Spec};
use crate::helm::plan::Sources;
use crate::helm::release::{Place, Release};
use crate::helm::revision::Deployed;
use crate::helm::synced::Synced;
use crate::helm::{complaint, programs, trial};
use crate::model::JobKind;
use crate::settings::Settings;

struct Settling<'a> {
    note: &'a Note,
    job: &'a Job,
    output: Output,
    release: &'a Release,
    /// `None` if the admin has removed the package meanwhile.
    spec: Option<&'a Spec<'a>>,
}

pub fn settle(note: &Note, job: &Job) -> Result<Ended> {
    let settings: Settings = call::settings()?;
    let mut specs = package::all(&settings)?.into_iter().filter_map(|id| Spec::find(&settings, &id).ok());
    let spec = specs.find(|spec| spec.id.namespace == note.namespace && spec.release_name() == note.release);
    let release = match (note.errand.cluster.clone(), &spec) {
        (Some(cluster), _) => {
            let place = Place { cluster, namespace: note.namespace.clone(), timeout: settings.request_timeout() };
            Release { place, name: note.release.clone() }
        }
        (None, Some(spec)) => spec.release()?,
        (None, None) => return Err(Code::PackageNotFound.because("The job's package is no longer set up.")),
    };
    let key = record::key(&release, &note.id);
    let output = match jobs::output(&job.id) {
        Ok(output) => output,
        Err(gone) => match (store::get(&key)?, job.exit.clone()) {
            (Some(ended), _) => return Ok(ended),
            // A call that read it may have failed before it could keep anything.
            (None, Some(exit)) if gone.kind == ErrorKind::NotFound => Output::silent(exit),
            (None, _) => return Err(gone.into()),
        },
    };
    let settling = Settling { note, job, output, release: &release, spec: spec.as_ref() };
    let mut ended = Ended::of(note, job.started(), job.finished().unwrap_or_else(system::now));
    match note.kind {
        JobKind::Sync => settling.describe_sync(&mut ended)?,
        JobKind::Install | JobKind::Upgrade | JobKind::Rollback => settling.describe_revision(&mut ended)?,
        JobKind::Deletion => settling.describe_deletion(&mut ended)?,
    }
    let first = store::update::<_, Error>(&key, |first| Ok(first.or(Some(ended.clone()))))?;
    // Another call may have removed it already.
    _ = jobs::remove(&job.id);
    Ok(first.unwrap_or(ended))
}

impl Settling<'_> {
    fn describe_sync(&self, ended: &mut Ended) -> Result<()> {
        let is_saved = || Ok::<_, Fault>(Synced::read(self.release)?.is_some_and(|synced| synced.job == ended.id));
        if !(self.output.is_success() || (self.is_lost() && is_saved()?)) {
            ended.fault = Some(self.complaint(None));
            return Ok(());
        }
        let stderr = jobs::stderr(&self.job.id, 0).unwrap_or_default();
        let stderr = String::from_utf8_lossy(&stderr);
        let mut lines = vec![self.note.summary.clone()];
        lines.push(match Vec::from_iter(trial::refused(&stderr)) {
            none if none.is_empty() => "It passed its dry runs.".into(),
            refused => format!(
                "It passed Helm's dry run. The API server did not check all of it, as this user may not {}. \
                 The install may fail on that.",
                listed(&refused, 20)
            ),
        });
        let warnings: BTreeSet<_> = stderr.lines().filter(|line| line.starts_with("Warning: ")).take(20).collect();
        if !warnings.is_empty() {
            lines.push(self.mask(None).hider()(&Vec::from_iter(warnings).join("\n")));
        }
        ended.output = Some(lines.join("\n"));
        Ok(())
    }

    fn describe_revision(&self, ended: &mut Ended) -> Result<()> {
        let made: Option<Deployed> = match programs::json(&self.output.stdout_text()) {
            Ok(Some(printed)) => Some(printed),
            // Only the cluster knows how a lost job ended, so without it there is no answer yet.
            _ if self.is_lost() => self.look_up(ended)?,
            _ => self.look_up(ended).unwrap_or_default(),
        };
        ended.revision = made.as_ref().map(|made| made.revision);
        ended.output = made.as_ref().map(|made| made.output(&self.release.place.cluster));
        ended.fault = match &made {
            _ if self.output.is_success() => None,
            Some(made) if made.is_pending() => {
                Some(self.complaint(Some(made)).advice(&self.release.repair(made.revision)))
            }
            Some(made) if self.is_lost() => made.failure(),
            _ => Some(self.complaint(made.as_ref())),
        };
        let overtaken =
            self.note.revision.filter(|expected| made.as_ref().is_some_and(|made| made.revision > *expected));
        let overtaken = overtaken.map(|theirs| {
            format!(
                "WARNING: Someone made revision {theirs} while Helm was starting. This one has replaced it unchecked."
            )
        });
        let summary = Some(self.note.summary.clone()).filter(|summary| ended.fault.is_none() && !summary.is_empty());
        let lines: Vec<_> = [overtaken, summary, ended.output.take()].into_iter().flatten().collect();
        ended.output = Some(lines.join("\n")).filter(|output| !output.is_empty());
        match made {
            Some(_) => Draft::close(&self.release.key("drafts"), &self.note.errand.draft),
            None => Ok(()),
        }
    }

    fn describe_deletion(&self, ended: &mut Ended) -> Result<()> {
        if !(self.output.is_success() || (self.is_lost() && self.release.history(1)?.is_empty())) {
            ended.fault = Some(self.complaint(None));
            return Ok(());
        }
        ended.output = Some(self.note.summary.clone());
        store::delete(&self.release.key("drafts"))?;
        self.spec.map_or(Ok(()), Spec::forget_if_created)
    }

    /// A rollback takes no label, so its revision is known by its number, its time and its description.
    fn look_up(&self, ended: &Ended) -> Result<Option<Deployed>> {
        let revision = match ended.kind {
            JobKind::Rollback => {
                let history = self.release.history(10)?;
                let mut later = history.iter().filter(|row| Some(row.revision) >= self.note.revision);
                later.find(|row| row.is_rollback() && row.updated <= ended.finished).map(|row| row.revision)
            }
            _ => self.release.revision_of(&ended.id)?,
        };
        revision.map(|revision| self.release.deployed(revision)).transpose()
    }

    fn is_lost(&self) -> bool {
        matches!(self.output.exit, Exit::Lost)
    }

    fn complaint(&self, made: Option<&Deployed>) -> Fault {
        complaint::of(&self.job.slot, &self.output, self.mask(made).hider())
    }

    /// An error can quote the revision before as well, as when it prints a patch.
    fn mask(&self, made: Option<&Deployed>) -> Mask {
        let mut mask = made.map_or_else(|| Mask::new(&self.note.release, &self.note.namespace), Deployed::mask);
        if let Err(fault) = self.add_to_mask(&mut mask, made) {
            mask.withhold(&format!("the secrets that it could quote cannot be read now. {}", fault.message));
        }
        mask
    }

    fn add_to_mask(&self, mask: &mut Mask, made: Option<&Deployed>) -> Result<()> {
        let history = self.release.history(10)?;
        let earlier = history.iter().rev().filter(|row| made.is_none_or(|made| row.revision < made.revision));
        for (_, row) in earlier.enumerate().filter(|(age, row)| *age == 0 || row.status == "deployed") {
            self.release.deployed(row.revision)?.add_to_mask(mask);
        }
        if made.is_some() || self.note.kind == JobKind::Deletion {
            return Ok(());
        }
        let has_changed = || Code::Conflict.because("The package's settings or files have changed. Try again.");
        let spec = self.spec.ok_or_else(has_changed)?;
        if self.note.kind == JobKind::Rollback {
            return history
                .iter()
                .try_for_each(|row| self.release.deployed(row.revision).map(|old| old.add_to_mask(mask)));
        }
        let sources = Sources::of(spec)?;
        if self.note.sources != Some(sources.digest()) {
            return Err(has_changed());
        }
        [&sources.base]
            .into_iter()
            .chain(sources.file.as_ref().map(|file| &file.values))
            .for_each(|values| mask.add_values(values));
        let changes = Draft::all(spec)?.into_iter().map(|draft| draft.change);
        for change in changes.chain(Synced::read(self.release)?.map(|synced| synced.change)) {
            change.values().for_each(|(path, value)| mask.add_value_at(&path, value));
        }
        Ok(())
    }
}
