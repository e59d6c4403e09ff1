//! A passkey's public half, and the checks on what a browser sends for it (WebAuthn Level 3, sections 7.1 and 7.2).

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use p256::ecdsa::signature::Verifier;
use pkcs8::DecodePublicKey;
use rsa::traits::PublicKeyParts;
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::Digest;

/// The only name that a browser lets a page on loopback use passkeys under.
pub const RELYING_PARTY: &str = "localhost";
/// ES256, EdDSA and RS256, by their numbers in COSE. Windows Hello has only the last on many machines.
pub const ALGORITHMS: [i32; 3] = [-7, -8, -257];

const USER_PRESENT: u8 = 0x01;
const USER_VERIFIED: u8 = 0x04;
const MIN_RSA_BYTES: usize = 256;

/// In JSON it is base64url.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Bytes(pub Vec<u8>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Passkey {
    /// What its authenticator knows it by.
    pub id: Bytes,
    /// A SubjectPublicKeyInfo, in DER.
    public_key: Bytes,
}

/// What a browser gives for a new passkey.
#[derive(Deserialize)]
pub struct Creation {
    id: Bytes,
    public_key: Bytes,
    client_data: Bytes,
    authenticator_data: Bytes,
}

/// What a browser gives for a signature.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assertion {
    pub id: Bytes,
    client_data: Bytes,
    authenticator_data: Bytes,
    signature: Bytes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientData {
    #[serde(rename = "type")]
    kind: String,
    challenge: Bytes,
    origin: String,
    #[serde(default)]
    cross_origin: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum PasskeyError {
    #[error("the browser's answer is damaged")]
    Malformed,
    #[error("the passkey was used for another request")]
    OtherChallenge,
    #[error("the passkey was used on another page")]
    OtherOrigin,
    #[error("the passkey did not check who used it; it needs a fingerprint, a face or a PIN")]
    Unverified,
    #[error("the signature is not this passkey's")]
    BadSignature,
    #[error("the passkey's kind of key is not supported")]
    Unsupported,
}

enum Key {
    P256(p256::ecdsa::VerifyingKey),
    Ed25519(ed25519_dalek::VerifyingKey),
    Rsa(rsa::PublicKey),
}

impl Passkey {
    pub fn enrol(creation: Creation, challenge: &[u8], origin: &str) -> Result<Self, PasskeyError> {
        let Creation { id, public_key, client_data, authenticator_data } = creation;
        check_ceremony("webauthn.create", &client_data, &authenticator_data, challenge, origin)?;
        Key::read(&public_key).map(|_| Self { id, public_key })
    }

    pub(crate) fn verify(&self, assertion: &Assertion, challenge: &[u8], origin: &str) -> Result<(), PasskeyError> {
        let Assertion { client_data, authenticator_data, signature: Bytes(signature), .. } = assertion;
        let message = [&authenticator_data.0[..], &Digest::of(&client_data.0).0].concat();
        let verified = match Key::read(&self.public_key)? {
            Key::P256(key) => {
                p256::ecdsa::Signature::from_der(signature).is_ok_and(|it| key.verify(&message, &it).is_ok())
            }
            Key::Ed25519(key) => {
                ed25519_dalek::Signature::from_slice(signature).is_ok_and(|it| key.verify_strict(&message, &it).is_ok())
            }
            Key::Rsa(key) => key.verify(rsa::Pkcs1v15Sign::new::<Sha256>(), &Digest::of(&message).0, signature).is_ok(),
        };
        if !verified {
            return Err(PasskeyError::BadSignature);
        }
        check_ceremony("webauthn.get", client_data, authenticator_data, challenge, origin)
    }
}

/// How people and policies name it.
impl fmt::Display for Passkey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "passkey:{}", Digest::of(&self.public_key.0))
    }
}

impl Key {
    fn read(Bytes(der): &Bytes) -> Result<Self, PasskeyError> {
        let p256 = p256::ecdsa::VerifyingKey::from_public_key_der(der).ok().map(Self::P256);
        let ed25519 = || ed25519_dalek::VerifyingKey::from_public_key_der(der).ok().map(Self::Ed25519);
        let rsa =
            || rsa::PublicKey::from_public_key_der(der).ok().filter(|key| key.size() >= MIN_RSA_BYTES).map(Self::Rsa);
        p256.or_else(ed25519).or_else(rsa).ok_or(PasskeyError::Unsupported)
    }
}

fn check_ceremony(
    kind: &str,
    client: &Bytes,
    authenticator: &Bytes,
    challenge: &[u8],
    origin: &str,
) -> Result<(), PasskeyError> {
    let client: ClientData = serde_json::from_slice(&client.0).map_err(|_| PasskeyError::Malformed)?;
    let Some((party, [flags, ..])) = authenticator.0.split_first_chunk::<32>() else {
        return Err(PasskeyError::Malformed);
    };
    if client.origin != origin || client.cross_origin || *party != Digest::of(RELYING_PARTY).0 {
        Err(PasskeyError::OtherOrigin)
    } else if client.kind != kind || client.challenge.0 != challenge {
        Err(PasskeyError::OtherChallenge)
    } else if flags & USER_PRESENT == 0 || flags & USER_VERIFIED == 0 {
        Err(PasskeyError::Unverified)
    } else {
        Ok(())
    }
}

impl TryFrom<String> for Bytes {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        URL_SAFE_NO_PAD.decode(text).map(Self)
    }
}

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> Self {
        URL_SAFE_NO_PAD.encode(bytes.0)
    }
}
