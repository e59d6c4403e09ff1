//! Confined runs of granted programs.
//!
//! [`admit`] holds a command to its shape, and [`resolve`] turns it into a [`plan`]. A [`supervisor`]
//! process carries the plan out under the [`kernel`]'s confinement, and leaves a [`record`].

mod admit;
mod describe;
mod grant;
mod guard;
pub mod install;
mod jobs;
pub mod kernel;
mod launch;
mod plan;
mod record;
mod resolve;
pub mod supervisor;

use std::collections::HashMap;
use std::time::Duration;

use super::wit::jobs::Step;
use super::wit::programs::{Command, Host, Output};
use super::{Error, ErrorKind};
use crate::runtime::{Call, State};
pub use describe::{granted, requested, targets};
pub use grant::{ProgramGrant, bound_path, check_grants, follow, is_for_programs_only, locate};
use record::{Record, Records};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);

/// How much of each run's stderr one call has passed on as progress.
#[derive(Default)]
pub struct Usage {
    relayed_bytes: HashMap<String, u64>,
    relayed_lines: u32,
}

impl Host for State {
    fn locate(&mut self, slot: String) -> Result<String, Error> {
        locate(self.call().granted()?, &slot).map(|path| path.to_string_lossy().into())
    }

    async fn run(&mut self, command: Command, progress: bool) -> wasmtime::Result<Result<Output, Error>> {
        let call = self.call();
        let step = Step { command, piped: false, tolerated: Vec::new() };
        let outcome = match admit::plan(call, vec![step], None)? {
            Ok(plan) => run(call, plan, progress).await,
            Err(error) => Err(error),
        };
        Ok(call.audited("programs", outcome))
    }
}

/// A call that ends drops this future, and with it the supervisor's lifeline.
async fn run(call: &mut Call, plan: plan::Plan, progress: bool) -> Result<Output, Error> {
    Records::of(&call.plugin).sweep_runs();
    let record = plan.record.clone();
    let mut supervisor = launch::start(plan).await?;
    let mut has_ended = false;
    while !has_ended {
        has_ended = tokio::time::timeout(PROGRESS_INTERVAL, supervisor.wait()).await.is_ok();
        if progress {
            relay(call, &record);
        }
    }
    let output = record.output().map_err(unreadable)?;
    if output.set_aside.is_none() {
        _ = record.remove();
    }
    Ok(output)
}

/// Passes the new lines of a run's stderr on as progress.
fn relay(call: &mut Call, record: &Record) {
    if call.request.progress.is_none() {
        return;
    }
    let offset = call.programs.relayed_bytes.entry(record.id()).or_default();
    let text = record.stderr(*offset).unwrap_or_default();
    *offset += text.len() as u64;
    for line in String::from_utf8_lossy(&text).lines().filter(|line| !line.trim().is_empty()) {
        call.programs.relayed_lines += 1;
        call.progress(call.programs.relayed_lines.into(), None, Some(line));
    }
}

fn unreadable(error: std::io::Error) -> Error {
    Error::new(ErrorKind::Failed, format!("cannot use the record of the run: {error}"))
}
