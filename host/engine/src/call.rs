//! One call in progress: who asked, what it may do, and what it has used.

mod budget;
pub(crate) mod ledger;
mod request;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bulkhead_confine::record::Record;
use bulkhead_manifest::Tool;
use bulkhead_policy::places::Places;
use bulkhead_policy::plugin::Plugin;
use bulkhead_policy::protected::Protected;
use bulkhead_policy::text::shortened;

use crate::approvals::Preview;
use crate::audit::Witness;
use crate::endpoint::{Session, Sessions};
use crate::memory::Claim;
use crate::refusal::Refusal;
use crate::registry::{Registry, Snapshot};
use crate::wit::handler::Media;
use crate::wit::{Error, ErrorKind};
use budget::Budget;
use ledger::Ledger;
pub(crate) use request::Subject;
pub use request::{Delivery, Person, Progress, Request, Reviews};

const MAX_PROGRESS_MESSAGE_BYTES: usize = 1024;
/// How often a call that waits for memory looks whether it is still wanted.
const MEMORY_PATIENCE: Duration = Duration::from_millis(20);

pub(crate) struct Call {
    pub plugin: Arc<Plugin>,
    pub registry: Arc<Registry>,
    pub request: Request,
    pub subject: Subject,
    /// A tool's validated arguments, as JSON.
    pub arguments: Arc<str>,
    /// A person has approved the whole call.
    pub is_approved: bool,
    pub previewed: Option<Previewed>,
    pub ledger: Arc<Ledger>,
    /// The jobs whose output the plugin has read.
    pub collected: Vec<Record>,
    /// What the host has to say of the call's programs and logins, should the call fail.
    pub remarks: Vec<String>,
    /// Images for its result.
    pub attached: Vec<Media>,
    pub budget: Budget,
    pub memory: Arc<Claim>,
    handed_over_bytes: AtomicU64,
    sessions: Arc<Sessions>,
    own_sessions: BTreeMap<String, Arc<Session>>,
    /// The protected paths as spelled, and where they lay when this call first asked.
    protected: Mutex<Option<(Arc<Protected>, Protected)>>,
    progress_done: f64,
}

/// What a plugin has told the approver, and the state that its call depends on.
pub(crate) struct Previewed {
    pub preview: Preview,
    pub state: Vec<u8>,
}

impl Call {
    pub fn new(
        registry: Arc<Registry>,
        plugin: Arc<Plugin>,
        sessions: Arc<Sessions>,
        memory: Arc<Claim>,
        request: Request,
        subject: Subject,
        ledger: Arc<Ledger>,
    ) -> Self {
        request.delivery.hold(memory.clone());
        Self {
            budget: Budget::start(&plugin.limits),
            plugin,
            registry,
            request,
            subject,
            arguments: Arc::default(),
            is_approved: false,
            previewed: None,
            ledger,
            collected: Vec::new(),
            remarks: Vec::new(),
            attached: Vec::new(),
            memory,
            handed_over_bytes: AtomicU64::new(0),
            sessions,
            own_sessions: BTreeMap::new(),
            protected: Mutex::default(),
            progress_done: f64::NEG_INFINITY,
        }
    }

    pub fn tool(&self) -> Option<&Tool> {
        self.subject.tool.map(|index| &self.plugin.manifest().tools[index])
    }

    pub fn witness(&self) -> &Witness {
        &self.ledger.witness
    }

    /// The plugin, if the admin has not changed its grants since the call began.
    pub fn granted(&self) -> Result<&Arc<Plugin>, Error> {
        self.still_served().map(|_| &self.plugin)
    }

    /// What the plugin reaches on disk, under the same condition.
    pub fn with_places<T, E: Into<Error>>(&self, work: impl FnOnce(Places) -> Result<T, E>) -> Result<T, Error> {
        let spelled = self.still_served()?.served.protected.clone();
        let mut known = self.protected.lock().unwrap();
        known.take_if(|(earlier, _)| *earlier != spelled);
        let (_, protected) = known.get_or_insert_with(|| (spelled.clone(), spelled.located(&self.registry.home)));
        work(Places { plugin: &self.plugin, protected }).map_err(Into::into)
    }

    fn still_served(&self) -> Result<Arc<Snapshot>, Error> {
        Some(self.registry.look()).filter(|snapshot| snapshot.serves(&self.plugin)).ok_or_else(|| {
            let message = format!("the grants of {} changed during this call; call it again", self.plugin.name());
            Error::new(ErrorKind::NotGranted, message)
        })
    }

    /// Clients skip their prompt for a tool that claims to be read-only, so the claim is enforced.
    /// Resources, prompts and checks change nothing either.
    pub fn may_write(&self) -> Result<(), Error> {
        match self.tool().is_some_and(|tool| !tool.read_only) {
            true => self.has_previewed(),
            false => {
                Err(Error::new(ErrorKind::Forbidden, "this call is declared read-only, so it cannot change anything"))
            }
        }
    }

    /// A tool with a preview runs unapproved until it has given that.
    pub fn has_previewed(&self) -> Result<(), Error> {
        match self.previewed.is_none() && self.tool().is_some_and(|tool| tool.preview) {
            true => Err(Error::new(
                ErrorKind::Forbidden,
                "this tool declares `preview`, so it can only read until it has given one",
            )),
            false => Ok(()),
        }
    }

    pub fn may_use_network(&self) -> Result<(), Error> {
        match self.tool().is_none_or(|tool| tool.open_world) {
            true => Ok(()),
            false => Err(Error::new(
                ErrorKind::Forbidden,
                "this tool is not declared `open_world`, so it cannot use the network",
            )),
        }
    }

    /// An endpoint's credentials. A call keeps them until they are spent, and never swaps those that were approved for
    /// someone else's.
    pub async fn session(&mut self, slot: &str) -> Result<Arc<Session>, Error> {
        let binding = self.granted()?.grants.endpoints.binding(slot, &self.plugin.advisor)?;
        let own = self.own_sessions.get(slot).cloned();
        if let Some(own) = own.clone().filter(|own| !own.is_spent()) {
            return Ok(own);
        }
        let current = self.sessions.current(slot, binding).await?;
        // A person may have taken their time to unlock a credential.
        self.granted()?;
        let session =
            own.filter(|own| own.fingerprint != current.fingerprint && self.ledger.has_proof()).unwrap_or(current);
        self.own_sessions.insert(slot.into(), session.clone());
        Ok(session)
    }

    /// Waits until the server can spare so much memory, which then counts for the rest of the call.
    pub fn claim_memory(&self, bytes: usize) -> Result<(), Refusal> {
        while !self.has_got_memory(bytes) {
            if self.budget.remaining().is_zero() {
                let message = "the call ran out of time while it waited for memory that the plugin's other calls \
                    hold. Make fewer calls at once, or raise `memory_mb` under [server] in the config";
                return Err(Refusal::new(ErrorKind::Timeout, message));
            }
            self.check()?;
        }
        Ok(())
    }

    /// A call that has done its work keeps its result, however long the wait.
    pub fn claim_memory_for_result(&self, bytes: usize) -> Result<(), Refusal> {
        while !self.has_got_memory(bytes) {
            if self.request.cancellation.is_cancelled() {
                return Err(Refusal::cancelled());
            }
        }
        Ok(())
    }

    fn has_got_memory(&self, bytes: usize) -> bool {
        self.memory.grow(bytes as u64, self.registry.current().memory_share_bytes(), MEMORY_PATIENCE)
    }

    /// Like [`Self::claim_memory`], for data that a capability is about to hand to the plugin. That counts until
    /// [`Self::release_handed_over`], as the host's copy lasts while the plugin makes room for its own.
    pub fn reserve_memory(&self, bytes: usize) -> Result<(), Error> {
        self.claim_memory(bytes).map_err(Refusal::into_error)?;
        self.handed_over_bytes.fetch_add(bytes as u64, Ordering::Relaxed);
        Ok(())
    }

    pub fn release_handed_over(&mut self) {
        if let bytes @ 1.. = std::mem::take(self.handed_over_bytes.get_mut()) {
            self.memory.shrink(bytes);
        }
    }

    /// MCP wants progress to grow. What a slow client cannot take is dropped.
    pub fn progress(&mut self, done: f64, total: Option<f64>, message: Option<&str>) {
        if let Some(listener) = self.request.progress.as_ref().filter(|_| done.is_finite() && done > self.progress_done)
        {
            self.progress_done = done;
            let message = message.map(|message| shortened(message, MAX_PROGRESS_MESSAGE_BYTES));
            _ = listener.try_send(Progress { done, total: total.filter(|total| total.is_finite()), message });
        }
    }

    /// The plugin has answered. A call that is cut off leaves a job's output for the next one.
    pub fn erase_collected(&mut self) {
        for job in self.collected.drain(..) {
            _ = job.collect();
        }
    }

    /// Sets the clocks back, so that compiling does not count.
    pub fn restart_clocks(&mut self) {
        self.budget = Budget::start(&self.plugin.limits);
    }

    /// Resolves when a call that is waiting must end. [`Self::check`] ends one that is computing.
    pub fn interrupted(&self) -> impl Future<Output = Refusal> + use<> {
        let (plugin, cancellation, remaining) =
            (self.plugin.clone(), self.request.cancellation.clone(), self.budget.remaining());
        async move {
            match tokio::time::timeout(remaining, cancellation.cancelled()).await {
                Ok(()) => Refusal::cancelled(),
                Err(_) => out_of_time(&plugin),
            }
        }
    }

    pub fn check(&self) -> Result<(), Refusal> {
        if self.request.cancellation.is_cancelled() {
            Err(Refusal::cancelled())
        } else if self.budget.is_out_of_processor_time() {
            let (what, limit) = ("the call used too much processor time", self.plugin.limits.cpu_seconds());
            Err(Refusal::new(ErrorKind::LimitExceeded, self.plugin.advisor.over_limit(what, "cpu_seconds", limit)))
        } else if self.budget.remaining().is_zero() {
            Err(out_of_time(&self.plugin))
        } else {
            Ok(())
        }
    }
}

/// Does `work` on this thread, unless the call is [`Call::interrupted`] first.
pub(crate) fn wait_for<T, E: From<Refusal>>(
    interrupted: impl Future<Output = Refusal>,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    tokio::runtime::Handle::current().block_on(async {
        tokio::select! {
            biased;
            outcome = work => outcome,
            refusal = interrupted => Err(refusal.into()),
        }
    })
}

fn out_of_time(plugin: &Plugin) -> Refusal {
    let message = plugin.advisor.over_limit("the call took too long", "wall_seconds", plugin.limits.wall_seconds());
    Refusal::new(ErrorKind::Timeout, message)
}
