//! Puts what an admin does into the audit log.

use anyhow::{Context, Result};
use bulkhead_engine::audit::{Audit, Entry, Witness};
use bulkhead_policy::config::AuditConfig;
use bulkhead_policy::home::Home;

use crate::bundled;

pub struct Recorder {
    audit: Audit,
    config: AuditConfig,
}

impl Recorder {
    /// First records what is overdue: entries that a server left waiting, and an edit of the config by hand.
    pub fn open(home: &Home) -> Self {
        let config = bundled::catalog(home.clone()).config().map(|config| config.audit).unwrap_or_default();
        let audit = Audit::new(home);
        audit.catch_up(|| config);
        audit.notice_edit(config);
        Self { audit, config }
    }

    /// For a command that allows more, and so does nothing while the log cannot be written. One that takes a right
    /// away always works.
    pub fn require(home: &Home) -> Result<Self> {
        let recorder = Self::open(home);
        recorder.audit.ready(recorder.config).context("nothing was done").map(|()| recorder)
    }

    pub fn record(&self, entry: Entry) -> Result<()> {
        self.audit.record_durably(entry, self.config)
    }

    /// For what has been done already.
    pub fn report(&self, entry: Entry) {
        _ = self.record(entry).inspect_err(|fault| log::warn!("this was done, and is not recorded: {fault:#}"));
    }

    pub fn witness(self, entry: Entry) -> Witness {
        Witness::new(self.audit.into(), self.config, entry)
    }
}
