//! Watches a child until it and all its descendants have ended, and ends them when their time has come.

use std::fs::File;
use std::io::{self, Write};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getppid};
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::CancellationToken;

use super::child::Child;
use crate::hold::Hold;
use crate::plan::{Plan, Step, Usage};
use crate::record::End;

const MAX_PROCESSES: usize = 256;
const CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// Counting what a run uses means reading all of /proc, so it is not done at every check.
const COUNT_INTERVAL: Duration = Duration::from_millis(250);
/// A client expects all of its server to be gone two seconds after it has asked for that.
const GRACE_WITHOUT_SERVER: Duration = Duration::from_millis(600);
const CHUNK_BYTES: usize = 64 << 10;

pub struct Watch<'a> {
    pub plan: &'a Plan,
    pub step: &'a Step,
    /// The run must not outlast this process for long.
    pub server: Option<Pid>,
    pub redacted: &'a dyn Fn(Vec<u8>) -> Vec<u8>,
    /// Without it, the step cannot be stopped.
    pub unwanted: Option<&'a CancellationToken>,
    pub log: &'a mut File,
    /// Called now and then, and at the end.
    pub attend: &'a mut dyn FnMut(),
}

/// The child's stderr on its way into the record.
#[derive(Default)]
struct Stderr {
    unfinished_line: Vec<u8>,
    bytes: u64,
    is_closed: bool,
}

/// The child and its descendants.
struct Family {
    child: Pid,
    /// How the child ended, once it has.
    exit: Option<End>,
    hold: Box<dyn Hold>,
}

impl Watch<'_> {
    /// `exits` tells of each SIGCHLD. Returns the child's stdout too.
    pub async fn until_all_have_ended(mut self, child: Child, mut exits: tokio::signal::unix::Signal) -> (End, File) {
        let Child { pid, stdout, stderr: pipe, hold, .. } = child;
        let (mut family, mut stderr) = (Family { child: pid, exit: None, hold }, Stderr::default());
        let start = Instant::now();
        let mut checks = tokio::time::interval_at(start + CHECK_INTERVAL, CHECK_INTERVAL);
        checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut next_count = start + COUNT_INTERVAL;
        let unwanted = self.unwanted.cloned().unwrap_or_default();
        let mut chunk = vec![0; CHUNK_BYTES];
        // Why the run ends, and when KILL follows the TERM that has been sent.
        let mut ending: Option<(End, Instant)> = None;
        while family.reap() {
            let mut excess = self.excess_output(&stdout, &stderr);
            if Instant::now() >= next_count {
                excess = excess.or_else(|| self.excess_usage(family.hold.usage()));
                next_count = Instant::now() + COUNT_INTERVAL;
            }
            // A flood must not go on for the length of the grace.
            if let Some(excess) = excess {
                let end = ending.map_or(End::LimitExceeded(excess), |(end, _)| end);
                ending = Some((end, Instant::now()));
            }
            match &ending {
                Some((_, deadline)) if Instant::now() >= *deadline => family.signal(Signal::KILL),
                Some((_, deadline))
                    if self.has_lost_server()
                        && Instant::now() + self.step.grace >= *deadline + GRACE_WITHOUT_SERVER =>
                {
                    family.signal(Signal::KILL)
                }
                Some(_) => {}
                None => {
                    if let Some(end) = family.exit.clone().or_else(|| self.reason_to_end(start)) {
                        family.signal(Signal::TERM);
                        ending = Some((end, Instant::now() + self.step.grace));
                    }
                }
            }
            tokio::select! {
                _ = exits.recv() => {}
                _ = checks.tick() => (self.attend)(),
                () = unwanted.cancelled(), if ending.is_none() => {}
                _ = pipe.readable(), if !stderr.is_closed && stderr.bytes <= self.plan.output.most => {
                    match pipe.try_read(&mut chunk) {
                        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                        Ok(0) | Err(_) => stderr.is_closed = true,
                        Ok(length) => self.record(&mut stderr, &chunk[..length]),
                    }
                }
            }
        }
        while let (true, Ok(length @ 1..)) =
            (stderr.bytes <= self.plan.output.most, rustix::io::read(&pipe, &mut chunk[..]))
        {
            self.record(&mut stderr, &chunk[..length]);
        }
        (self.attend)();
        let excess = self.excess_output(&stdout, &stderr);
        // A line that the limit has cut may end in half a secret.
        if stderr.bytes <= self.plan.output.most {
            _ = self.log.write_all(&(self.redacted)(stderr.unfinished_line));
        }
        let end = excess.map(End::LimitExceeded).or(ending.map(|(end, _)| end)).or(family.exit);
        (end.unwrap_or(End::Lost), stdout)
    }

    fn has_lost_server(&self) -> bool {
        self.server.is_some() && self.server != getppid()
    }

    fn reason_to_end(&self, start: Instant) -> Option<End> {
        if self.unwanted.is_some_and(|unwanted| unwanted.is_cancelled() || self.plan.record.is_asked_to_stop()) {
            return Some(End::Stopped);
        }
        (start.elapsed() >= self.step.timeout).then_some(End::TimedOut)
    }

    fn excess_usage(&self, usage: Usage) -> Option<String> {
        let Plan { memory, processor, written, .. } = self.plan;
        let used = [(usage.memory_bytes, memory), (usage.processor_seconds, processor), (usage.written_bytes, written)];
        let passed = used.into_iter().find(|(used, limit)| *used > limit.most).map(|(_, limit)| limit.refusal.clone());
        passed
            .or((usage.processes > MAX_PROCESSES)
                .then(|| format!("the program had more than {MAX_PROCESSES} processes")))
    }

    fn excess_output(&self, stdout: &File, stderr: &Stderr) -> Option<String> {
        let stdout_bytes = stdout.metadata().map_or(0, |file| file.len());
        (stdout_bytes.max(stderr.bytes) > self.plan.output.most).then(|| self.plan.output.refusal.clone())
    }

    /// A secret may lie across two chunks, so only whole lines are passed on.
    fn record(&mut self, stderr: &mut Stderr, chunk: &[u8]) {
        let room = self.plan.output.most.saturating_sub(stderr.bytes).try_into().unwrap_or(usize::MAX);
        stderr.bytes += chunk.len() as u64;
        let chunk = &chunk[..chunk.len().min(room)];
        let (lines, rest) = chunk.split_at(chunk.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        if !lines.is_empty() {
            stderr.unfinished_line.extend(lines);
            _ = self.log.write_all(&(self.redacted)(std::mem::take(&mut stderr.unfinished_line)));
        }
        stderr.unfinished_line.extend(rest);
    }
}

impl Family {
    /// Collects those that have ended, and says whether any are left.
    fn reap(&mut self) -> bool {
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.child => {
                    self.exit = status.exit_status().map(End::Code).or(status.terminating_signal().map(End::Signal));
                }
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => return self.hold.has_orphans(),
            }
        }
    }

    /// Each gets the signal once, as many programs take a second TERM as an order to skip their clean-up.
    fn signal(&mut self, signal: Signal) {
        // Until the child is reaped, no other group can have its id. A group is signalled in one step, which no fork outruns.
        let group = self.exit.is_none().then_some(self.child);
        if let Some(group) = group {
            _ = rustix::process::kill_process_group(group, signal);
        }
        for pid in self.hold.members() {
            if group.is_none() || rustix::process::getpgid(Some(pid)).ok() != group {
                _ = rustix::process::kill_process(pid, signal);
            }
        }
    }
}
