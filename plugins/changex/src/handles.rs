//! What each handle stands for. Handles are stored, so they outlive this instance and this server.

use bulkhead_sdk::{Error, call, store, system};
use serde::{Deserialize, Serialize};

use crate::document::Document;
use crate::session::DEFAULT_AUTHOR;

const KEY: &str = "handles.v1";
const KEPT: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
pub struct Handle {
    pub id: String,
    pub path: String,
    pub session_id: String,
    pub opener: Opener,
    /// The version of the source that the caller knows of.
    pub baseline: Option<String>,
    /// Set from when the source changed until the caller has read it again, as the ids may have shifted.
    #[serde(default)]
    pub has_stale_ids: bool,
    #[serde(default)]
    pub has_no_journal: bool,
    /// The only one who may use it, on a server that lets several people in.
    pub person: Option<String>,
}

/// What the caller of `open_tracked` said about itself.
#[derive(Clone, Serialize, Deserialize)]
pub struct Opener {
    pub author: Option<String>,
    pub agent: Option<String>,
    pub vendor: Option<String>,
}

impl Opener {
    /// The name on new revisions.
    pub fn name(&self) -> &str {
        self.author.as_deref().or(self.agent.as_deref()).unwrap_or(DEFAULT_AUTHOR)
    }
}

impl Handle {
    pub fn issue(document: &Document, opener: Opener) -> Result<Self, Error> {
        let id = hex::encode(system::random_bytes::<16>());
        let handle = Self {
            id,
            path: document.path().into(),
            session_id: document.session_id().into(),
            opener,
            baseline: Some(document.baseline_sha256().into()),
            has_stale_ids: false,
            has_no_journal: document.journal_path.is_none(),
            person: call::person_id(),
        };
        store::update::<Vec<Self>, Error>(KEY, |known| {
            Ok(Some([handle.clone()].into_iter().chain(known.into_iter().flatten()).take(KEPT).collect()))
        })?;
        Ok(handle)
    }

    pub fn is_callers(&self) -> bool {
        self.person == call::person_id()
    }

    pub fn keep(&self) -> Result<(), Error> {
        store::update::<Vec<Self>, Error>(KEY, |known| {
            Ok(Some(
                known
                    .into_iter()
                    .flatten()
                    .map(|handle| if handle.id == self.id { self.clone() } else { handle })
                    .collect(),
            ))
        })?;
        Ok(())
    }

    pub fn forget(id: &str) -> Result<(), Error> {
        store::update::<Vec<Self>, Error>(KEY, |known| {
            Ok(Some(known.into_iter().flatten().filter(|handle| handle.id != id).collect()))
        })?;
        Ok(())
    }

    pub fn look_up(id: &str) -> Result<Option<Self>, Error> {
        Ok(store::get::<Vec<Self>>(KEY)?.into_iter().flatten().find(|handle| handle.id == id && handle.is_callers()))
    }
}
