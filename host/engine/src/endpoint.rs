//! The way to one origin, for a plugin's own requests and for those of its programs.

mod body;
mod passes;
mod rate;
mod reply;
mod request;
mod session;
mod unpacking;

use std::collections::BTreeMap;
use std::sync::Arc;

use bulkhead_policy::kinds::endpoints::Binding;
use bulkhead_policy::plugin::Plugin;
use tokio::sync::Mutex;

use crate::wit::Error;
pub(crate) use body::{Body, Piece};
pub(crate) use reply::{Reply, ReplyLimit};
pub(crate) use request::{Checked, is_reserved_header, open_routes, refused_target};
pub use session::Session;

/// The session that each of a plugin's endpoints used last.
pub(crate) struct Sessions(BTreeMap<String, Mutex<Option<Arc<Session>>>>);

impl Sessions {
    pub fn new(plugin: &Plugin) -> Self {
        Self(plugin.grants.endpoints.bound().keys().map(|slot| (slot.clone(), Mutex::default())).collect())
    }

    /// Credentials are read on first use, and again once their file has changed or they are spent.
    pub async fn current(&self, slot: &str, binding: &Binding) -> Result<Arc<Session>, Error> {
        let mut last = self.0[slot].lock().await;
        match &*last {
            Some(session) if session.is_current() => Ok(session.clone()),
            earlier => {
                let session = Session::open(binding, earlier.as_deref()).await?;
                Ok(last.insert(session.into()).clone())
            }
        }
    }
}
