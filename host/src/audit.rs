//! The audit log: who called what, and how it ended. It holds no argument, result or message.

mod chain;
mod reader;
mod record;

use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::home::Home;
use crate::text::report;
use chain::Chain;
pub use reader::Snapshot;
pub use record::{Entry, Event, Record};

const DEFAULT_MAX_MB: u64 = 64;
const MAX_BACKLOG: usize = 4096;

/// The config's `[audit]`.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditConfig {
    /// Also write each record to stderr.
    pub stderr: bool,
    /// The oldest records go when the log grows past this.
    max_mb: Option<NonZeroU32>,
}

pub struct Audit {
    folder: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    chain: Option<Chain>,
    /// Entries that could not be written yet.
    backlog: VecDeque<Entry>,
}

impl Audit {
    pub fn new(home: &Home) -> Self {
        Self { folder: home.audit(), state: Mutex::default() }
    }

    /// Fails while the log cannot be written. No call may start then.
    pub fn ready(&self, config: AuditConfig) -> Result<()> {
        let mut state = self.state.lock().unwrap();
        let State { chain, backlog } = &mut *state;
        let mut flush = || -> Result<()> {
            // After a failure the chain is opened afresh, which also mends a torn write.
            let mut open = chain.take().map_or_else(|| Chain::open(&self.folder), Ok)?;
            while let Some(entry) = backlog.front() {
                let line =
                    open.append(entry, config.max_mb.map_or(DEFAULT_MAX_MB, |limit| limit.get().into()) << 20)?;
                backlog.pop_front();
                if config.stderr {
                    _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
                }
            }
            *chain = Some(open);
            Ok(())
        };
        flush().with_context(|| format!("the audit log in {} cannot be written", self.folder.display()))
    }

    /// A call that has run keeps its result even if this fails. The entry then waits, and so do new calls.
    pub fn record(&self, entry: Entry, config: AuditConfig) {
        let mut state = self.state.lock().unwrap();
        if state.backlog.len() < MAX_BACKLOG {
            state.backlog.push_back(entry);
        }
        drop(state);
        if let Err(fault) = self.ready(config) {
            report(format!("{fault:#}"));
        }
    }
}
