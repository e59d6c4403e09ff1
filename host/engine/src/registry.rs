//! What is served right now, as a snapshot. The protocol's thread only ever reads the current one. Other threads
//! look at the disk and replace it: before each call, at each use of a capability, and in the background.

mod snapshot;

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::Result;
use bulkhead_policy::catalog::Catalog;
use bulkhead_policy::ceiling::Http;
use bulkhead_policy::config::{AuditConfig, loggable};
use bulkhead_policy::environment::Environment;
use bulkhead_policy::follower::Follower;
use bulkhead_policy::home::Home;
use bulkhead_policy::served::{Run, Served};
use tokio::sync::watch;

use crate::audit::{Audit, Entry, Event, Witness};
use crate::refusal::{Code, Refusal};
pub use snapshot::{Offer, ServedTool, Snapshot, Withheld};

/// What the command line asks for, for one run.
#[derive(Default)]
pub struct Selection {
    /// If empty, the configured plugins.
    pub plugins: Vec<String>,
    /// Each is `PLUGIN.KEY=VALUE`.
    pub grants: Vec<String>,
    pub purpose: Purpose,
    pub http: Http,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Purpose {
    /// A plugin's tools can be listed before it has its backend.
    #[default]
    Listing,
    Calls {
        audit_to_stderr: bool,
    },
}

pub struct Registry {
    pub home: Home,
    audit: Arc<Audit>,
    purpose: Purpose,
    flags: Vec<String>,
    follower: Mutex<Follower>,
    current: watch::Sender<Arc<Snapshot>>,
}

impl Registry {
    /// Fails on a bad config or command line. A plugin that cannot be served is only a failure in the snapshot, as
    /// the others can do without it.
    pub fn open(catalog: Catalog, Selection { plugins, grants, purpose, http }: Selection) -> Result<Self> {
        let home = catalog.home.clone();
        let (environment, makes_calls) = (Environment::of_process(), purpose != Purpose::Listing);
        let run = Run { selected: plugins, flags: Vec::new(), environment, makes_calls, http };
        let (follower, served) = Follower::start(catalog, run, &grants)?;
        let current = watch::Sender::new(Snapshot::default().followed_by(served).into());
        Ok(Self { audit: Audit::new(&home).into(), home, purpose, flags: grants, follower: follower.into(), current })
    }

    /// Records what the calls to come are made under. `command` is the one that makes them.
    pub fn record_start(&self, command: &str) {
        self.audit.notice_edit(self.audit_config());
        let config = self.home.has_other_config().then(|| format!("--config {}", self.home.config_file().display()));
        let flags = self.flags.iter().map(|flag| {
            let (plugin, assignment) = flag.split_once('.').unwrap_or_default();
            format!("--grant {plugin}.{}", loggable(assignment))
        });
        let flags: Vec<_> = config.into_iter().chain(flags).collect();
        if command == "serve" || !flags.is_empty() {
            self.audit(Entry::new(Event::Start, "ok").with_details([command.into()].into_iter().chain(flags)));
        }
    }

    /// The `--grant` flags for one plugin.
    pub(crate) fn flags_of(&self, plugin: &str) -> Vec<String> {
        self.flags.iter().filter(|flag| flag.split_once('.').is_some_and(|(own, _)| own == plugin)).cloned().collect()
    }

    /// It reads no file, and so may be a moment behind.
    pub fn current(&self) -> Arc<Snapshot> {
        self.current.borrow().clone()
    }

    pub fn changes(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.current.subscribe()
    }

    /// [`Self::look`], from the protocol's thread.
    pub async fn fresh(self: &Arc<Self>) -> Arc<Snapshot> {
        let registry = self.clone();
        tokio::task::spawn_blocking(move || registry.look()).await.unwrap_or_else(|_| self.current())
    }

    /// What is served according to the disk.
    pub(crate) fn look(&self) -> Arc<Snapshot> {
        self.follow(Follower::look)
    }

    /// What a background thread does now and then.
    pub(crate) fn catch_up(&self) {
        self.audit.catch_up(|| self.audit_config());
        self.follow(Follower::look_closely);
    }

    fn follow(&self, look: fn(&mut Follower, Instant) -> Option<Served>) -> Arc<Snapshot> {
        let mut follower = self.follower.lock().unwrap();
        if let Some(served) = look(&mut follower, Instant::now()) {
            let previous = self.current();
            let next = previous.followed_by(served);
            next.report_faults_since(&previous);
            self.current.send_replace(next.into());
            if follower.has_settled() && self.purpose != Purpose::Listing {
                self.audit.notice_edit(self.audit_config());
            }
        }
        self.current()
    }

    pub(crate) fn audit(&self, entry: Entry) {
        self.audit.record(entry, self.audit_config());
    }

    pub(crate) fn witness(&self, call: Entry) -> Witness {
        Witness::new(self.audit.clone(), self.audit_config(), call)
    }

    pub fn audit_is_ready(&self) -> Result<(), Refusal> {
        let refusal = |fault| Refusal::new(Code::AuditUnavailable, format!("nothing was done, because {fault:#}"));
        self.audit.ready(self.audit_config()).map_err(refusal)
    }

    fn audit_config(&self) -> AuditConfig {
        let mut config = self.current.borrow().served.audit;
        config.stderr |= self.purpose == Purpose::Calls { audit_to_stderr: true };
        config
    }
}
