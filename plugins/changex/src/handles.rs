//! What each handle stands for. Handles are stored, so they outlive this instance and this server.

use bulkhead_sdk::{Error, store, system};
use serde::{Deserialize, Serialize};

const KEY: &str = "handles.v1";
const KEPT: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
pub struct Handle {
    pub id: String,
    pub path: String,
    pub session_id: String,
    pub opener: Opener,
}

/// What the caller of `open_tracked` said about itself.
#[derive(Clone, Serialize, Deserialize)]
pub struct Opener {
    pub author: Option<String>,
    pub agent: Option<String>,
    pub vendor: Option<String>,
}

impl Handle {
    pub fn issue(path: &str, session_id: &str, opener: Opener) -> Result<Self, Error> {
        let id = hex::encode(system::random_bytes::<16>());
        let handle = Self { id, path: path.into(), session_id: session_id.into(), opener };
        store::update::<Vec<Self>, Error>(KEY, |known| {
            Ok(Some([handle.clone()].into_iter().chain(known.into_iter().flatten()).take(KEPT).collect()))
        })?;
        Ok(handle)
    }

    pub fn forget(id: &str) -> Result<(), Error> {
        store::update::<Vec<Self>, Error>(KEY, |known| {
            Ok(Some(known.into_iter().flatten().filter(|handle| handle.id != id).collect()))
        })?;
        Ok(())
    }

    pub fn look_up(id: &str) -> Result<Option<Self>, Error> {
        Ok(store::get::<Vec<Self>>(KEY)?.into_iter().flatten().find(|handle| handle.id == id))
    }
}
