//! The process that stands between a server and a program.
//!
//! It reads a plan from stdin and writes two lines: when the program has started, and when the run has ended.
//! Being a process of its own, it is there to end the program's descendants and record the outcome when the server no
//! longer is.

mod child;
mod copying;
mod watch;

use std::fs::{self, File};
use std::io::{self, BufRead, Read, Seek, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use bulkhead_sys::events;
use rustix::process::Pid;
use serde::de::DeserializeOwned;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::escort::Escort;
use crate::plan::{Plan, Started, Step};
use crate::record::{End, Status};
use watch::Watch;

/// What a shell gives for a program that it cannot start.
const NOT_STARTED: End = End::Code(127);
/// Read beyond a limit, so that a secret which lies across it is still found whole.
const OVERLAP_BYTES: u64 = 64 << 10;

/// `prepare` gets what the server has sent along with the plan, and fails with what the user is told.
pub fn main<Orders: DeserializeOwned, E: Escort>(prepare: impl AsyncFnOnce(Orders) -> Result<E, String>) -> Result<()> {
    close_inherited_files();
    // Signals for the server's process group or terminal are not meant for this process.
    _ = rustix::process::setsid();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    let (plan, orders): (Plan, Orders) =
        serde_json::from_str(&line).context("only a Bulkhead server can use this command")?;
    drop(line);

    let running = plan
        .record
        .create()
        .inspect_err(|error| answer(&Started::Failed(format!("cannot record the run: {error}"))))?;
    match runtime.block_on(supervise(&plan, prepare(orders))) {
        Ok(Run { escort, status, spent_scratch, .. }) => {
            // Whoever is told must find the run ended.
            drop(running);
            _ = writeln!(io::stdout());
            spent_scratch.into_iter().for_each(|scratch| _ = fs::remove_dir_all(scratch));
            if let Some(delivery) = runtime.block_on(escort.report(&status)) {
                _ = plan.record.write_delivery(&delivery);
            }
        }
        Err(refusal) => {
            _ = plan.record.remove();
            answer(&refusal);
        }
    }
    runtime.shutdown_background();
    Ok(())
}

/// Closes what the client left open in the server, as the kernel does not check files that are open already. Call it
/// before opening anything.
fn close_inherited_files() {
    #[cfg(target_os = "linux")]
    {
        // SAFETY: nothing in this process owns a descriptor above 2 yet.
        unsafe { libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0) };
        _ = rustix::thread::set_name(c"bulkhead");
    }
    #[cfg(not(target_os = "linux"))]
    for open in bulkhead_sys::paths::entries("/dev/fd".as_ref()) {
        if let Ok(descriptor @ 3..) = bulkhead_sys::paths::name(&open).parse() {
            // SAFETY: nothing in this process owns a descriptor above 2 yet.
            unsafe { libc::close(descriptor) };
        }
    }
}

/// The server may have gone, which a job does not mind.
fn answer(started: &Started) {
    _ = writeln!(io::stdout(), "{}", serde_json::to_string(started).unwrap_or_default());
}

/// Fails only if no program has started.
async fn supervise<E: Escort>(
    plan: &Plan,
    escort: impl Future<Output = Result<E, String>>,
) -> Result<Run<'_, E>, Started> {
    let failed = |error: anyhow::Error| Started::Failed(format!("{error:#}"));
    let key = plan.exclusive.as_ref().map(|key| plan.record.take_key(key)).transpose();
    let _key = key.map_err(|error| failed(error.into()))?.transpose().map_err(Started::HeldBy)?;
    let abandoned = watch_lifeline();
    // A password manager may leave an agent behind, which must not be adopted and ended with the run.
    let escort = abandoned.run_until_cancelled(escort).await;
    let escort = escort.unwrap_or_else(|| Err("the call has ended".into())).map_err(Started::NoEscort)?;
    let unwanted = if plan.note.is_some() { CancellationToken::new() } else { abandoned };
    let mut run = Run::prepare(plan, escort, unwanted).map_err(failed)?;

    run.make_copy().await.map_err(failed)?;

    let mut end = NOT_STARTED;
    for (index, step) in plan.steps.iter().enumerate() {
        let outcome = run.step(index, step).await;
        run.spent_scratch = run.status.scratch.take_if(|_| plan.note.is_none() && run.has_started);
        plan.record.clear_up(&mut run.status);
        end = match outcome {
            Ok(end) => end,
            Err(error) if !run.has_started => return Err(failed(error)),
            Err(error) => {
                _ = writeln!(run.stderr, "bulkhead: {error:#}");
                NOT_STARTED
            }
        };
        if run.status.restore_error.is_some() || !run.may_go_on(step, &end) {
            break;
        }
    }
    run.bring_copy_back(&end).await;
    run.escort.ended(run.status.step as usize, &end);
    // If this fails, servers find the run lost, which is all that they can know.
    _ = run.finish(end);
    Ok(run)
}

/// Cancelled when the server lets go.
fn watch_lifeline() -> CancellationToken {
    let abandoned = CancellationToken::new();
    let at_end = abandoned.clone().drop_guard();
    std::thread::spawn(move || {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        drop(at_end);
    });
    abandoned
}

struct Run<'a, E> {
    plan: &'a Plan,
    escort: E,
    /// The process that started this one, unless the run is a job.
    server: Option<Pid>,
    status: Status,
    /// Cancelled when the run is no longer wanted.
    unwanted: CancellationToken,
    /// The record's, to which redacted lines are added.
    stderr: File,
    /// The last step's, as the program wrote it.
    stdout: Option<File>,
    /// That of a run whose call waits, which need not wait for its removal too.
    spent_scratch: Option<PathBuf>,
    has_started: bool,
}

impl<'a, E: Escort> Run<'a, E> {
    fn prepare(plan: &'a Plan, escort: E, unwanted: CancellationToken) -> Result<Self> {
        // So that no descendant can slip away. Under Seatbelt they are found by their session.
        #[cfg(target_os = "linux")]
        if !plan.kernel.has_seatbelt {
            rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        }
        let (signalled, at_signal) = (events::request_to_end()?, unwanted.clone());
        tokio::spawn(async move {
            signalled.await;
            at_signal.cancel();
        });
        let status = Status::new(plan.exclusive.clone(), plan.note.clone());
        Ok(Self {
            plan,
            escort,
            server: rustix::process::getppid().filter(|_| plan.note.is_none()),
            status,
            unwanted,
            stderr: plan.record.open_stderr()?,
            stdout: None,
            spent_scratch: None,
            has_started: false,
        })
    }

    async fn step(&mut self, index: usize, step: &Step) -> Result<End> {
        let (record, status, piped) = (&self.plan.record, &mut self.status, self.stdout.take());
        (status.step, status.slot, status.shape) = (index as u32, step.slot.clone(), step.shape.clone());
        status.stderr_offset = self.stderr.metadata()?.len();
        let scratch = status.scratch.insert(child::make_scratch(step).context("cannot make a scratch folder")?).clone();
        if let Some(guarded) = &step.guarded {
            record.save_guarded(guarded).context("cannot save what must be restored after the run")?;
            status.guarded = Some(guarded.clone());
        }
        record.write_status(status)?;
        let obey = || {
            self.escort.withdrawal().filter(|_| !record.is_asked_to_stop()).map(|reason| record.ask_to_stop(&reason))
        };
        obey();
        if self.unwanted.is_cancelled() || record.is_asked_to_stop() {
            anyhow::ensure!(
                self.has_started,
                record.reason_to_stop().unwrap_or("the call ended before the program started".into())
            );
            return Ok(End::Stopped);
        }

        let (provisions, _services) = self.escort.provide(index).await.context("cannot start the proxy")?;
        let exits = signal(SignalKind::child())?;
        let child = child::start(self.plan, step, &scratch, &provisions, piped)?;
        if !std::mem::replace(&mut self.has_started, true) {
            answer(&Started::Yes);
        }
        let (plan, server, redacted) = (self.plan, self.server, &|output| self.escort.redacted(output));
        let (network, mut noticed) = (child.network.clone(), 0);
        let attend = &mut || {
            obey();
            let refusals = network.refusals();
            let new = refusals[noticed..].iter().filter(|new| !refusals.iter().any(|other| new.repeats(other)));
            status.remarks.extend(new.map(|refusal| self.escort.refused(index, refusal)));
            noticed = refusals.len();
        };
        let (unwanted, log) = (Some(&self.unwanted), &mut self.stderr);
        let watch = Watch { plan, step, server, redacted, attend, unwanted, log };
        let (end, stdout) = watch.until_all_have_ended(child, exits).await;
        self.stdout = Some(stdout);
        Ok(end)
    }

    fn may_go_on(&self, step: &Step, end: &End) -> bool {
        let is_tolerated = || {
            let stderr = self.plan.record.stderr_of_step(&self.status).unwrap_or_default();
            let stderr = String::from_utf8_lossy(&stderr);
            let lines = stderr.lines().filter(|line| !line.trim().is_empty());
            let mut lines = lines.map(|line| format!("\n{line}")).peekable();
            lines.peek().is_some() && lines.all(|line| step.tolerated.iter().any(|words| line.contains(words)))
        };
        *end == End::Code(0) || (matches!(end, End::Code(_)) && !step.tolerated.is_empty() && is_tolerated())
    }

    /// As much from the start of a file as the plan allows.
    fn redacted_start(&self, mut file: &File) -> io::Result<Vec<u8>> {
        let (mut bytes, wanted) = (Vec::new(), self.plan.output.most + OVERLAP_BYTES);
        file.rewind()?;
        file.take(wanted).read_to_end(&mut bytes)?;
        let is_cut = bytes.len() as u64 == wanted;
        let mut bytes = self.escort.redacted(bytes);
        let whole = if is_cut { bytes.len().saturating_sub(OVERLAP_BYTES as usize) } else { bytes.len() };
        bytes.truncate(whole);
        Ok(bytes)
    }

    fn finish(&mut self, end: End) -> io::Result<()> {
        let (record, is_job) = (&self.plan.record, self.plan.note.is_some());
        self.status.remarks.extend(record.reason_to_stop().filter(|_| end == End::Stopped));
        // Plugins pass the words of a program that has failed on to their caller.
        for remark in self.status.remarks.iter().filter(|_| end != End::Code(0)) {
            _ = writeln!(self.stderr, "\nbulkhead: {remark}");
        }
        self.status.finish(end);
        if !is_job && self.unwanted.is_cancelled() && !record.has_set_aside() {
            return record.remove();
        }
        let stdout = self.stdout.as_ref().map(|stdout| self.redacted_start(stdout)).transpose()?;
        if let Some(stdout) = stdout.filter(|stdout| !stdout.is_empty()) {
            record.write_stdout(&stdout, is_job)?;
        }
        if is_job {
            self.stderr.sync_all()?;
        }
        record.write_status(&self.status)
    }
}
