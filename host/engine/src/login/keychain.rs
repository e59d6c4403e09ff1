//! The system's keychain holds the key that seals a login. The tokens themselves change too often for it, can be too
//! long for Windows', and must be saved even if it locks while they are being renewed.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Context, Result};
use keyring::Entry;

const SERVICE: &str = "bulkhead";

pub type Key = [u8; 32];

/// A keychain may ask its user each time that it is read.
static READ: Mutex<BTreeMap<String, Key>> = Mutex::new(BTreeMap::new());

pub fn make_key(login: &str) -> Result<()> {
    Ok(Entry::new(SERVICE, login)?.set_password(&hex::encode(bulkhead_signing::random_bytes::<32>()))?)
}

pub fn key(login: &str) -> Result<Key> {
    let mut read = READ.lock().unwrap();
    if let Some(key) = read.get(login) {
        return Ok(*key);
    }
    let text = Entry::new(SERVICE, login).and_then(|entry| entry.get_password());
    let key = hex::FromHex::from_hex(text.context("cannot read its key from the keychain, which may be locked")?)?;
    Ok(*read.entry(login.into()).or_insert(key))
}

pub fn erase_key(login: &str) -> Result<()> {
    match Entry::new(SERVICE, login)?.delete_credential() {
        Err(keyring::Error::NoEntry) => Ok(()),
        erased => Ok(erased?),
    }
}
