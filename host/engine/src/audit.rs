//! The audit log: who called what, and how it ended. It holds no argument, result or message.

mod chain;
mod reader;
mod record;
mod waiting;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use bulkhead_policy::config::AuditConfig;
use bulkhead_policy::home::Home;
use bulkhead_sys::{files, stderr};

use chain::Chain;
pub use reader::Snapshot;
pub use record::{Entry, Event, Record};

const MAX_BACKLOG: usize = 4096;
/// A writer holds the lock for microseconds. One that keeps it longer has been stopped.
const LOCK_PATIENCE: Duration = Duration::from_millis(100);

pub struct Audit {
    folder: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    chain: Option<Chain>,
    /// Entries that could not be written yet.
    backlog: VecDeque<Entry>,
    /// Entries wait on disk, as another process kept the lock.
    has_waiting: bool,
}

impl Audit {
    pub fn new(home: &Home) -> Self {
        Self { folder: home.audit(), state: Mutex::default() }
    }

    /// Fails while the log cannot be written. No call may start then.
    pub fn ready(&self, config: AuditConfig) -> Result<()> {
        let flushed = self.flush(&mut self.state.lock().unwrap(), config);
        flushed.with_context(|| format!("the audit log in {} cannot be written", self.folder.display()))
    }

    /// A call that has run keeps its result even if this fails. The entry then waits, and so do new calls.
    pub fn record(&self, entry: Entry, config: AuditConfig) {
        let mut state = self.state.lock().unwrap();
        if state.backlog.len() < MAX_BACKLOG {
            state.backlog.push_back(entry);
        }
        drop(state);
        if let Err(fault) = self.ready(config) {
            log::error!("{fault:#}");
        }
    }

    /// Adds the entries that any process left waiting, if the lock is free by now.
    pub fn catch_up(&self, config: impl FnOnce() -> AuditConfig) {
        if !waiting::files(&self.folder).is_empty() {
            self.state.lock().unwrap().has_waiting = true;
            _ = self.ready(config());
        }
    }

    fn flush(&self, state: &mut State, config: AuditConfig) -> Result<()> {
        // After a failure the chain is opened afresh, which also mends a torn write.
        let mut chain = match state.chain.take() {
            Some(chain) => chain,
            None => {
                state.has_waiting = !waiting::files(&self.folder).is_empty();
                Chain::open(&self.folder)?
            }
        };
        if state.has_waiting || !state.backlog.is_empty() {
            if chain.lock(if state.has_waiting { Duration::ZERO } else { LOCK_PATIENCE })? {
                self.append_all(&mut chain, state, config)?;
                chain.unlock()?;
            } else {
                state.has_waiting = true;
                waiting::leave(&self.folder, state.backlog.make_contiguous())?;
                state.backlog.clear();
            }
        }
        state.chain = Some(chain);
        Ok(())
    }

    fn append_all(&self, chain: &mut Chain, state: &mut State, config: AuditConfig) -> Result<()> {
        let mut append = |entry: &Entry| {
            chain.append(entry, config.max_bytes()).map(|line| {
                if config.stderr {
                    stderr::write(&line);
                }
            })
        };
        if state.has_waiting {
            for file in waiting::files(&self.folder) {
                waiting::read(&file).iter().try_for_each(&mut append)?;
                files::remove(&file)?;
            }
            state.has_waiting = false;
        }
        while let Some(entry) = state.backlog.front() {
            append(entry)?;
            state.backlog.pop_front();
        }
        Ok(())
    }
}
