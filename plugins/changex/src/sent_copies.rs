//! The bytes of saved copies, in the store under their SHA-256.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bulkhead_sdk::{Error, store};

use crate::docx::MAX_FILE_BYTES;
use crate::journal::sha256;
use crate::journal_file::DOCUMENTS;

/// The contents with this SHA-256, from the path or else from the store.
pub fn read(path: &str, wanted: &str) -> Option<Vec<u8>> {
    let at_path = DOCUMENTS.read_range(path, 0, Some(MAX_FILE_BYTES)).ok().filter(|bytes| sha256(bytes) == wanted);
    at_path.or_else(|| BASE64_STANDARD.decode(store::get::<String>(&key(wanted)).ok()??).ok())
}

pub fn keep(sha256: &str, bytes: &[u8]) -> Result<(), Error> {
    store::set_lightly(&key(sha256), &BASE64_STANDARD.encode(bytes))
}

pub fn forget_all_but(digests: &[&str]) -> Result<(), Error> {
    let kept: Vec<_> = digests.iter().map(|it| key(it)).collect();
    store::keys(&key(""))?.iter().filter(|key| !kept.contains(key)).try_for_each(|key| store::delete(key))
}

fn key(sha256: &str) -> String {
    format!("sent.v1/{sha256}")
}
