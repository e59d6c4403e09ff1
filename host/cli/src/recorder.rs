//! Puts what an admin does into the audit log.

use anyhow::{Context, Result};
use bulkhead_engine::approvals::Challenge;
use bulkhead_engine::audit::{Audit, Entry, Event, Witness};
use bulkhead_policy::ceiling::Ceiling;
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
        let mut config = bundled::catalog(home.clone()).config().map(|config| config.audit).unwrap_or_default();
        config.system_log |= Ceiling::of(home).is_ok_and(|ceiling| ceiling.is_some_and(|it| it.audit.system_log));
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

    pub fn record_approval(&self, challenge: &Challenge, outcome: &str, approver: Option<String>) -> Result<()> {
        let (name, reference) = (Some(challenge.tool.clone()), Some(challenge.reference()));
        self.record(Entry {
            name,
            reference,
            approver,
            ..Entry::new(Event::Approval, outcome).of_plugin(&challenge.plugin)
        })
    }

    pub fn witness_undo(self, command: &str, plugin: &str, id: &str, approver: Option<String>) -> Witness {
        let entry = Entry { name: Some(command.into()), approver, ..Entry::new(Event::Undo, "").of_plugin(plugin) };
        Witness::new(self.audit.into(), self.config, entry.with_details([id.into()]))
    }
}
