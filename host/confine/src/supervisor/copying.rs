//! The host's own steps around a run in a private copy.

use std::fs;
use std::io::{self, Seek};

use anyhow::{Context, Result, bail};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::watch::Watch;
use super::{Run, child};
use crate::escort::{Escort, Provisions};
use crate::plan::{SUCCEEDED_VARIABLE, Step};
use crate::record::End;

impl<E: Escort> Run<'_, E> {
    pub(super) async fn make_copy(&self) -> Result<()> {
        let Some(copying) = &self.plan.copying else { return Ok(()) };
        fs::create_dir(self.plan.record.copy())?;
        let made = self.own_step(&copying.before, &Provisions::default(), Some(&self.unwanted)).await;
        made.map(drop).context("cannot make a private copy")
    }

    /// Once begun it is not stopped, as that could leave the user's files half changed.
    pub(super) async fn bring_copy_back(&self, end: &End) {
        let record = &self.plan.record;
        let is_wanted = || !self.unwanted.is_cancelled() && !record.is_asked_to_stop();
        let Some(copying) = self.plan.copying.as_ref().filter(|_| is_wanted()) else { return };
        let has_succeeded = *end == End::Code(0) && self.status.step as usize + 1 == self.plan.steps.len();
        let variables = Vec::from_iter(has_succeeded.then(|| (SUCCEEDED_VARIABLE.into(), "1".into())));
        let (provisions, mut outcome) = (Provisions { variables, ..Provisions::default() }, Ok(Vec::new()));
        for step in &copying.after {
            outcome = match self.escort.withdrawal() {
                Some(reason) => Err(reason),
                None => self.own_step(step, &provisions, None).await.map_err(|fault| format!("{fault:#}")),
            };
            if outcome.is_err() {
                break;
            }
        }
        if !copying.after.is_empty() && record.write_copy_outcome(&outcome).is_ok() && outcome.is_ok() {
            _ = fs::remove_dir_all(record.copy());
        }
    }

    /// Gives its stdout.
    async fn own_step(
        &self,
        step: &Step,
        provisions: &Provisions,
        unwanted: Option<&CancellationToken>,
    ) -> Result<Vec<u8>> {
        let scratch = child::make_scratch(step)?;
        let mut log = tempfile::tempfile_in(&scratch)?;
        let ended = async {
            let exits = signal(SignalKind::child())?;
            let child = child::start(self.plan, step, &scratch, provisions, None)?;
            let (plan, server, redacted) = (self.plan, self.server, &|output| self.escort.redacted(output));
            let watch = Watch { plan, step, server, redacted, attend: &mut || {}, unwanted, log: &mut log };
            anyhow::Ok(watch.until_all_have_ended(child, exits).await)
        };
        let ended = ended.await;
        _ = fs::remove_dir_all(scratch);
        log.rewind()?;
        match ended? {
            (End::Code(0), stdout) => Ok(self.redacted_start(&stdout)?),
            (End::Code(_), _) => bail!("{}", io::read_to_string(log)?.trim()),
            (End::LimitExceeded(reason), _) => bail!(reason),
            (End::TimedOut, _) => bail!("it took too long"),
            (End::Signal(_) | End::Stopped | End::Lost, _) => bail!("it was cut off"),
        }
    }
}
