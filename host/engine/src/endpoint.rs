//! The way to one origin, for a plugin's own requests and for those of its programs.

mod reply;
mod request;
mod session;

use std::collections::BTreeMap;
use std::sync::Arc;

use bulkhead_policy::kinds::endpoints::Binding;
use bulkhead_policy::plugin::Plugin;
use tokio::sync::Mutex;

use crate::wit::Error;
pub(crate) use reply::{Reply, ReplyLimit};
pub(crate) use request::{Checked, is_reserved_header, refused_target};
pub use session::{Session, client_builder};

/// The session that each of a plugin's endpoints used last.
pub(crate) struct Sessions(BTreeMap<String, Mutex<Option<Arc<Session>>>>);

impl Sessions {
    pub fn new(plugin: &Plugin) -> Self {
        Self(plugin.grants.endpoints.bound().keys().map(|slot| (slot.clone(), Mutex::default())).collect())
    }

    /// Credentials are read on first use, and again once their file has changed or the backend has rejected them.
    pub async fn current(&self, slot: &str, binding: &Binding) -> Result<Arc<Session>, Error> {
        let mut last = self.0[slot].lock().await;
        match &*last {
            Some(session) if session.is_current() => Ok(session.clone()),
            _ => Ok(last.insert(Session::open(binding).await?.into()).clone()),
        }
    }
}
