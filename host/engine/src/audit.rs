//! The audit log: who did what to which target, and how it ended. It holds no argument, content or message.

mod backwards;
mod chain;
mod forwarder;
mod reader;
mod record;
mod sieve;
mod tally;
mod target;
mod waiting;
mod witness;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use bulkhead_policy::config::{AuditConfig, edits};
use bulkhead_policy::home::Home;
use bulkhead_sys::{files, stderr};

use chain::Chain;
use forwarder::Forwarder;
pub use reader::{Line, Snapshot};
pub use record::{Entry, Event, Record};
pub use sieve::Sieve;
pub use target::{Action, Ending, Mishap, Omitted, Target, Touch};
pub use witness::{Deed, Witness};

const MAX_BACKLOG: usize = 4096;
/// A writer holds the lock for microseconds. One that keeps it longer has been stopped.
const LOCK_PATIENCE: Duration = Duration::from_millis(100);

pub struct Audit {
    home: Home,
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
    forwarder: Forwarder,
}

impl Audit {
    pub fn new(home: &Home) -> Self {
        Self { home: home.clone(), folder: home.audit(), state: Mutex::default() }
    }

    /// Fails while the log cannot be written. No call may start then.
    pub fn ready(&self, config: AuditConfig) -> Result<()> {
        self.flush(&mut self.state.lock().unwrap(), config).with_context(|| self.unwritable())
    }

    /// For what is about to be done. The entry is on disk when this returns, and is dropped if that fails.
    pub fn record_durably(&self, entry: Entry, config: AuditConfig) -> Result<()> {
        let mut state = self.state.lock().unwrap();
        state.backlog.push_back(entry);
        let flushed = self.flush(&mut state, config).inspect_err(|_| _ = state.backlog.pop_back());
        let segment = state.chain.as_ref().and_then(Chain::segment);
        // Other calls need not wait for the disk.
        drop(state);
        let synced = flushed.and_then(|()| Ok(segment.map_or(Ok(()), |segment| segment.sync_data())?));
        synced.with_context(|| self.unwritable())
    }

    /// Records an edit of the config by hand, if there is one that no process has recorded.
    pub fn notice_edit(&self, config: AuditConfig) {
        edits::notice(&self.home, |edit| {
            let file = self.home.config_file().display().to_string();
            let entry = Entry::new(Event::Config, edit.outcome).with_details([file].into_iter().chain(edit.keys));
            self.record_durably(entry, config).is_ok()
        });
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

    fn unwritable(&self) -> String {
        format!("the audit log in {} cannot be written", self.folder.display())
    }

    fn flush(&self, state: &mut State, config: AuditConfig) -> Result<()> {
        // After a failure the chain is opened afresh, which also mends a torn write.
        let mut chain = match state.chain.take() {
            Some(chain) => chain,
            None => {
                state.has_waiting = !waiting::files(&self.folder).is_empty();
                Chain::open(&self.home)?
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
        if config.system_log { state.forwarder.flush() } else { Ok(()) }
    }

    fn append_all(&self, chain: &mut Chain, state: &mut State, config: AuditConfig) -> Result<()> {
        let mut append = |chain: &mut Chain, entry: &Entry| {
            chain.append(entry, config).map(|line| {
                if config.stderr {
                    stderr::write(&line);
                }
                if config.system_log {
                    state.forwarder.add(&line);
                }
            })
        };
        if state.has_waiting {
            for file in waiting::files(&self.folder) {
                waiting::read(&file).iter().try_for_each(|entry| append(chain, entry))?;
                chain.segment().iter().try_for_each(|segment| segment.sync_data())?;
                files::remove(&file)?;
            }
            state.has_waiting = false;
        }
        while let Some(entry) = state.backlog.front() {
            append(chain, entry)?;
            state.backlog.pop_front();
        }
        Ok(())
    }
}
