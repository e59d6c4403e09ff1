//! A change that is saved and not yet installed. Each client has its own, so none deploys another's.

use std::cmp::Reverse;

use bulkhead_sdk::{call, store, system};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::cluster::Cluster;
use super::package::Spec;
use crate::fault::{Code, Result};
use crate::values::Change;

const MAX_DRAFTS: usize = 10;
/// After this, its client is taken to have gone.
const RECENT: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Serialize, Deserialize)]
pub struct Draft {
    pub id: String,
    pub client: String,
    /// When it was begun, and when it was last added to.
    pub begun: Timestamp,
    pub saved: Timestamp,
    pub cluster: Option<Cluster>,
    /// The revision that the client had read.
    pub revision: Option<u32>,
    /// The SHA-256 of the config file, with this change in it.
    pub file: Option<String>,
    pub change: Change,
    /// It was installed, or has met a conflict. The next update starts afresh.
    pub is_closed: bool,
}

/// What a client has read of a package since its last update.
#[derive(Default, Serialize, Deserialize)]
pub struct Seen {
    pub revision: Option<u32>,
    pub file: Option<String>,
}

impl Draft {
    pub fn new(change: Change) -> Self {
        let (id, now) = (system::random_uuid().to_string(), system::now());
        Self {
            id,
            client: call::client_id(),
            begun: now,
            saved: now,
            cluster: None,
            revision: None,
            file: None,
            change,
            is_closed: false,
        }
    }

    /// Newest first.
    pub fn all(spec: &Spec) -> Result<Vec<Self>> {
        // Bulkhead 0.1 kept one parts config for all clients.
        if let Some(parts) = store::get(&spec.key("draft"))? {
            let draft = Self::new(Change { parts: Some(parts), ..Change::default() });
            Self { client: String::new(), saved: Timestamp::UNIX_EPOCH, ..draft }.save(spec)?;
            store::delete(&spec.key("draft"))?;
        }
        Ok(store::get(&spec.key("drafts"))?.unwrap_or_default())
    }

    pub fn own(spec: &Spec) -> Result<Option<Self>> {
        Ok(Self::all(spec)?.into_iter().find(|draft| draft.client == call::client_id()))
    }

    /// The client's own. One that has none, as after a restart, gets the last one unless that is in doubt.
    pub fn to_sync(spec: &Spec) -> Result<Option<Self>> {
        let mut all = Self::all(spec)?;
        if let Some(own) = all.iter().position(|draft| draft.client == call::client_id()) {
            return Ok(Some(all.swap_remove(own)));
        }
        if all.iter().any(|draft| draft.id != all[0].id && !draft.is_closed && draft.is_recent()) {
            return Err(Code::Conflict.because(format!(
                "Several clients have saved changes to {}, and this one has not. Send your update again, and then sync.",
                spec.id
            )));
        }
        Ok(all.into_iter().next())
    }

    pub fn is_recent(&self) -> bool {
        system::now().duration_since(self.saved) < RECENT
    }

    pub fn save(&self, spec: &Spec) -> Result<()> {
        Self::revise(&spec.key("drafts"), |all| {
            all.retain(|other| other.client != self.client);
            all.push(self.clone());
            all.sort_by_key(|draft| Reverse(draft.saved));
            all.truncate(MAX_DRAFTS);
        })
    }

    /// `key` is that of a release's drafts.
    pub fn close(key: &str, id: &str) -> Result<()> {
        Self::revise(key, |all| all.iter_mut().filter(|draft| draft.id == id).for_each(|draft| draft.is_closed = true))
    }

    fn revise(key: &str, change: impl Fn(&mut Vec<Self>)) -> Result<()> {
        store::update(key, |all| {
            let mut all = all.unwrap_or_default();
            change(&mut all);
            Ok(Some(all).filter(|all| !all.is_empty()))
        })
        .map(drop)
    }
}

impl Seen {
    pub fn note(&self, spec: &Spec) -> Result<()> {
        Ok(call::remember(&Self::key(spec), self)?)
    }

    pub fn take(spec: &Spec) -> Result<Self> {
        let seen = call::recall(&Self::key(spec)).unwrap_or_default();
        Self::default().note(spec)?;
        Ok(seen)
    }

    fn key(spec: &Spec) -> String {
        format!("{}/{}", spec.key("seen"), call::client_id())
    }
}
