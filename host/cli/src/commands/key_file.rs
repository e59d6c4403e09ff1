//! Key files, as people make and name them.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use bulkhead_signing::{PublicKey, SecretKey};
use bulkhead_sys::{files, paths, private};

use super::terminal::Terminal;

/// Makes a private key, which only its owner can read.
pub fn generate(file: &Path, no_passphrase: bool) -> Result<PublicKey> {
    ensure!(file.symlink_metadata().is_err(), "{} exists, and is not overwritten; choose another file", file.display());
    let passphrase = match no_passphrase {
        true => None,
        false => Some(Terminal::open("for a key without a passphrase, pass --no-passphrase")?.ask_new_passphrase()?),
    };
    let key = SecretKey::generate();
    files::write_atomically(file, key.to_pem(passphrase.as_deref()).as_bytes())
        .with_context(|| format!("cannot write {}", file.display()))?;
    Ok(key.public())
}

/// A private key's file, read and checked but not yet unlocked.
pub struct LockedKey {
    name: String,
    pem: String,
}

impl LockedKey {
    pub fn read(file: &Path) -> Result<Self> {
        Ok(Self { name: file.display().to_string(), pem: plain_text(&private::read(file)?) })
    }

    pub fn unlock(&self) -> Result<SecretKey> {
        let ask =
            || Terminal::open("the key has a passphrase")?.ask_passphrase(&format!("Passphrase for {}: ", self.name));
        let passphrase = SecretKey::needs_passphrase(&self.pem).then(ask).transpose()?;
        SecretKey::from_pem(&self.pem, passphrase.as_deref()).with_context(|| format!("cannot use {}", self.name))
    }
}

/// A public key from the command line: `ed25519:…`, or a file that holds that or PEM.
pub fn public_key(argument: &str) -> Result<PublicKey> {
    if argument.starts_with("ed25519:") {
        return Ok(argument.parse()?);
    }
    let bytes = std::fs::read(paths::absolute(Path::new(argument))?);
    let text = plain_text(&bytes.with_context(|| format!("{argument} is neither `ed25519:…` nor a readable file"))?);
    ensure!(!text.contains("PRIVATE KEY"), "{argument} is a private key; give its public half");
    text.parse().or_else(|_| PublicKey::from_pem(&text)).with_context(|| format!("cannot use {argument}"))
}

fn plain_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').trim().into()
}
