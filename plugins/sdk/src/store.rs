//! The plugin's private, durable key-value store. Values are kept as JSON.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;
use crate::host::store as host;
pub use crate::host::store::{delete, keys};

pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>, Error> {
    host::get(key)?.map(|bytes| decode(key, &bytes)).transpose()
}

pub fn set(key: &str, value: &impl Serialize) -> Result<(), Error> {
    host::set(key, &encode(value)?)
}

/// Like [`set`], without waiting for the disk. A power cut may bring back the value before.
pub fn set_lightly(key: &str, value: &impl Serialize) -> Result<(), Error> {
    host::set_lightly(key, &encode(value)?)
}

/// Changes a value without losing another call's write, and returns the new one. `change` runs
/// again if it was overtaken. `None` stands for an absent key.
pub fn update<T: Serialize + DeserializeOwned, E: From<Error>>(
    key: &str,
    mut change: impl FnMut(Option<T>) -> Result<Option<T>, E>,
) -> Result<Option<T>, E> {
    loop {
        let stored = host::get(key)?;
        let changed = change(stored.as_deref().map(|bytes| decode(key, bytes)).transpose()?)?;
        let encoded = changed.as_ref().map(encode).transpose()?;
        if host::swap(key, stored.as_deref(), encoded.as_deref())? {
            return Ok(changed);
        }
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    serde_json::to_vec(value).map_err(|error| Error::failed(format!("cannot store this value: {error}")))
}

fn decode<T: DeserializeOwned>(key: &str, bytes: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(bytes)
        .map_err(|error| Error::failed(format!("the stored value `{key}` is unreadable: {error}")))
}
