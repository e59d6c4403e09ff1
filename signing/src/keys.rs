use std::fmt;
use std::str::FromStr;

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, LineEnding};
use serde::{Deserialize, Serialize};

const PREFIX: &str = "ed25519:";

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("a public key is `{PREFIX}` followed by 64 hex digits, or an Ed25519 public key in PEM form")]
    NotPublicKey,
    #[error("it is not an Ed25519 private key in PKCS#8 PEM form")]
    NotSecretKey,
    #[error("the passphrase is wrong, or the key is damaged")]
    WrongPassphrase,
}

/// An Ed25519 public key, written as `ed25519:` and 64 hex digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(pub(crate) [u8; 32]);

impl PublicKey {
    /// The form that `openssl pkey -pubout` writes.
    pub fn from_pem(pem: &str) -> Result<Self, KeyError> {
        VerifyingKey::from_public_key_pem(pem).map(|key| Self(key.to_bytes())).map_err(|_| KeyError::NotPublicKey)
    }

    pub fn to_pem(self) -> String {
        let key = ed25519_dalek::pkcs8::PublicKeyBytes(self.0);
        key.to_public_key_pem(LineEnding::LF).expect("every Ed25519 key has a PEM form")
    }

    pub(crate) fn verifies(&self, message: &[u8], signature: &[u8; 64]) -> bool {
        VerifyingKey::from_bytes(&self.0)
            .and_then(|key| key.verify_strict(message, &Signature::from_bytes(signature)))
            .is_ok()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{PREFIX}{}", hex::encode(self.0))
    }
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let digits = text.trim().strip_prefix(PREFIX).ok_or(KeyError::NotPublicKey)?;
        hex::FromHex::from_hex(digits).map(Self).map_err(|_| KeyError::NotPublicKey)
    }
}

impl TryFrom<String> for PublicKey {
    type Error = KeyError;

    fn try_from(text: String) -> Result<Self, KeyError> {
        text.parse()
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}

/// An Ed25519 private key. On disk it is PKCS#8 PEM, as `openssl genpkey -algorithm ed25519` writes.
pub struct SecretKey(SigningKey);

impl SecretKey {
    pub fn generate() -> Self {
        Self(SigningKey::from_bytes(&random_bytes()))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    pub fn needs_passphrase(pem: &str) -> bool {
        pem.contains("BEGIN ENCRYPTED PRIVATE KEY")
    }

    pub fn from_pem(pem: &str, passphrase: Option<&str>) -> Result<Self, KeyError> {
        match passphrase {
            Some(passphrase) => {
                SigningKey::from_pkcs8_encrypted_pem(pem, passphrase).map_err(|_| KeyError::WrongPassphrase)
            }
            None => SigningKey::from_pkcs8_pem(pem).map_err(|_| KeyError::NotSecretKey),
        }
        .map(Self)
    }

    pub fn to_pem(&self, passphrase: Option<&str>) -> String {
        // Without the public half this is PKCS#8 version 1, the only one that OpenSSL 3.0 reads.
        let key = ed25519_dalek::pkcs8::KeypairBytes { secret_key: self.0.to_bytes(), public_key: None };
        let pem = match passphrase {
            Some(passphrase) => key.to_pkcs8_encrypted_pem(passphrase, LineEnding::LF),
            None => key.to_pkcs8_pem(LineEnding::LF),
        };
        pem.expect("every Ed25519 key has a PKCS#8 form").to_string()
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }
}

pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system provides randomness");
    bytes
}
