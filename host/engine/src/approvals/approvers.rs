//! The people who may approve: one public key or passkey each, in a file of their name.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fmt, fs};

use anyhow::{Context, Error, Result, ensure};
use bulkhead_policy::ceiling::Ceiling;
use bulkhead_policy::home::Home;
use bulkhead_policy::text::unknown;
use bulkhead_signing::passkey::{Bytes, Passkey};
use bulkhead_signing::{Digest, PublicKey, approval, passkey_proof};
use bulkhead_sys::{files, paths, private};
use jiff::Timestamp;

const KEY_SUFFIX: &str = ".pub";
const PASSKEY_SUFFIX: &str = ".passkey";

pub struct Approvers(Home);

#[derive(Clone, PartialEq)]
pub enum ApproverKey {
    Terminal(PublicKey),
    Passkey(Passkey),
}

/// A proof that is good, unless its nonce has been used.
pub struct Signature {
    pub approver: String,
    pub nonce: [u8; 24],
    /// Of the page on which a passkey gave it.
    pub origin: Option<String>,
}

impl Approvers {
    pub fn new(home: &Home) -> Self {
        Self(home.clone())
    }

    /// Even those whom the machine's policy does not allow.
    pub fn all(&self) -> Result<BTreeMap<String, ApproverKey>> {
        private::ensure_folder(&self.0.approvers())?;
        let mut approvers = BTreeMap::new();
        for entry in fs::read_dir(self.0.approvers())? {
            let file = entry?.path();
            let place = || file.display().to_string();
            if let Some(name) = paths::name(&file).strip_suffix(KEY_SUFFIX) {
                let key = PublicKey::from_pem(&String::from_utf8_lossy(&private::read(&file)?)).with_context(place)?;
                approvers.insert(name.to_owned(), ApproverKey::Terminal(key));
            } else if let Some(name) = paths::name(&file).strip_suffix(PASSKEY_SUFFIX) {
                let passkey = serde_json::from_slice(&private::read(&file)?).with_context(place)?;
                approvers.insert(name.to_owned(), ApproverKey::Passkey(passkey));
            }
        }
        Ok(approvers)
    }

    pub fn passkey_ids(&self) -> Result<Vec<Bytes>> {
        Ok(self.all()?.values().filter_map(ApproverKey::passkey).map(|passkey| passkey.id.clone()).collect())
    }

    /// Fails if the machine's policy does not let this key approve.
    pub fn check_allowed(&self, key: &ApproverKey) -> Result<()> {
        Ceiling::of(&self.0)?
            .iter()
            .try_for_each(|ceiling| ceiling.check_approver(&key.to_string()))
            .map_err(Error::msg)
    }

    /// Gives who has signed `challenge`, or why the proof is no good.
    pub fn verify(&self, proof: &[u8], challenge: Digest) -> Result<Result<Signature, String>> {
        let (approvers, now) = (self.all()?, Timestamp::now().as_second());
        let verified =
            match passkey_proof::verify(proof, challenge, approvers.values().filter_map(ApproverKey::passkey), now) {
                Some(verified) => verified
                    .map(|(claims, passkey)| (ApproverKey::Passkey(passkey.clone()), claims.nonce, Some(claims.origin)))
                    .map_err(|fault| fault.to_string()),
                None => approval::verify(
                    proof,
                    challenge,
                    &Vec::from_iter(approvers.values().filter_map(ApproverKey::terminal)),
                    now,
                )
                .map(|claims| (ApproverKey::Terminal(claims.approver), claims.nonce, None))
                .map_err(|fault| fault.to_string()),
            };
        Ok(verified.and_then(|(key, nonce, origin)| {
            self.check_allowed(&key).map_err(|fault| format!("{fault:#}"))?;
            let approver = approvers.into_iter().find_map(|(name, own)| (own == key).then_some(name));
            Ok(Signature { approver: approver.unwrap_or_default(), nonce, origin })
        }))
    }

    pub fn check_free(&self, name: &str) -> Result<()> {
        let is_allowed = |one: char| one.is_alphanumeric() || "-_.@".contains(one);
        ensure!(
            name.starts_with(char::is_alphanumeric) && name.chars().all(is_allowed),
            "an approver's name has only letters, digits and -_.@, and starts with a letter or digit"
        );
        ensure!(
            !self.all()?.contains_key(name),
            "the approver `{name}` exists; remove it first, or choose another name"
        );
        Ok(())
    }

    pub fn add(&self, name: &str, key: &ApproverKey) -> Result<()> {
        self.check_free(name)?;
        let contents = match key {
            ApproverKey::Terminal(key) => key.to_pem(),
            ApproverKey::Passkey(passkey) => serde_json::to_string(passkey)?,
        };
        Ok(files::write_atomically(&self.file(name, key), contents.as_bytes())?)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let approvers = self.all()?;
        let key = approvers.get(name).with_context(|| unknown("approver", name, approvers.keys()))?;
        Ok(fs::remove_file(self.file(name, key))?)
    }

    fn file(&self, name: &str, key: &ApproverKey) -> PathBuf {
        let suffix = if key.passkey().is_some() { PASSKEY_SUFFIX } else { KEY_SUFFIX };
        self.0.approvers().join(format!("{name}{suffix}"))
    }
}

impl ApproverKey {
    pub fn terminal(&self) -> Option<PublicKey> {
        if let Self::Terminal(key) = self { Some(*key) } else { None }
    }

    pub fn passkey(&self) -> Option<&Passkey> {
        if let Self::Passkey(passkey) = self { Some(passkey) } else { None }
    }
}

impl fmt::Display for ApproverKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Terminal(key) => key.fmt(formatter),
            Self::Passkey(passkey) => passkey.fmt(formatter),
        }
    }
}
