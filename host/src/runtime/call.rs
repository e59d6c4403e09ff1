//! One call in progress: who asked, what it may do, and what it has used.

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::budget::Budget;
use crate::capabilities::wit::call::Origin;
use crate::capabilities::{Error, ErrorKind, files};
use crate::plugin::Plugin;
use crate::refusal::Refusal;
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

/// Clients skip their prompt for a tool that claims to be read-only, so the claim is enforced.
#[derive(Debug, Clone, Copy)]
pub struct Authority {
    pub may_write: bool,
}

pub struct Call {
    pub plugin: Arc<Plugin>,
    pub request: Request,
    pub budget: Budget,
    pub files: files::Usage,
    registry: Arc<Registry>,
    authority: Authority,
    progress_done: f64,
}

impl Default for Request {
    fn default() -> Self {
        let origin = Origin { request_id: None, client_name: None, client_version: None };
        Self { origin, cancellation: CancellationToken::new(), progress: None }
    }
}

impl Call {
    pub fn new(registry: Arc<Registry>, plugin: Arc<Plugin>, request: Request, authority: Authority) -> Self {
        let budget = Budget::start(&plugin.limits);
        Self {
            plugin,
            request,
            budget,
            files: files::Usage::default(),
            registry,
            authority,
            progress_done: f64::NEG_INFINITY,
        }
    }

    /// The plugin, if the admin has not changed its grants since the call began.
    pub fn granted(&self) -> Result<&Arc<Plugin>, Error> {
        if self.registry.still_serves(&self.plugin) {
            return Ok(&self.plugin);
        }
        let message = format!("the grants of {} changed during this call; call it again", self.plugin.name());
        Err(Error::new(ErrorKind::NotGranted, message))
    }

    pub fn may_write(&self) -> Result<(), Error> {
        match self.authority.may_write {
            true => Ok(()),
            false => {
                Err(Error::new(ErrorKind::Forbidden, "this call is declared read-only, so it cannot change anything"))
            }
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
