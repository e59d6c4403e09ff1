//! The caller's side of a call.

use std::sync::{Arc, OnceLock};

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::audit::{Entry, Event};
use crate::memory::Claim;
use crate::wit::call::Origin;

#[derive(Clone)]
pub struct Request {
    pub origin: Origin,
    /// Empty on the command line.
    pub client_id: String,
    pub person: Option<Person>,
    pub cancellation: CancellationToken,
    pub progress: Option<mpsc::Sender<Progress>>,
    pub delivery: Delivery,
    /// If the caller lasts long enough to show a review.
    pub reviews: Option<Arc<dyn Reviews>>,
}

pub trait Reviews: Send + Sync {
    /// Where a person can review one challenge.
    fn link(&self, reference: &str) -> Option<String>;
}

/// Whom an identity provider has vouched for.
#[derive(Debug, Clone, PartialEq)]
pub struct Person {
    /// A digest, for plugins.
    pub id: String,
    /// For the audit log and for approvers.
    pub name: String,
}

/// The caller keeps a copy of this until the answer is out. So long, the call's memory counts as used.
#[derive(Clone, Default)]
pub struct Delivery(Arc<OnceLock<Arc<Claim>>>);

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

impl Default for Request {
    fn default() -> Self {
        let origin = Origin { request_id: None, client_name: None, client_version: None };
        let (cancellation, delivery) = Default::default();
        Self { origin, client_id: String::new(), person: None, cancellation, progress: None, delivery, reviews: None }
    }
}

impl Delivery {
    pub(super) fn hold(&self, memory: Arc<Claim>) {
        _ = self.0.set(memory);
    }
}

impl Subject {
    pub fn audit_entry(&self, plugin: Option<&str>, request: &Request, outcome: &str) -> Entry {
        Entry {
            plugin: plugin.map(Into::into),
            name: self.name.clone(),
            client: request.origin.client_name.clone(),
            person: request.person.as_ref().map(|person| person.name.clone()),
            request_id: request.origin.request_id.clone(),
            ..Entry::new(self.event, outcome)
        }
    }
}
