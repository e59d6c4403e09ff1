//! The private file of one login, which all servers of a home share.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_sys::{files, locks, paths, private};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::{Deserialize, Serialize};

use super::{Login, Secret, keychain};

const FORMAT_VERSION: u32 = 1;
/// Longer than a renewal can take.
const LOCK_PATIENCE: Duration = Duration::from_secs(45);
const ROOM_BYTES: usize = 64 << 10;

pub struct Vault(PathBuf);

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Keychain,
    File,
}

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    id: String,
    #[serde(flatten)]
    kept: Kept,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "place", rename_all = "lowercase")]
enum Kept {
    /// A nonce and the ChaCha20-Poly1305 of the secret, in base64.
    Keychain {
        sealed: String,
    },
    File {
        secret: Secret,
    },
}

impl Vault {
    pub fn at(folder: &Path) -> Self {
        Self(folder.into())
    }

    /// Those of a slot, for whatever publisher and origin.
    pub fn all_in(slot_folder: &Path) -> impl Iterator<Item = Self> + use<> {
        paths::entries(slot_folder).into_iter().map(Self).filter(|vault| vault.file().exists())
    }

    pub fn file(&self) -> PathBuf {
        self.0.join("login.json")
    }

    /// Whoever changes a login holds this from the reading to the writing.
    pub fn lock(&self) -> Result<File> {
        Ok(locks::lock_folder_within(&self.0, LOCK_PATIENCE)?)
    }

    pub fn read(&self) -> Result<Option<Login>> {
        let Some(Record { id, kept, .. }) = self.record()? else { return Ok(None) };
        let (place, secret) = match kept {
            Kept::File { secret } => (Place::File, secret),
            Kept::Keychain { sealed } => {
                let (key, mut sealed) = (cipher(&id)?, BASE64_STANDARD.decode(sealed)?);
                let plain = sealed.split_first_chunk_mut().and_then(|(nonce, text)| {
                    key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), text).ok()
                });
                (Place::Keychain, serde_json::from_slice(plain.context("the keychain's key does not open it")?)?)
            }
        };
        Ok(Some(Login { id, place, secret }))
    }

    /// It is on disk when this returns.
    pub fn write(&self, Login { id, place, secret }: &Login) -> Result<()> {
        let kept = match place {
            Place::File => Kept::File { secret: secret.clone() },
            Place::Keychain => {
                let (nonce, mut text) = (bulkhead_signing::random_bytes::<NONCE_LEN>(), serde_json::to_vec(secret)?);
                let sealing =
                    cipher(id)?.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut text);
                sealing.ok().context("it is too long to be sealed")?;
                Kept::Keychain { sealed: BASE64_STANDARD.encode([&nonce[..], &text].concat()) }
            }
        };
        let record = serde_json::to_vec(&Record { format: FORMAT_VERSION, id: id.clone(), kept })?;
        files::write_atomically(&self.file(), &record)
            .with_context(|| format!("cannot write {}", self.file().display()))
    }

    /// Puts a new login in the place of any other.
    pub fn replace(&self, login: &Login) -> Result<()> {
        let _renewals_wait = self.lock()?;
        let earlier = self.record().ok().flatten();
        self.write(login).map(|()| earlier.iter().for_each(Record::erase_key))
    }

    /// Gives what it held, if that could still be read.
    pub fn erase(&self) -> Result<Option<Login>> {
        let _renewals_wait = self.lock()?;
        let (login, record) = (self.read().ok().flatten(), self.record().ok().flatten());
        files::remove(&self.file()).with_context(|| format!("cannot remove {}", self.file().display()))?;
        record.iter().for_each(Record::erase_key);
        Ok(login)
    }

    pub(super) fn check_room(&self) -> Result<()> {
        files::check_room(&self.0, ROOM_BYTES).context("the disk has no room for a new token; free some space")
    }

    fn record(&self) -> Result<Option<Record>> {
        let file = self.file();
        if !file.exists() {
            return Ok(None);
        }
        // The parser's message could quote a token.
        let record = serde_json::from_slice::<Record>(&private::read(&file)?).ok();
        let record = record.with_context(|| format!("{} is damaged", file.display()))?;
        ensure!(record.format == FORMAT_VERSION, "a newer Bulkhead has written {}; upgrade this one", file.display());
        Ok(Some(record))
    }
}

impl Record {
    /// A key that stays behind opens nothing.
    fn erase_key(&self) {
        if let Kept::Keychain { .. } = self.kept {
            _ = keychain::erase_key(&self.id);
        }
    }
}

fn cipher(login: &str) -> Result<LessSafeKey> {
    Ok(LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, &keychain::key(login)?).expect("the key has 32 bytes")))
}
