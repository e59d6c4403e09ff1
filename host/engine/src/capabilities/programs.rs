//! Confined runs of granted programs.
//!
//! [`admit`] holds a command to its shape, and [`resolve`] turns it into a plan. A supervisor process carries that
//! out, and the [`escort`] inside it adds the credentials.

mod admit;
mod copies;
mod copying;
mod ends;
mod escort;
mod jobs;
mod kubeconfigs;
pub mod logins;
mod report;
mod resolve;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use bulkhead_confine::launch::Supervisor;
use bulkhead_confine::plan::Started;
use bulkhead_confine::record::{self, End, Record, Records};
use bulkhead_policy::gaps::Gaps;
use bulkhead_policy::home::Home;
use bulkhead_policy::needs;
use bulkhead_sys::kernel::Kernel;
use bulkhead_sys::process::own_file;

use crate::audit::{Deed, Ending, Entry, Event, Target};
use crate::call::Call;
use crate::wit::programs::{Command, Exit, Host, Output};
use crate::wit::{Error, ErrorKind};
use admit::{Admitted, Extras};
pub use ends::{outcome, record_lost_jobs, times};
pub use escort::Escort;
use escort::{Grounds, Orders};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);

pub struct Programs<'a> {
    pub(super) call: &'a mut Call,
    pub(super) usage: &'a mut Usage,
}

/// How much of each run's stderr one call has passed on as progress.
#[derive(Default)]
pub struct Usage {
    relayed_bytes: HashMap<String, u64>,
    relayed_lines: u32,
}

pub fn records(home: &Home, plugin: &str) -> Records {
    Records::new(home.jobs().join(plugin))
}

/// Fails where no program may run, whatever is granted.
fn kernel() -> Result<Kernel, Error> {
    bulkhead_confine::kernel().map_err(Error::forbidden)
}

impl Host for Programs<'_> {
    fn locate(&mut self, slot: String) -> Result<String, Error> {
        kernel()?;
        let plugin = self.call.granted()?;
        Ok(plugin.grants.programs.locate(&slot, &plugin.advisor)?.to_string_lossy().into())
    }

    fn check_kernel(&mut self, slot: String, shape: String) -> Result<(), Error> {
        let (kernel, plugin) = (kernel()?, self.call.granted()?);
        plugin.grants.programs.of(&slot, &plugin.advisor)?;
        let shape = admit::declared_shape(&plugin.manifest().programs[&slot], &shape)?;
        Gaps { plugin, kernel }.accepted(&slot, shape)?;
        Ok(())
    }

    async fn run(&mut self, command: Command, progress: bool) -> wasmtime::Result<Result<Output, Error>> {
        let (records, supervisor) = (self.records(), Supervisor::get());
        Ok(match admit::admit(self.call, vec![command.into()], records.new_run(), Extras::default()).await? {
            Ok(admitted) => self.run_once(supervisor, admitted, progress).await,
            Err(error) => Err(error),
        })
    }
}

impl Programs<'_> {
    fn records(&self) -> Records {
        records(&self.call.registry.home, self.call.plugin.name())
    }

    async fn run_once(
        &mut self,
        supervisor: io::Result<Supervisor>,
        admitted: Admitted,
        progress: bool,
    ) -> Result<Output, Error> {
        let record = admitted.plan.record.clone();
        let output = self.run_to_end(supervisor, admitted, progress).await?;
        if output.set_aside.is_none() {
            _ = record.remove();
        }
        Ok(output)
    }

    /// Leaves its record. A call that ends drops this future, and with it the supervisor's lifeline.
    async fn run_to_end(
        &mut self,
        supervisor: io::Result<Supervisor>,
        admitted: Admitted,
        progress: bool,
    ) -> Result<Output, Error> {
        self.records().sweep_runs();
        let (record, needs) = (admitted.plan.record.clone(), admitted.needs.clone());
        let (mut supervisor, deed) = launch(self.call, supervisor, admitted).await?;
        let mut has_ended = false;
        while !has_ended {
            has_ended = tokio::time::timeout(PROGRESS_INTERVAL, supervisor.wait()).await.is_ok();
            if progress {
                self.relay(&record);
            }
            if !has_ended && !record.is_asked_to_stop() {
                let unmet = needs::unmet(&needs, self.call.plugin.name(), &self.call.registry.look().served);
                unmet.into_iter().for_each(|reason| _ = record.ask_to_stop(&reason));
            }
        }
        self.call.witness().end(deed, ends::ending(record.status().ok().and_then(|status| status.end).as_ref()));
        self.output(&record)
    }

    fn output(&mut self, record: &Record) -> Result<Output, Error> {
        self.call.reserve_memory(record.output_bytes() as usize)?;
        let record::Output { end, stdout, stderr, restored, set_aside, restore_error, remarks } =
            record.output().map_err(unreadable)?;
        self.call.remarks.extend(remarks);
        let set_aside = set_aside.map(|folder| folder.to_string_lossy().into());
        Ok(Output { exit: end.into(), stdout, stderr, restored, set_aside, restore_error })
    }

    /// Passes the new lines of a run's stderr on as progress.
    fn relay(&mut self, record: &Record) {
        if self.call.request.progress.is_none() {
            return;
        }
        let offset = self.usage.relayed_bytes.entry(record.id()).or_default();
        let text = record.stderr(*offset).unwrap_or_default();
        *offset += text.len() as u64;
        for line in String::from_utf8_lossy(&text).lines().filter(|line| !line.trim().is_empty()) {
            self.usage.relayed_lines += 1;
            self.call.progress(self.usage.relayed_lines.into(), None, Some(line));
        }
    }
}

/// Returns once the first program has started.
async fn launch(
    call: &Call,
    supervisor: io::Result<Supervisor>,
    Admitted { plan, orders: steps, touches, needs, report }: Admitted,
) -> Result<(Supervisor, Deed), Error> {
    let (witness, home, plugin) = (call.witness(), call.registry.home.clone(), call.plugin.name());
    let targets = touches.iter().filter_map(|touch| touch.target.declared()).collect::<Vec<Target>>();
    let (event, capability) = if plan.note.is_some() { (Event::Job, "jobs") } else { (Event::Run, "programs") };
    let entry = Entry { call: Some(witness.id().into()), ..witness.entry(event, "") };
    let deed = witness.begin(touches.clone())?;
    let (record, flags) = (plan.record.clone(), plan.note.is_some().then(|| call.registry.flags_of(plugin)));
    let grounds = Grounds { plugin: plugin.into(), needs, record, flags };
    let orders = Orders {
        steps,
        touches,
        home,
        policy: call.plugin.advisor.policy.clone(),
        audit: witness.config,
        entry,
        grounds,
        report,
    };
    let (kind, message, ending) = match async { supervisor?.start(&plan, &orders).await }.await {
        Ok((supervisor, Started::Yes)) => return Ok((supervisor, deed)),
        Ok((_, Started::HeldBy(holder))) => {
            let key = plan.exclusive.unwrap_or_default();
            (ErrorKind::Conflict, format!("{holder} is working on {key}; try again when it has ended"), Ending::Failed)
        }
        Ok((_, Started::NoEscort(fault))) => (ErrorKind::NotGranted, fault, Ending::Failed),
        Ok((_, Started::Failed(fault))) => (ErrorKind::Failed, fault, Ending::Failed),
        Err(error) => {
            // A supervisor that dies without an answer may have started the program.
            let ending = if error.kind() == io::ErrorKind::UnexpectedEof { Ending::Unknown } else { Ending::Failed };
            (ErrorKind::Failed, format!("cannot start a supervisor for the program: {error}"), ending)
        }
    };
    witness.end(deed, ending);
    let error = Error::new(kind, message);
    witness.refusal(capability, &error, || targets);
    Err(error)
}

fn own_binary(needed_by: &str) -> Result<PathBuf, Error> {
    own_file().map_err(|error| {
        let message = format!("{needed_by} needs Bulkhead's binary, which has gone ({error}); restart the server");
        Error::new(ErrorKind::Failed, message)
    })
}

fn unreadable(error: io::Error) -> Error {
    Error::new(ErrorKind::Failed, format!("cannot use the record of the run: {error}"))
}

impl From<End> for Exit {
    fn from(end: End) -> Self {
        match end {
            End::Code(code) => Self::Code(code),
            End::Signal(signal) => Self::Signal(signal),
            End::TimedOut => Self::TimedOut,
            End::Stopped => Self::Stopped,
            End::LimitExceeded(reason) => Self::LimitExceeded(reason),
            End::Lost => Self::Lost,
        }
    }
}
