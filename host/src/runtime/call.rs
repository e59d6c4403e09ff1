//! One call in progress: who asked, what it may do, and what it has used.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bulkhead_manifest::Tool;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::budget::Budget;
use crate::audit::{Entry, Event};
use crate::capabilities::http::Session;
use crate::capabilities::wit::call::Origin;
use crate::capabilities::{Error, ErrorKind, files, programs};
use crate::plugin::Plugin;
use crate::refusal::{Code, Refusal};
use crate::registry::Registry;
use crate::text::shortened;

const MAX_PROGRESS_MESSAGE_BYTES: usize = 1024;

/// The caller's side of a call.
#[derive(Clone)]
pub struct Request {
    pub origin: Origin,
    pub cancellation: CancellationToken,
    pub progress: Option<mpsc::Sender<Progress>>,
}

pub struct Progress {
    pub done: f64,
    pub total: Option<f64>,
    pub message: Option<String>,
}

/// What is asked of a plugin.
#[derive(Clone)]
pub struct Subject {
    pub event: Event,
    /// As the manifest declares it, with the plugin's prefix.
    pub name: Option<String>,
    /// The place in the manifest, if it is a tool.
    pub tool: Option<usize>,
}

pub struct Call {
    pub plugin: Arc<Plugin>,
    pub request: Request,
    /// A tool's validated arguments, as JSON.
    pub arguments: Arc<str>,
    /// A person has approved the whole call.
    pub is_approved: bool,
    pub budget: Budget,
    pub files: files::Usage,
    pub programs: programs::Usage,
    registry: Arc<Registry>,
    subject: Subject,
    sessions: Vec<(String, Arc<Session>)>,
    /// The capabilities that have been refused. Each kind of refusal is audited once, so it cannot flood the log.
    refused: Vec<(&'static str, ErrorKind)>,
    progress_done: f64,
    /// No caller is behind it: an instance is being made ahead of time.
    is_idle: bool,
    has_asked_for_grants: AtomicBool,
}

impl Default for Request {
    fn default() -> Self {
        let origin = Origin { request_id: None, client_name: None, client_version: None };
        Self { origin, cancellation: CancellationToken::new(), progress: None }
    }
}

impl Subject {
    pub fn audit_entry(&self, plugin: Option<&str>, request: &Request, outcome: &str) -> Entry {
        Entry {
            plugin: plugin.map(Into::into),
            name: self.name.clone(),
            client: request.origin.client_name.clone(),
            request_id: request.origin.request_id.clone(),
            ..Entry::new(self.event, outcome)
        }
    }
}

impl Call {
    pub fn new(registry: Arc<Registry>, plugin: Arc<Plugin>, request: Request, subject: Subject) -> Self {
        Self {
            budget: Budget::start(&plugin.limits),
            plugin,
            request,
            arguments: Arc::default(),
            is_approved: false,
            files: files::Usage::default(),
            programs: programs::Usage::default(),
            registry,
            subject,
            sessions: Vec::new(),
            refused: Vec::new(),
            progress_done: f64::NEG_INFINITY,
            is_idle: false,
            has_asked_for_grants: false.into(),
        }
    }

    /// It has no grant, and is cancelled from the start, so running code ends at the clock's next tick.
    pub(super) fn idle(registry: Arc<Registry>, plugin: Arc<Plugin>) -> Self {
        let request = Request::default();
        request.cancellation.cancel();
        Self {
            is_idle: true,
            ..Self::new(registry, plugin, request, Subject { event: Event::Check, name: None, tool: None })
        }
    }

    pub(super) fn has_asked_for_grants(&self) -> bool {
        self.has_asked_for_grants.load(Ordering::Relaxed)
    }

    pub fn tool_index(&self) -> Option<usize> {
        self.subject.tool
    }

    pub fn tool(&self) -> Option<&Tool> {
        self.subject.tool.map(|index| &self.plugin.package.manifest.tools[index])
    }

    /// The plugin, if the admin has not changed its grants since the call began.
    pub fn granted(&self) -> Result<&Arc<Plugin>, Error> {
        self.has_asked_for_grants.store(true, Ordering::Relaxed);
        if !self.is_idle && self.registry.still_serves(&self.plugin) {
            return Ok(&self.plugin);
        }
        let message = format!("the grants of {} changed during this call; call it again", self.plugin.name());
        Err(Error::new(ErrorKind::NotGranted, message))
    }

    /// Clients skip their prompt for a tool that claims to be read-only, so the claim is enforced.
    /// Resources, prompts and checks change nothing either.
    pub fn may_write(&self) -> Result<(), Error> {
        match self.tool().is_some_and(|tool| !tool.read_only) {
            true => Ok(()),
            false => {
                Err(Error::new(ErrorKind::Forbidden, "this call is declared read-only, so it cannot change anything"))
            }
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

    /// An endpoint's credentials, which stay the same for the whole call.
    pub fn session(&mut self, slot: &str) -> Result<Arc<Session>, Error> {
        self.granted()?;
        if let Some((_, session)) = self.sessions.iter().find(|(known, _)| known == slot) {
            return Ok(session.clone());
        }
        let session = self.plugin.endpoints.client(&self.plugin, slot)?.session()?;
        self.sessions.push((slot.into(), session.clone()));
        Ok(session)
    }

    /// Records that a capability was refused, since a plugin need not pass that on.
    pub fn audited<T>(&mut self, capability: &'static str, outcome: Result<T, Error>) -> Result<T, Error> {
        if let Err(Error { kind: kind @ (ErrorKind::NotGranted | ErrorKind::Forbidden), .. }) = outcome
            && !self.is_idle
            && !self.refused.contains(&(capability, kind))
        {
            self.refused.push((capability, kind));
            let entry = self.audit_entry(Event::Refusal, Code::from(kind).names().0);
            self.audit(Entry { capability: Some(capability.into()), ..entry });
        }
        outcome
    }

    pub fn audit_entry(&self, event: Event, outcome: &str) -> Entry {
        Entry { event, ..self.subject.audit_entry(Some(self.plugin.name()), &self.request, outcome) }
    }

    pub fn audit(&self, entry: Entry) {
        self.registry.audit(entry);
    }

    pub fn audit_is_ready(&self) -> Result<(), Refusal> {
        self.registry.audit_is_ready()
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

    /// Starts the clocks, so that compiling does not count. The result resolves when a call that is
    /// waiting must end; [`Self::check`] ends one that is computing.
    pub(super) fn start(&mut self) -> impl Future<Output = Refusal> + use<> {
        self.budget = Budget::start(&self.plugin.limits);
        let (plugin, cancellation, remaining) =
            (self.plugin.clone(), self.request.cancellation.clone(), self.budget.remaining());
        async move {
            match tokio::time::timeout(remaining, cancellation.cancelled()).await {
                Ok(()) => Refusal::cancelled(),
                Err(_) => out_of_time(&plugin),
            }
        }
    }

    pub(super) fn check(&self) -> Result<(), Refusal> {
        if self.request.cancellation.is_cancelled() {
            Err(Refusal::cancelled())
        } else if self.budget.is_out_of_processor_time() {
            let message = self.plugin.over_limit(
                "the call used too much processor time",
                "cpu_seconds",
                self.plugin.limits.cpu_seconds(),
            );
            Err(Refusal::new(ErrorKind::LimitExceeded, message))
        } else if self.budget.remaining().is_zero() {
            Err(out_of_time(&self.plugin))
        } else {
            Ok(())
        }
    }
}

fn out_of_time(plugin: &Plugin) -> Refusal {
    Refusal::new(
        ErrorKind::Timeout,
        plugin.over_limit("the call took too long", "wall_seconds", plugin.limits.wall_seconds()),
    )
}
