//! The one path from a caller to a plugin: tool filter, argument repair and validation, approval,
//! a run under limits, a check of the result, and the audit. It knows nothing of MCP.

mod prompt;
mod remarks;
mod resource;
mod size;
mod tool;
mod upkeep;

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use bulkhead_policy::package::Package;
use bulkhead_policy::plugin::Plugin;
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use crate::audit::{Entry, Event};
use crate::call::ledger::{self, Ledger};
use crate::call::{Call, Request, Subject};
use crate::refusal::Refusal;
use crate::registry::{Registry, Snapshot};
use crate::runtime::native::Native;
use crate::runtime::{Residents, Runner, export};
use crate::watched_log;
use crate::wit::ErrorKind;
use crate::wit::handler::Finding;
pub use tool::{Awaited, ToolResult};

/// How long a call waits for an edit of its plugin's settings to settle.
const SETTLING_PATIENCE: Duration = Duration::from_secs(3);

static CALLS: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

pub async fn all_calls_ended() {
    CALLS.close();
    CALLS.wait().await;
}

#[derive(Clone)]
pub struct Pipeline {
    pub registry: Arc<Registry>,
    residents: Arc<Residents>,
    expects_calls: Arc<AtomicBool>,
    native: Option<Arc<dyn Native>>,
}

/// One kind of request.
trait Work: Send + 'static {
    type Answer: Send + 'static;
    const EVENT: Event;

    fn route(&self, snapshot: &Snapshot) -> Result<Route, Refused>;

    /// `index` is that of the route.
    fn run(self, index: usize, runner: &mut Runner, call: Call) -> Result<Self::Answer, Refusal>;

    fn is_error(_: &Self::Answer) -> bool {
        false
    }
}

/// Who answers a request.
struct Route {
    plugin: Arc<Plugin>,
    /// The name for the audit log.
    name: Option<String>,
    /// The place of the tool, resource or prompt in the manifest.
    index: usize,
}

struct Refused {
    refusal: Refusal,
    /// Unless the request named nothing that a plugin has or had.
    package: Option<Arc<Package>>,
    name: Option<String>,
}

/// How a call's thread ended.
enum Attempt<W: Work> {
    Ran(Result<W::Answer, Refusal>),
    /// The plugin's grants changed while the call waited, so it must be routed again.
    Stale(W, Request),
}

impl Pipeline {
    pub fn new(registry: Registry) -> Self {
        Self { registry: registry.into(), residents: Arc::default(), expects_calls: Arc::default(), native: None }
    }

    /// For an author's test, whose own process stands in for the code of the one plugin that is served.
    pub fn with_native(registry: Registry, native: Arc<dyn Native>) -> Self {
        Self { native: Some(native), ..Self::new(registry) }
    }

    /// Asks a plugin to test its own setup and backend.
    pub async fn check(&self, plugin: &str) -> Result<Vec<Finding>, Refusal> {
        self.dispatch(Check(plugin.into()), Request::default()).await.map_err(|refused| refused.refusal)
    }

    /// Routes by the current snapshot. Only the call's own thread looks at the disk, and it finds out if that was stale.
    async fn dispatch<W: Work>(&self, mut work: W, mut request: Request) -> Result<W::Answer, Refused> {
        let (_under_way, started) = (CALLS.token(), Instant::now());
        loop {
            let route = match work.route(&self.registry.current()) {
                Ok(route) => Ok(route),
                Err(_) => work.route(&*self.registry.fresh().await),
            };
            let route = match route {
                Ok(route) => route,
                Err(refused) => return Err(self.turn_away(W::EVENT, &request, refused).await),
            };
            match self.attempt(&route, work, request, started).await {
                Attempt::Ran(outcome) => return outcome.map_err(|refusal| route.refused(refusal)),
                Attempt::Stale(same_work, same_request) => (work, request) = (same_work, same_request),
            }
        }
    }

    /// Waits for the plugin's turn, then does the work on a thread of its own. That thread also writes the audit
    /// record, so that it is written even if the caller has gone.
    async fn attempt<W: Work>(&self, route: &Route, work: W, request: Request, started: Instant) -> Attempt<W> {
        let (resident, index) = (self.residents.of(&route.plugin), route.index);
        let turn = request.cancellation.run_until_cancelled(resident.turn()).await;
        let turn = match turn.unwrap_or_else(|| Err(Refusal::cancelled())) {
            Ok(turn) => turn,
            Err(refusal) => {
                return Attempt::Ran(Err(self.turn_away(W::EVENT, &request, route.refused(refusal)).await.refusal));
            }
        };
        let subject =
            Subject { event: W::EVENT, name: route.name.clone(), tool: (W::EVENT == Event::Call).then_some(index) };
        let (registry, under_way, (reply, attempt)) = (self.registry.clone(), CALLS.token(), oneshot::channel());
        let native = self.native.clone();
        tokio::task::spawn_blocking(move || {
            let settled = match is_still_served(&registry, &resident.plugin) {
                Ok(false) => return drop(reply.send(Attempt::Stale(work, request))),
                settled => settled,
            };
            let entry = subject.audit_entry(Some(resident.plugin.name()), &request, "");
            let (ledger, mut runner) = (Arc::new(Ledger::new(registry.witness(entry))), Runner::new(resident, native));
            let mut outcome = settled.and_then(|_| registry.audit_is_ready()).and_then(|()| {
                let call = runner.new_call(registry.clone(), request, subject, ledger.clone());
                call.check()?;
                let run = AssertUnwindSafe(|| work.run(index, &mut runner, call));
                panic::catch_unwind(run).unwrap_or_else(|_| Err(host_failure()))
            });
            let (word, reference) = match &outcome {
                Ok(answer) => (if W::is_error(answer) { "error" } else { "ok" }, None),
                Err(refusal) => (refusal.code.names().0, refusal.reference.clone()),
            };
            ledger.settle(&registry.home, word == "ok");
            let summary = ledger.witness.summary(word);
            if let Err(refusal) = &mut outcome {
                ledger::add_changes(refusal, &summary.targets);
                refusal
                    .link
                    .take_if(|_| summary.omitted.changes > 0 || summary.targets.iter().any(|touch| touch.change));
                let name = summary.name.as_deref().unwrap_or("check");
                watched_log::write(&runner.resident.plugin, &format!("{name} ended with {word}: {refusal}"));
            }
            let microseconds = Some(started.elapsed().as_micros() as u64);
            ledger.witness.record(Entry { reference, microseconds, ..summary });
            drop((under_way, turn));
            _ = reply.send(Attempt::Ran(outcome));
            runner.get_ready_for_next();
        });
        attempt.await.unwrap_or_else(|_| Attempt::Ran(Err(host_failure())))
    }

    /// Records a refusal that no plugin was run for.
    async fn turn_away(&self, event: Event, request: &Request, refused: Refused) -> Refused {
        let (subject, plugin) = (Subject { event, name: refused.name.clone(), tool: None }, refused.package.as_ref());
        let entry = subject.audit_entry(plugin.map(|package| package.name()), request, refused.refusal.code.names().0);
        let registry = self.registry.clone();
        _ = tokio::task::spawn_blocking(move || registry.audit(entry)).await;
        refused
    }
}

/// Only a plugin knows which of two values of a setting allows less, so it does not run while one is being edited.
fn is_still_served(registry: &Registry, plugin: &Arc<Plugin>) -> Result<bool, Refusal> {
    let start = Instant::now();
    while registry.look().serves(plugin) {
        let Some(setting) = &plugin.grants.settings.undecided else { return Ok(true) };
        if start.elapsed() > SETTLING_PATIENCE {
            let message = format!("settings.{setting} of {} is being edited; try again in a moment", plugin.name());
            return Err(Refusal::new(ErrorKind::NotGranted, message));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(false)
}

fn host_failure() -> Refusal {
    Refusal::new(ErrorKind::Failed, "Bulkhead itself failed in this call; its stderr says where")
}

impl Route {
    fn refused(&self, refusal: Refusal) -> Refused {
        Refused { refusal, package: Some(self.plugin.package.clone()), name: self.name.clone() }
    }
}

impl Refused {
    fn unknown(kind: ErrorKind, message: String) -> Self {
        Self { refusal: Refusal::new(kind, message), package: None, name: None }
    }
}

struct Check(String);

impl Work for Check {
    type Answer = Vec<Finding>;
    const EVENT: Event = Event::Check;

    fn route(&self, snapshot: &Snapshot) -> Result<Route, Refused> {
        let gone = || Refused::unknown(ErrorKind::NotGranted, format!("{} is no longer served", self.0));
        Ok(Route { plugin: snapshot.served.plugin(&self.0).ok_or_else(gone)?.clone(), name: None, index: 0 })
    }

    fn run(self, _: usize, runner: &mut Runner, call: Call) -> Result<Vec<Finding>, Refusal> {
        Ok(runner.run(call, export::Check {})?.1)
    }
}
